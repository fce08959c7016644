// Finds and replaces the pods that may have started with configuration that a restore has taken back.

import type { Pod } from 'kubernetes-types/core/v1.js';
import { uniqueBy, withEntries } from '../../base/collections.js';
import { reference } from '../../base/wording.js';
import { keyOf, sameAddress } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address, Collection } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { patchBetween, sameData } from '../../release/content.js';
import type { JournalEntry } from '../../release/journal/format.js';
import type { ObjectHistory } from '../../release/journal/object-history.js';
import { belongsTo } from '../../release/ownership.js';
import { hasVolumes } from '../../rollout/pod-spec.js';
import type { ProgressEvent } from '../../rollout/run.js';
import { note, warning } from '../../rollout/run.js';
import { addressOf, asWorkload, isWorkloadKind, templateOf } from '../../rollout/workloads.js';
import { controllerOf, labelOf } from '../../verdict/ownership.js';
import { classifyPods } from '../../verdict/pods/classify.js';
import { containersOf, isReady } from '../../verdict/pods/pod.js';
import { sameTemplate, TEMPLATE_HASH } from '../../verdict/revisions.js';
import type { Identified, Observation } from '../../verdict/types.js';
import { configConsumersByKey, containerRuns, podCollections } from '../plan/config-consumers.js';
import { isRollingDeployment, mustRoll, podsKeptBy, withRestoreToken } from '../plan/roll.js';
import type { Stage, StageOf } from '../plan/types.js';
import { deletePod } from '../step/judge.js';
import { notRestored } from '../step/patch.js';
import { finishStage, refusalsOf, withProblems, withRestore, withStored } from '../step/progress.js';
import { listed, toList, toRead, toReadRevisions } from '../step/reads.js';
import type { Decision, PodsAtRestore, State } from '../step/types.js';

/** The kubelet looks at its containers once a second, and then has to report. */
const KUBELET_LAG = 2500;

/** A pod can tell a ConfigMap or Secret from none, if it reads it as optional. */
function changesData({ before, after }: JournalEntry): boolean {
  return before && after ? !sameData(before, after) : Boolean(before ?? after);
}

/** Without a record of how the pods stood, only times can tell, and the same second counts. */
function mayHaveRead(pod: Pod, { entries }: ObjectHistory, begun: string): boolean {
  const { readers } = entries.find(changesData) ?? {};
  if (readers) return readers[pod.metadata?.uid ?? ''] !== containerRuns(pod);
  const starts = containersOf(pod).map(({ status: { state } }) => (state?.running ?? state?.terminated)?.startedAt);
  return [pod.metadata?.creationTimestamp, ...starts].some((start) => Date.parse(start ?? '') >= Date.parse(begun));
}

export function needsNewPods(workload: Identified): ProgressEvent {
  return note(
    `${reference(workload)} needs new pods: one has started since the deploy began, and may hold its configuration`,
  );
}

function collectionsOf({ configuration }: Pick<PodsAtRestore, 'configuration'>): Collection[] {
  return podCollections(configuration.map(({ address }) => address));
}

/** The exposure as the pods that have just been listed show it. */
function refreshed(exposure: PodsAtRestore, { progress, seen }: State): PodsAtRestore {
  const found = listed(seen, collectionsOf(exposure));
  const readers = configConsumersByKey(found instanceof Error ? [] : (found as Pod[]));
  const pairs = exposure.configuration.flatMap((history) =>
    (readers.get(keyOf(history.address)) ?? [])
      .filter((pod) => exposure.uids.has(pod.metadata?.uid))
      .map((pod) => ({ pod, history })),
  );
  const stale = pairs.filter(({ pod, history }) => mayHaveRead(pod, history, progress.stored.created));
  const podsOf = (some: typeof pairs) => [...new Set(some.map(({ pod }) => pod))];
  return { ...exposure, pods: podsOf(pairs), stale: podsOf(stale) };
}

/**
 * Comes once the configuration is back, and before any workload is. Pods that come later are sound, and the journal has to
 * say so, or a restore that is run again would replace them too.
 */
export function nextInFindStalePods(stage: StageOf<'find-stale-pods'>, state: State): Decision {
  const { progress, seen } = state;
  const { restore, stored } = progress;
  const configuration = stage.configuration
    .flatMap((address) => (restore?.notBack.has(keyOf(address)) ? [] : (restore?.histories.get(keyOf(address)) ?? [])))
    .filter(({ entries }) => entries.some(changesData));
  if (configuration.length === 0) return { progress: finishStage(progress) };
  const list = toList(seen, collectionsOf({ configuration }));
  if (list) return { progress, action: list };
  const found = listed(seen, collectionsOf({ configuration }));
  if (found instanceof Error)
    return {
      progress: finishStage(progress),
      events: [warning(`no pod was checked for the configuration that was undone: ${found.message}`)],
    };
  const uids = new Set(stored.exposedPods ?? found.map(({ metadata }) => metadata.uid));
  const exposure = refreshed({ configuration, uids, at: seen.elapsed, pods: [], stale: [] }, state);
  const isAllBack = !restore?.problems.some(({ isPending }) => isPending);
  const exposedPods =
    stored.exposedPods ?? (isAllBack ? exposure.pods.map(({ metadata }) => metadata?.uid ?? '') : undefined);
  return {
    progress: finishStage(
      withStored(
        withRestore(progress, () => ({ podsAtRestore: exposure })),
        { exposedPods },
      ),
    ),
  };
}

function workloadOf(pod: Pod): Address | undefined {
  const { kind, name = '' } = controllerOf(pod) ?? {};
  const { namespace } = pod.metadata ?? {};
  const suffix = `-${labelOf(pod, TEMPLATE_HASH)}`;
  if (kind === 'ReplicaSet' && name.endsWith(suffix))
    return { resource: KNOWN.Deployment, namespace, name: name.slice(0, -suffix.length) };
  return isWorkloadKind(kind) ? { resource: KNOWN[kind], namespace, name } : undefined;
}

/** Outside the release, only a Deployment without volumes is safe to touch: another's pod may hold data. */
function mayTouch({ plan, progress }: State, address: Address, live: Unstructured): boolean {
  const isOurs =
    belongsTo(live, plan.release) || progress.restore?.intended.some((entry) => sameAddress(entry.address, address));
  return !live.metadata.deletionTimestamp && (isOurs || (live.kind === 'Deployment' && !hasVolumes(live)));
}

function replacementIn(
  observation: Observation,
  stale: readonly Pod[],
  isSettled: boolean,
  { plan }: State,
): Stage | undefined {
  const { workload } = observation;
  const template = workload.spec?.template;
  if (isRollingDeployment(workload)) {
    const edit = (live: Unstructured) =>
      sameTemplate(templateOf(live), template) ? patchBetween(live, withRestoreToken(live, plan.nonce)) : undefined;
    return mustRoll({ direction: 'back', observation, template, stale })
      ? { type: 'patch', patches: [{ address: addressOf(workload), edit }] }
      : undefined;
  }
  const own = new Set(classifyPods(observation).active.map((pod) => pod.metadata?.uid));
  const pods = isSettled
    ? stale.filter((pod) => own.has(pod.metadata?.uid))
    : podsKeptBy(observation, template, stale).filter((pod) => !isReady(pod));
  return pods.length > 0
    ? { type: 'delete-pods', workload, pods: pods.toSorted((a, b) => Number(isReady(a)) - Number(isReady(b))) }
    : undefined;
}

/** Rolls Deployments, and deletes the others' stale pods: at once if they are not ready, and the rest once all has settled. */
export function nextInReplaceStalePods({ isSettled }: StageOf<'replace-stale-pods'>, state: State): Decision {
  const { plan, progress, seen } = state;
  const known = progress.restore?.podsAtRestore;
  if (!known?.pods.length || (isSettled && plan.mode !== 'wait')) return { progress: finishStage(progress) };
  const list = toList(seen, collectionsOf(known));
  if (list) return { progress, action: list };
  const exposure = refreshed(known, state);
  const lag = known.at + KUBELET_LAG - seen.elapsed;
  if (isSettled && exposure.pods.length > 0 && lag > 0)
    return { progress, action: { type: 'sleep', milliseconds: lag } };

  const addresses = uniqueBy(
    exposure.stale.flatMap((pod) => workloadOf(pod) ?? []),
    keyOf,
  );
  const read = toRead(seen, addresses);
  if (read) return { progress, action: { ...read, isOptional: true } };
  const owners = addresses.flatMap((address) => {
    const live = seen.objects.get(keyOf(address));
    return (live && mayTouch(state, address, live) && asWorkload(live)) || [];
  });
  const revisions = toReadRevisions(seen, owners, true);
  if (revisions) return { progress, action: revisions };
  const replacements = [...seen.revisions.values()].flatMap((observation) => {
    const stage = replacementIn(observation, exposure.stale, isSettled, state);
    return stage ? [{ workload: observation.workload, stage }] : [];
  });
  const touched = plan.mode === 'dry-run' ? [] : replacements;
  const judged = touched.map(({ workload }) => keyOf(addressOf(workload)));
  const next = withRestore(
    {
      ...progress,
      known: withEntries(
        progress.known,
        [...seen.objects].filter(([key]) => judged.includes(key)),
      ),
    },
    ({ workloads }) => ({ podsAtRestore: exposure, workloads: new Set([...workloads, ...judged]) }),
  );
  const again: Stage[] = isSettled && touched.length > 0 ? [{ type: 'judge-restored' }] : [];
  return {
    progress: finishStage(next, ...touched.map(({ stage }) => stage), ...again),
    events: replacements.map(({ workload }) => needsNewPods(workload)),
  };
}

/** One at a time, and only while the workload gets as many ready pods again as it had. */
export function nextInDeletePods(stage: StageOf<'delete-pods'>, { progress, seen }: State): Decision {
  const {
    workload,
    pods: [pod, ...rest],
    readyBefore,
  } = stage;
  const refusals = refusalsOf(progress);
  if (!pod || refusals.length > 0) return { progress: finishStage(withProblems(progress, refusals.map(notRestored))) };
  if (readyBefore === undefined) {
    const observation = seen.revisions.get(workload.metadata?.uid);
    if (!observation) return { progress, action: toReadRevisions(seen, [workload], true) };
    const count = classifyPods(observation).active.filter(isReady).length;
    return {
      progress: finishStage(progress, { ...stage, readyBefore: count }),
      action: { type: 'write', writes: [deletePod(pod, false)] },
    };
  }
  const condition = { type: 'ready-pods', workload, count: readyBefore, without: pod.metadata?.uid } as const;
  if (!seen.unmet) return { progress, action: { type: 'await', condition } };
  return {
    progress: finishStage(progress, { type: 'delete-pods', workload, pods: seen.unmet.length > 0 ? [] : rest }),
  };
}

/** Names those that could not be replaced. A Job's pod is left to end, as its other effects are left. */
export function nextInReportStalePods(state: State): Decision {
  const { plan, progress, seen } = state;
  const known = progress.restore?.podsAtRestore;
  if (!known?.stale.length || plan.mode !== 'wait') return { progress: finishStage(progress) };
  const list = toList(seen, collectionsOf(known));
  if (list) return { progress, action: list };
  const problems = refreshed(known, state)
    .stale.filter((pod) => controllerOf(pod)?.kind !== 'Job')
    .map((pod) => ({
      message: `${reference(pod)} may still run with the configuration that was undone; restart it`,
      isPending: false,
    }));
  return { progress: finishStage(withProblems(progress, problems)) };
}
