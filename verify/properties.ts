// All that `npm run verify` claims. `always` holds in every state. `eventuallyAlways` is eventually stable reconciliation:
// once the desired state stops changing and faults stop, every fair run reaches a state where it holds, and it holds from then on.
import type { ReplicaSet } from 'kubernetes-types/apps/v1.js';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { isControlledBy, matches } from '../src/verdict/ownership.js';
import { classifyPods } from '../src/verdict/pods/classify.js';
import type { Properties } from './model.js';

export interface ReplicaSetFacts {
  replicaSet: ReplicaSet & { kind: 'ReplicaSet' };
  /** All in its namespace. */
  pods: Pod[];
  /** What `status` says of these. */
  isReportedComplete: boolean;
}

export function hasItsPods({ replicaSet, pods }: Omit<ReplicaSetFacts, 'isReportedComplete'>): boolean {
  const counts = (pod: Pod) =>
    isControlledBy(pod, replicaSet) &&
    matches(replicaSet.spec?.selector, pod) &&
    !pod.metadata?.deletionTimestamp &&
    !['Succeeded', 'Failed'].includes(pod.status?.phase ?? '');
  return pods.filter(counts).length === replicaSet.spec?.replicas;
}

export const REPLICA_SET: Properties<ReplicaSetFacts> = {
  always: {
    'status counts pods by the same predicate': (facts) =>
      classifyPods({ workload: facts.replicaSet, pods: facts.pods }).full === hasItsPods(facts),
    'complete is reported only in a matching state': (facts) => !facts.isReportedComplete || hasItsPods(facts),
  },
  eventuallyAlways: hasItsPods,
};

export interface DeployFacts {
  /** The objects are as last asked for: as in the files after a deploy, as at the restore point after a failure or an undo. No canary is left, and a route is whole. */
  isAsDesired: boolean;
  /** The workloads have their pods, in the sense of `hasItsPods`, and no others. */
  hasItsPods: boolean;
  /** A command has just ended as `complete`, or as `failed` and rolled back. */
  isReportedComplete: boolean;
  /** It has ended as `complete`, though at its last look a person had edited, scaled or deleted what the revision gives. */
  isReportedDespiteDrift: boolean;
  /** A command has given up only because someone deleted its Lease. */
  hasLostDeletedLease: boolean;
  /** Someone else has changed what the release was about, and a command has said so. */
  hasYielded: boolean;
  /** A restore, or an undo without `--force`, has replaced or deleted what someone else wrote. */
  hasOverwritten: boolean;
  /** The journal names a restore point whose content is gone. */
  hasLostRestorePoint: boolean;
  /** A route, or the gateway that has yet to follow it, leads to a Service or a canary that is not there. */
  losesRequests: boolean;
  /** A workload has a template, or its old pods have configuration, whose pre-hook or canary step fails. */
  hasPassedFailedGate: boolean;
}

export const DEPLOY: Properties<DeployFacts> = {
  always: {
    "a restore never overwrites someone else's change": ({ hasOverwritten }) => !hasOverwritten,
    'a release gets no further than its failed hook or step': ({ hasPassedFailedGate }) => !hasPassedFailedGate,
    'a route leads only to pods that are there': ({ losesRequests }) => !losesRequests,
    'no restore point is lost': ({ hasLostRestorePoint }) => !hasLostRestorePoint,
    'complete is reported only in a matching state': (facts) =>
      !facts.isReportedComplete || (facts.isAsDesired && facts.hasItsPods),
    'complete means that the objects are as the revision gives them': (facts) => !facts.isReportedDespiteDrift,
    'a deleted Lease is taken again': ({ hasLostDeletedLease }) => !hasLostDeletedLease,
  },
  eventuallyAlways: ({ isAsDesired, hasYielded, hasItsPods }) => (isAsDesired || hasYielded) && hasItsPods,
};

export interface UpgradeFacts {
  sides: {
    /** In the sense of `hasItsPods`. */
    hasItsPods: boolean;
    /** It holds, or can fetch from the other, every write that was acknowledged, and no data of anyone else's. */
    hasEveryWrite: boolean;
    /** It or its claim was deleted while it held a write that the other side did not. */
    wasDeletedAsOnlyCopy: boolean;
    acceptsWrites: boolean;
    /** A Service leads to it, or a client is still connected. */
    isReachable: boolean;
    isDesired: boolean;
  }[];
  /** For each Service, how many sides' pods it selects. One that another tool has reset counts once we have set it again. */
  selected: number[];
  /** Where there are replicas: their Service leads to one that is ready and follows its own side, or to a primary. */
  servesReaders: boolean;
  /** The upgrade has ended, and a claim is left of a green that was given up or was to go with its volumes. */
  leavesJunk: boolean;
  /** A claim was deleted without a request, other than one that a green which was given up had made. */
  hasDeletedUnasked: boolean;
  /** Nothing of the upgrade is left to do: the phase is the desired one, and what it removes is gone. */
  isDone: boolean;
  /** The Upgrade's condition Ready has just been set. */
  isReportedComplete: boolean;
  /** The upgrade was given up, or its desired state is refused, with a reason. */
  hasDeclined: boolean;
  /** A server has restarted, or something else stands in the way that no retry cures. */
  hasCause: boolean;
}

function isServed({ sides, selected, isDone, hasDeclined }: UpgradeFacts): boolean {
  const [side, second] = sides.filter(({ isReachable }) => isReachable);
  const serves = side && !second && side.hasItsPods && side.acceptsWrites && side.hasEveryWrite;
  return Boolean(serves && selected.every((count) => count === 1) && (hasDeclined || (isDone && side.isDesired)));
}

export const UPGRADE: Properties<UpgradeFacts> = {
  always: {
    'the only full copy is never deleted': ({ sides }) => !sides.some((side) => side.wasDeletedAsOnlyCopy),
    'a claim is deleted only on request': ({ hasDeletedUnasked }) => !hasDeletedUnasked,
    'no acknowledged write is lost': ({ sides }) => sides.some((side) => side.hasEveryWrite),
    'no two sides accept writes independently': ({ sides }) =>
      !sides.every((side) => side.acceptsWrites && side.isReachable),
    'readers always have a server': ({ servesReaders }) => servesReaders,
    'a green that is given up leaves no claim': ({ leavesJunk }) => !leavesJunk,
    'no Service selects both sides': ({ selected }) => selected.every((count) => count < 2),
    'complete is reported only in a matching state': (facts) =>
      !facts.isReportedComplete || isServed({ ...facts, hasDeclined: false }),
    'nothing is given up without cause': ({ hasDeclined, hasCause }) => !hasDeclined || hasCause,
  },
  eventuallyAlways: isServed,
};
