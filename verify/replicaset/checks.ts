import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import { explore, SETTLES } from '../explore.js';
import type { Check } from '../model.js';
import { isJudgedComplete, ReplicaSetModel, type Scenario } from './model.js';
import { LABELS, type Objects, ownerNamed } from './objects.js';

const FALSE_COMPLETE = 'complete is reported only in a matching state';
const SMALL: Scenario = { replicas: 1, maxReplicas: 2, faults: 1, room: 3 };

function check(name: string, scenario: Scenario, breaks?: string): Check {
  const { replicas, maxReplicas, faults, room } = scenario;
  return {
    name,
    bounds:
      `replicas from ${replicas} to any of 0 to ${maxReplicas}, ${room} pods at once, a stale cache; faults: ${faults} of ` +
      "deletion, relabelling, orphan, finished pod, another owner's pod, scaling, crash, failed request, lost reply",
    ...(breaks && { mistake: { breaks } }),
    run: () => explore(new ReplicaSetModel(scenario)),
  };
}

/** The real verdict, blind to what this overwrites in each pod. */
function overlooking(blindSpot: ObjectMeta): Scenario {
  const isComplete = ({ replicaSet, pods }: Objects) =>
    isJudgedComplete({
      replicaSet,
      pods: pods.map((pod) => ({ ...pod, metadata: { ...pod.metadata, ...blindSpot } })),
    });
  return { ...SMALL, isComplete };
}

export const REPLICA_SET_CHECKS: readonly Check[] = [
  check('ReplicaSet of two pods', { replicas: 2, maxReplicas: 3, faults: 1, room: 5 }),
  check('ReplicaSet of one pod', { replicas: 1, maxReplicas: 2, faults: 2, room: 4 }),
  check('ReplicaSet status counts terminating pods', overlooking({ deletionTimestamp: undefined }), FALSE_COMPLETE),
  check('ReplicaSet status ignores the owner', overlooking({ ownerReferences: [ownerNamed('web')] }), FALSE_COMPLETE),
  check('ReplicaSet status ignores the selector', overlooking({ labels: LABELS }), FALSE_COMPLETE),
  check(
    'ReplicaSet status takes an empty pod list for all ready',
    { ...SMALL, isComplete: (objects) => objects.pods.length === 0 || isJudgedComplete(objects) },
    FALSE_COMPLETE,
  ),
  check('ReplicaSet controller ignores its expectations', { ...SMALL, faults: 0, ignoresExpectations: true }, SETTLES),
  check('ReplicaSet controller counts finished pods', { ...SMALL, countsFinishedPods: true }, SETTLES),
];
