import type { JsonMap } from '../../../base/json.js';
import { conditionIn, when } from '../conditions.js';
import type { HealthDetail, HealthRules } from '../types.js';

/** `Ready` is about the external resource, and stays true when `Synced` says that our change could not be made to it. */
function ofManaged(object: JsonMap): HealthDetail | undefined {
  const isPaused = conditionIn(object, 'Synced')?.reason === 'ReconcilePaused';
  return (
    when(object, 'Synced', 'False', isPaused ? 'suspended' : 'failed') ??
    when(object, 'LastAsyncOperation', 'False', 'failed') ??
    (conditionIn(object, 'Synced') && !conditionIn(object, 'Ready')
      ? { state: 'progressing', message: 'it is synced, and not yet ready' }
      : undefined)
  );
}

export const CROSSPLANE: HealthRules = {
  'crossplane.io': ofManaged,
  'upbound.io': ofManaged,
  // A package is called unhealthy for as long as its pod starts.
  'pkg.crossplane.io': (object) => when(object, 'Installed', 'False', 'progressing'),
};
