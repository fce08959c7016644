import type { JsonMap } from '../../../base/json.js';
import { valueAt } from '../../../base/json.js';
import { conditionIn, conditionsOf, listAt, NOT_OBSERVED, textAt, when } from '../conditions.js';
import type { HealthDetail, HealthRules } from '../types.js';
import { meaningOf } from '../vocabulary.js';

/** For what runs to an end, `Running` is not yet good news. */
function ofRun(object: JsonMap): HealthDetail | undefined {
  return textAt(object, 'status', 'phase') === 'Running'
    ? { state: 'progressing', message: 'phase is Running' }
    : undefined;
}

/** The phase sums it up. Its conditions stay `Available` throughout an update. */
function ofRollout(object: JsonMap): HealthDetail | undefined {
  // With a workloadRef, the template is a Deployment's, which has a generation of its own.
  const wanted = textAt(object, 'metadata', 'annotations', 'rollout.argoproj.io/workload-generation');
  if (wanted && wanted !== textAt(object, 'status', 'workloadObservedGeneration')) return NOT_OBSERVED;
  const phase = textAt(object, 'status', 'phase');
  const state = meaningOf(phase);
  const why = textAt(object, 'status', 'message');
  if (state) return { state, message: `phase is ${phase}${why && `: ${why}`}` };
  if (listAt(object, 'status', 'pauseConditions').length > 0)
    return { state: 'suspended', message: 'it is paused at a step' };
  const count = (field: string) => valueAt(object, 'status', field);
  const isUpdating =
    count('updatedReplicas') !== count('replicas') && conditionIn(object, 'Progressing')?.status !== 'False';
  return isUpdating ? { state: 'progressing', message: 'not all its replicas are updated' } : undefined;
}

function ofApplication(object: JsonMap): HealthDetail | undefined {
  const error = conditionsOf(object).find(({ type }) => type.endsWith('Error'));
  if (error) return { state: 'failed', message: `${error.type}: ${error.message}` };
  const status = textAt(object, 'status', 'health', 'status');
  // Missing is for objects that are not synced yet, which without automatic sync waits for a person.
  const missing = valueAt(object, 'spec', 'syncPolicy', 'automated') ? 'progressing' : 'suspended';
  const state = status === 'Missing' ? missing : (meaningOf(status) ?? 'unknown');
  return status ? { state, message: `health.status is ${status}` } : undefined;
}

export const ARGO: HealthRules = {
  'argoproj.io/Rollout': ofRollout,
  'argoproj.io/Application': ofApplication,
  'argoproj.io/ApplicationSet': (object) =>
    when(object, 'ErrorOccurred', 'True', 'failed') ??
    when(object, 'ResourcesUpToDate', 'False', 'failed') ??
    when(object, 'RolloutProgressing', 'True', 'progressing') ??
    when(object, 'ResourcesUpToDate', 'True', 'ready'),
  'argoproj.io/AnalysisRun': ofRun,
  'argoproj.io/Experiment': ofRun,
  'argoproj.io/Workflow': ofRun,
};
