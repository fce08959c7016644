import { ApiError, hasCode, UnreachableError } from '../kube/errors.js';
import { identify } from '../verdict/judge.js';
import type { Cause, Identified, Outcome, Verdict } from '../verdict/types.js';

export function isServerError(error: unknown): error is ApiError | UnreachableError {
  return error instanceof ApiError || error instanceof UnreachableError;
}

/** Why nothing can be said: the API server is out of reach, or refuses. */
export function serverErrorCause(error: ApiError | UnreachableError): Cause {
  const cause = { message: error.message, fatal: false };
  if (hasCode(error, 401)) {
    const message = 'the API server does not accept the credentials';
    return { ...cause, code: 'Forbidden', message, hint: 'Log in again, or check the user in your kubeconfig.' };
  }
  if (hasCode(error, 403)) {
    const hint =
      'Ask whoever runs the cluster for that permission. docs/rbac.md has the least that each command needs.';
    return { ...cause, code: 'Forbidden', hint };
  }
  const hint = 'This says nothing about the workload. Check the connection to the cluster, and run the command again.';
  return { ...cause, code: 'Unreachable', hint };
}

/** A verdict that does not come from looking at pods. */
export function verdictOn(object: Identified, outcome: Outcome, message: string, causes: Cause[] = []): Verdict {
  const pods = { desired: 0, updated: 0, available: 0, old: 0, terminating: 0 };
  return { ...identify(object), revision: null, outcome, message, pods, causes };
}

export function unknownVerdict(object: Identified, error: ApiError | UnreachableError): Verdict {
  const cause = serverErrorCause(error);
  return verdictOn(object, 'unknown', cause.message, [cause]);
}

export function rejectionCause(message: string): Cause {
  const hint = 'The API server, or a policy of the cluster, refuses this. Change the object as the message asks.';
  return { code: 'ApplyRejected', message, hint, fatal: true };
}
