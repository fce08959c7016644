import type { Status } from 'kubernetes-types/meta/v1.js';

/** Bad usage or input, or a refusal. Trying again cannot help. */
export class InvalidError extends Error {
  override name = 'InvalidError';
}

/** No answer came from the API server, or no credentials could be had to ask it with. */
export class UnreachableError extends Error {
  override name = 'UnreachableError';

  constructor(
    message: string,
    /** False where waiting cannot help, as with a certificate that does not verify. */
    readonly retriable: boolean,
  ) {
    super(message);
  }
}

/** The API server answered, with an error. */
export class ApiError extends Error {
  override name = 'ApiError';

  constructor(
    readonly code: number,
    readonly status: Status,
  ) {
    super(status.message ?? `the API server answered ${code}`);
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Nothing can be created in a namespace that is being deleted. */
export function isNamespaceEnding(error: unknown): boolean {
  return hasCode(error, 403) && !!error.status.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating');
}
