import fc from 'fast-check';
import { expect, test } from 'vitest';
import { health } from '../../../src/index.js';

/** From words such as `Ready=False/Provisioning`. */
const conditions = (words: string, more = {}) =>
  words.split(' ').map((word) => {
    const [type, status, reason] = word.split(/[=/]/);
    return { type, status, reason, lastTransitionTime: '2025-06-01T12:00:00Z', ...more };
  });

function object(type: string, status: object | string | undefined, rest = {}) {
  const [group, kind] = type.split('/');
  const given = typeof status === 'string' ? { conditions: conditions(status) } : status;
  return { apiVersion: `${group}/v1`, kind, metadata: { generation: 2 }, status: given, ...rest };
}

test.each([
  ['Ready=True', 'ready'],
  ['Ready=Unknown/Failed', 'progressing'],
  ['Ready=False', 'progressing'],
  ['Ready=False/Provisioning', 'progressing'],
  ['Ready=False/UpdateFailed', 'failed'],
  ['Ready=False/Paused', 'suspended'],
  ['Ready=True Stalled=True', 'failed'],
  ['Ready=True Degraded=True', 'failed'],
  ['Ready=True BackupFailed=True', 'ready'],
  ['Ready=True Reconciling=True', 'progressing'],
  ['Ready=True Available=False', 'progressing'],
  ['Available=True Progressing=True/NewReplicaSetAvailable', 'ready'],
  ['Available=True Progressing=False/ProgressDeadlineExceeded', 'failed'],
  ['PodsHealthy=True Deployed=False', 'progressing'],
  ['NoErrors=True Configured=True', 'ready'],
  ['Mood=True', 'unknown'],
  [{ observedGeneration: 1, conditions: conditions('Stalled=True') }, 'progressing'],
  [{ conditions: conditions('Ready=True', { observedGeneration: 1 }) }, 'progressing'],
  [{ conditions: conditions('Ready=False/Migrating', { message: 'Error: bad checksum' }) }, 'failed'],
  [{ conditions: conditions('Ready=False/Waiting', { message: 'waiting to try the failed step' }) }, 'progressing'],
  [{ phase: 'Running' }, 'ready'],
  [{ phase: 'Running', replicas: 3, readyReplicas: 1 }, 'progressing'],
  [{ state: 'DEPLOYED_NOT_READY' }, 'progressing'],
  [{ phase: 'CreateFailed' }, 'failed'],
  [{ phase: 'Pondering' }, 'unknown'],
  [{ sync: { status: 'error' } }, 'failed'],
  [{ ready: false, failureMessage: 'no capacity' }, 'failed'],
  [{ routers: [{ conditions: conditions('Admitted=True') }] }, 'ready'],
  [undefined, 'unknown'],
])('an unknown kind with %j is %s', (status, state) => {
  expect(health(object('example.com/Widget', status)).state).toBe(state);
});

const parents = (...each: object[][]) => ({ parents: each.map((conditions) => ({ conditions })) });
const ROUTE = 'gateway.networking.k8s.io/HTTPRoute';

test.each([
  ['cert-manager.io/Certificate', 'Ready=False/DoesNotExist Issuing=True', 'progressing'],
  ['cert-manager.io/Certificate', 'Ready=False/DoesNotExist Issuing=False/Failed', 'failed'],
  ['cert-manager.io/Issuer', 'Ready=False/Whatever', 'failed'],
  [ROUTE, parents(conditions('Accepted=True ResolvedRefs=True')), 'ready'],
  [ROUTE, parents(conditions('Accepted=True'), conditions('Accepted=False/NotAllowedByListeners')), 'failed'],
  [ROUTE, parents(conditions('Accepted=True'), conditions('Accepted=False', { observedGeneration: 1 })), 'ready'],
  [ROUTE, parents(conditions('Accepted=True', { observedGeneration: 1 })), 'progressing'],
  ['gateway.networking.k8s.io/Gateway', 'Accepted=True Programmed=False/AddressNotAssigned', 'progressing'],
  [
    'gateway.networking.k8s.io/Gateway',
    { conditions: conditions('Accepted=Unknown/Pending', { lastTransitionTime: '1970-01-01T00:00:00Z' }) },
    'unknown',
  ],
  ['external-secrets.io/ExternalSecret', 'Ready=False/SecretDeleted', 'failed'],
  ['keda.sh/ScaledObject', 'Ready=True Active=False Fallback=False', 'ready'],
  ['keda.sh/ScaledObject', 'Ready=True Fallback=True', 'failed'],
  ['monitoring.coreos.com/Prometheus', 'Available=False/NoPodReady Reconciled=True', 'progressing'],
  ['monitoring.coreos.com/Prometheus', 'Available=True Reconciled=False', 'failed'],
  ['kustomize.toolkit.fluxcd.io/Kustomization', 'Ready=False/DependencyNotReady', 'progressing'],
  ['helm.toolkit.fluxcd.io/HelmRelease', 'Ready=False/RollbackSucceeded', 'failed'],
  ['argoproj.io/Workflow', { phase: 'Running' }, 'progressing'],
  ['argoproj.io/Rollout', { phase: 'Paused', conditions: conditions('Available=True') }, 'suspended'],
  ['argoproj.io/Application', { health: { status: 'Degraded' }, sync: { status: 'Synced' } }, 'failed'],
  ['s3.aws.upbound.io/Bucket', 'Ready=True Synced=False/ReconcileError', 'failed'],
  ['s3.aws.upbound.io/Bucket', 'Synced=True', 'progressing'],
  ['serving.knative.dev/Service', 'Ready=False/RevisionMissing', 'failed'],
  ['operator.knative.dev/KnativeServing', 'Ready=False/NotReady', 'progressing'],
  ['postgresql.cnpg.io/Cluster', { phase: 'Failing over' }, 'progressing'],
  ['postgresql.cnpg.io/Cluster', { phase: 'Unable to create required cluster objects' }, 'failed'],
  ['kafka.strimzi.io/Kafka', 'NotReady=True/Creating', 'progressing'],
  ['kafka.strimzi.io/Kafka', 'NotReady=True/Whatever', 'failed'],
  ['autoscaling/HorizontalPodAutoscaler', 'AbleToScale=True ScalingActive=False/FailedGetResourceMetric', 'failed'],
  ['batch/CronJob', { lastScheduleTime: '2025-06-02T00:00:00Z', lastSuccessfulTime: '2025-06-01T00:00:05Z' }, 'failed'],
])('a %s with %j is %s', (type, status, state) => {
  expect(health(object(type, status)).state).toBe(state);
});

test("it gives the controller's own words, and nothing else", () => {
  const status = { conditions: conditions('Stalled=True/TooLarge', { message: 'at most 3' }) };
  expect(health(object('example.com/Widget', status))).toEqual({
    state: 'failed',
    message: 'Stalled is True (TooLarge): at most 3',
  });
});

test('it never throws, whatever the object', () => {
  const words = fc.constantFrom(
    'conditions',
    'type',
    'status',
    'reason',
    'message',
    'phase',
    'parents',
    'observedGeneration',
    'loadBalancer',
    'ingress',
    'currentHealthy',
    'toString',
    '__proto__',
    'Ready',
    'False',
    'True',
  );
  const part = fc.anything({ key: words, values: [words, fc.integer(), fc.boolean(), fc.constant(null)], maxDepth: 4 });
  const types = [
    'a.io/B',
    ROUTE,
    'argoproj.io/Rollout',
    'argoproj.io/Application',
    'postgresql.cnpg.io/Cluster',
    'policy/PodDisruptionBudget',
    'networking.k8s.io/Ingress',
    'batch/CronJob',
    'external-secrets.io/ClusterExternalSecret',
    'constructor/toString',
  ];
  const shaped = fc
    .tuple(fc.constantFrom(...types), part, part, part)
    .map(([type, status, spec, metadata]) => object(type, undefined, { status, spec, metadata }));
  fc.assert(
    fc.property(fc.oneof(fc.anything(), shaped, shaped), (anything) => {
      const { state, message } = health(anything);
      expect(['ready', 'progressing', 'failed', 'suspended', 'unknown']).toContain(state);
      expect(typeof message).toBe('string');
    }),
    { seed: 1, numRuns: 4000 },
  );
});
