import type { Cause, Workload } from '../types.js';

export function awaitingDelete(workload: Workload): Cause {
  return {
    code: 'AwaitingDelete',
    message: 'the update strategy is OnDelete, so old pods stay until someone deletes them',
    hint:
      `Delete the old pods one by one (kubectl delete pod NAME -n ${workload.metadata?.namespace}), ` +
      'or set spec.updateStrategy.type to RollingUpdate.',
    fatal: false,
  };
}
