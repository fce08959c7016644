import type { Pod } from 'kubernetes-types/core/v1.js';
import type { ReplicaSetFacts } from '../properties.js';
import type { PodState, State } from './state.js';

export type Objects = Omit<ReplicaSetFacts, 'isReportedComplete'>;

const LONG_AGO = '2025-01-01T00:00:00Z';
/** Every pod that is ready has been so for longer than `--stable-for`. */
export const NOW = '2025-01-01T00:01:00Z';
export const LABELS = { app: 'web' };
const POD_SPEC = { containers: [{ name: 'app', image: 'web:1' }] };

export const ownerNamed = (name: string) => ({
  apiVersion: 'apps/v1',
  kind: 'ReplicaSet',
  name,
  uid: `uid-of-${name}`,
  controller: true,
});

function podOf(name: string, { owner, isMatching, phase, isTerminating }: PodState, isReady: boolean): Pod {
  const starting = isReady ? { running: { startedAt: LONG_AGO } } : { waiting: { reason: 'ContainerCreating' } };
  const state = phase === 'Failed' ? { terminated: { exitCode: 137, finishedAt: LONG_AGO } } : starting;
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace: 'shop',
      uid: `uid-of-${name}`,
      creationTimestamp: LONG_AGO,
      labels: isMatching ? LABELS : { app: 'debug' },
      ownerReferences: owner === 'none' ? [] : [ownerNamed(owner === 'ours' ? 'web' : 'other')],
      ...(isTerminating && { deletionTimestamp: NOW, deletionGracePeriodSeconds: 30 }),
    },
    spec: { ...POD_SPEC, nodeName: 'node' },
    status: {
      phase: phase === 'Running' && !isReady ? 'Pending' : phase,
      conditions: [{ type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime: LONG_AGO }],
      containerStatuses: [{ name: 'app', image: 'web:1', imageID: '', ready: isReady, restartCount: 0, state }],
    },
  };
}

/** What the API server would list. */
export function objectsOf({ entries, spec: { replicas, generation }, observedGeneration }: State): Objects {
  return {
    replicaSet: {
      apiVersion: 'apps/v1',
      kind: 'ReplicaSet',
      metadata: { name: 'web', namespace: 'shop', uid: ownerNamed('web').uid, generation, creationTimestamp: LONG_AGO },
      spec: { replicas, selector: { matchLabels: LABELS }, template: { metadata: { labels: LABELS }, spec: POD_SPEC } },
      // The count may be out of date, so it is always the one that would mislead.
      status: { observedGeneration, replicas, readyReplicas: replicas, availableReplicas: replicas },
    },
    pods: entries.flatMap(({ name, live, isReady }) => (live ? [podOf(name, live, isReady)] : [])),
  };
}
