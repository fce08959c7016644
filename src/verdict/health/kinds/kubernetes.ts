import type { JsonMap } from '../../../base/json.js';
import { valueAt } from '../../../base/json.js';
import { plural } from '../../../base/wording.js';
import { latest } from '../../time.js';
import { conditionIn, listAt, textAt, when } from '../conditions.js';
import type { HealthDetail, HealthRules } from '../types.js';

const ready = (message: string): HealthDetail => ({ state: 'ready', message });

function ofAddress(object: JsonMap): HealthDetail {
  const [first] = listAt(object, 'status', 'loadBalancer', 'ingress');
  const address = textAt(first, 'hostname') || textAt(first, 'ip');
  return first
    ? ready(`it has the address ${address}`)
    : { state: 'progressing', message: 'it has no external address yet' };
}

function ofCronJob(object: JsonMap): HealthDetail {
  const [scheduled = 0, succeeded = 0] = ['lastScheduleTime', 'lastSuccessfulTime'].map((field) =>
    latest(textAt(object, 'status', field)),
  );
  if (listAt(object, 'status', 'active').length > 0) return ready('it is running');
  if (scheduled === 0) return ready('it has not run yet');
  return succeeded >= scheduled
    ? ready('its last run succeeded')
    : { state: 'failed', message: 'its last run did not succeed' };
}

export const KUBERNETES: HealthRules = {
  '/Service': (object) =>
    textAt(object, 'spec', 'type') === 'LoadBalancer' ? ofAddress(object) : ready('it needs no external address'),
  'networking.k8s.io/Ingress': ofAddress,
  // A pod's phase is Running whether or not it is ready.
  '/Pod': (object) => (textAt(object, 'status', 'phase') === 'Succeeded' ? ready('it has succeeded') : undefined),
  'batch/CronJob': ofCronJob,
  'batch/Job': (object) =>
    when(object, 'Failed', 'True', 'failed') ??
    when(object, 'Complete', 'True', 'ready') ?? { state: 'progressing', message: 'it has not finished' },
  'autoscaling/HorizontalPodAutoscaler': (object) =>
    when(object, 'AbleToScale', 'False', 'failed') ??
    // That is the reason for a target at zero replicas.
    when(
      object,
      'ScalingActive',
      'False',
      conditionIn(object, 'ScalingActive')?.reason === 'ScalingDisabled' ? 'suspended' : 'failed',
    ) ??
    when(object, 'AbleToScale', 'True', 'ready'),
  // It may well allow no disruption, as with one replica.
  'policy/PodDisruptionBudget': (object) => {
    const [current = 0, desired = 0] = ['currentHealthy', 'desiredHealthy'].map((field) =>
      valueAt(object, 'status', field),
    );
    if (typeof current !== 'number' || typeof desired !== 'number' || !conditionIn(object, 'DisruptionAllowed'))
      return undefined;
    return {
      state: current >= desired ? 'ready' : 'progressing',
      message: `${current} of ${plural(desired, 'pod')} healthy`,
    };
  },
  'apiextensions.k8s.io/CustomResourceDefinition': (object) =>
    when(object, 'NamesAccepted', 'False', 'failed') ??
    (conditionIn(object, 'Established')?.status === 'True'
      ? ready('it is established')
      : { state: 'progressing', message: 'it is not established yet' }),
  // The aggregator reports a failure for as long as the server behind it starts.
  'apiregistration.k8s.io/APIService': (object) =>
    when(object, 'Available', 'True', 'ready') ??
    when(object, 'Available', 'False', 'progressing') ?? { state: 'progressing', message: 'it is not available yet' },
};
