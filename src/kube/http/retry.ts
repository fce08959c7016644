import { ApiError, hasCode, UnreachableError } from '../errors.js';

// An object that does not fit its schema, or is too large for etcd, is reported as an internal error.
const BAD_OBJECT =
  /^failed to (create typed (patch|live) object|create manager for existing fields|convert|merge|prune)|request is too large|message larger than max/;

export function isBadObject(error: ApiError): boolean {
  return error.code === 500 && BAD_OBJECT.test(error.message);
}

export function isRetriable(error: unknown): boolean {
  if (error instanceof UnreachableError) return error.retriable;
  if (!(error instanceof ApiError)) return false;
  return error.code === 408 || error.code === 429 || (error.code >= 500 && error.code !== 501 && !isBadObject(error));
}

/** How long the server has asked us to stay away. */
export function retryAfter(error: unknown): number {
  return error instanceof ApiError ? (error.status.details?.retryAfterSeconds ?? 0) * 1000 : 0;
}

/** How long to wait after some failures in a row: from 0.1 s to 2 s, with jitter. */
export function backoff(failures: number): number {
  return Math.min(100 * 2 ** failures, 2000) * (0.5 + Math.random() / 2);
}

/** Whether the server has looked at an object and said no, as opposed to not hearing the user at all. */
export function isRejection(error: unknown): error is ApiError {
  if (!(error instanceof ApiError) || isRetriable(error) || error.code === 401) return false;
  return !(hasCode(error, 403) && /User ".*" cannot \w+ resource/.test(error.message));
}
