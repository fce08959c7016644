import type { Pod } from 'kubernetes-types/core/v1.js';
import type { PodClasses } from '../pods/classify.js';
import { isReady, isTerminating } from '../pods/pod.js';
import type { CrashMemory } from '../pods/restarts.js';
import type { JudgementTime } from '../time.js';
import type { Cause, Identified, Limits, Observation } from '../types.js';
import { withDeadlock } from './deadlock.js';
import { eventsAbout, type Finding } from './finding.js';
import { nodeRejectionFinding, rejectionFinding } from './owner.js';
import { podFindings } from './pod.js';

/** When each fault that has a grace period began, by pod and cause. */
export type FirstSeenTimes = ReadonlyMap<string, number>;

export interface Diagnosis {
  causes: Cause[];
  /** The causes of each pod, whatever its revision, each fatal if it would be so on the revision under judgement. */
  byPod: ReadonlyMap<Pod, Cause[]>;
  firstSeen: FirstSeenTimes;
}

function fromOldRevision(cause: Cause, { workload }: Observation<Identified>, blocksUpdate: boolean): Cause {
  const stuck = blocksUpdate && workload.kind === 'StatefulSet';
  const remedy = `A StatefulSet waits for an unready pod for ever. If this one will not recover, delete it: kubectl delete pod ${cause.pod} -n ${workload.metadata?.namespace}`;
  return { ...cause, fatal: false, message: `${cause.message} (old revision)`, hint: stuck ? remedy : cause.hint };
}

/** One cause for all the pods that share it, shown on a pod that it is fatal to if there is one. */
function group(causes: readonly (Cause & { old: boolean })[]): Cause[] {
  const groups = new Map<string, Cause>();
  const ranked = causes.toSorted((a, b) => Number(b.fatal) - Number(a.fatal) || Number(a.old) - Number(b.old));
  for (const { old, ...cause } of ranked) {
    const key = [cause.code, cause.container, cause.node, old].join('/');
    const first = groups.get(key) ?? cause;
    groups.set(key, cause.pod === undefined ? first : { ...first, count: (first.count ?? 0) + 1 });
  }
  return [...groups.values()];
}

export function diagnose(
  observation: Observation<Identified>,
  podClasses: PodClasses,
  limits: Limits,
  moment: JudgementTime,
  { firstSeen: earlier, crashes }: { firstSeen?: FirstSeenTimes | undefined; crashes: CrashMemory },
  overdue = false,
): Diagnosis {
  const firstSeen = new Map<string, number>();
  const decide = (finding: Finding, pod?: Pod): Cause => {
    const { fails, ...cause } = withDeadlock(finding, podClasses);
    if (fails.when !== 'after-grace') return { ...cause, fatal: fails.when === 'now' };
    // A pod's status has no time for a fault. One that appears while we watch, as after a slow pull, begins then.
    const key = `${pod?.metadata?.uid}/${cause.container}/${cause.code}`;
    const isUndated = earlier && cause.container !== undefined;
    const known = earlier?.get(key);
    // What put a dated fault off, such as a terminating pod that held the quota, may be gone by now.
    const onset = isUndated ? (known ?? moment.now) : Math.max(fails.since, known ?? 0);
    firstSeen.set(key, onset);
    if (limits.awaitedSecrets?.some((name) => cause.message.includes(`secret "${name}" not found`)))
      return { ...cause, fatal: false };
    const limit = Math.max(onset, limits.countFrom ?? 0) + limits.grace;
    return { ...cause, fatal: moment.reached(limit) && (fails.lastSeen ?? limit) >= limit };
  };

  const byPod = new Map<Pod, Cause[]>();
  const causes: (Cause & { old: boolean })[] = [];
  const outdated = new Set(podClasses.outdated);
  const surplus = new Set(podClasses.surplus);
  for (const pod of [...podClasses.active, ...podClasses.terminating]) {
    const events = eventsAbout(pod.metadata?.uid, observation.events);
    const findings = podFindings({ pod, events, nodes: observation.nodes ?? [], limits, crashes, moment, overdue });
    const own = findings.map((finding) => decide(finding, pod));
    byPod.set(pod, own);
    for (const cause of own) {
      const old = !podClasses.isUpdated(pod) && !isTerminating(pod) && cause.code !== 'NodeUnavailable';
      const shown = old ? fromOldRevision(cause, observation, outdated.has(pod) && !isReady(pod)) : cause;
      causes.push({ ...shown, fatal: shown.fatal && !surplus.has(pod), old });
    }
  }
  const shortage = rejectionFinding(observation, podClasses) ?? nodeRejectionFinding(podClasses);
  if (shortage) causes.push({ ...decide(shortage), old: false });

  // A retry hides the fault for a moment, which must not start its grace again.
  const unready = new Set(podClasses.active.filter((pod) => !isReady(pod)).map(({ metadata }) => metadata?.uid));
  for (const [key, onset] of earlier ?? []) {
    if (!firstSeen.has(key) && unready.has(key.split('/')[0])) firstSeen.set(key, onset);
  }
  return { causes: group(causes), byPod, firstSeen };
}
