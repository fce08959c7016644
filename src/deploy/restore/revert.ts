import { withEntries } from '../../base/collections.js';
import { sameJson } from '../../base/equality.js';
import { withValue } from '../../base/json.js';
import type { JsonPatch } from '../../kube/client.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import { storable } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Collection } from '../../kube/resources.js';
import {
  changesTemplate,
  patchBetween,
  readBackProblem,
  sameContent,
  userContentOf,
  withContent,
} from '../../release/content.js';
import type { ObjectHistory } from '../../release/journal/object-history.js';
import { changeEvent, warning } from '../../rollout/run.js';
import { asWorkload, templateOf } from '../../rollout/workloads.js';
import { classifyPods } from '../../verdict/pods/classify.js';
import { isAboutImmutableField } from '../apply/refusal.js';
import { mayRestoreByReplacing } from '../apply/replace.js';
import { ownersAfterRestore, withGuardFieldManager } from '../apply/takeover.js';
import { restoreDeletesClaims, retainingClaims, WHEN_SCALED } from '../plan/claims.js';
import { diffOfRestore } from '../plan/describe.js';
import { mustRoll, withRestoreToken } from '../plan/roll.js';
import type { ObjectPatch, StageOf } from '../plan/types.js';
import { notRestored } from '../step/patch.js';
import { finishStage, isPending, refusalsOf, withProblems, withRestore } from '../step/progress.js';
import { latestOf, listed, toList, toReadRevisions, toReadUnknown } from '../step/reads.js';
import { leavingRevision, marksFor } from '../step/revision-marks.js';
import type { Decision, Progress, State, Write } from '../step/types.js';
import { instancesToCheck, keepingIrreversible } from './irreversible.js';
import { liveForReversal } from './plan.js';
import { mayBeLifted } from './prerequisites.js';
import { reasonAlwaysKept } from './retention.js';
import type { Reversal } from './reversal.js';
import { conflictProblem, planReversal } from './reversal.js';
import { needsNewPods } from './stale-pods.js';

interface Reverting extends ObjectHistory {
  live: Unstructured | undefined;
  reversal: Reversal;
}

function mustRollBack({ progress, seen }: State, live: Unstructured, content: Unstructured): boolean {
  const observation = seen.revisions.get(live.metadata.uid);
  if (!observation || !changesTemplate(live, content)) return false;
  return mustRoll({
    direction: 'back',
    observation,
    template: templateOf(content),
    stale: progress.restore?.podsAtRestore?.stale ?? [],
  });
}

/** The old content is tried in place first, and the server tells whether an immutable field is in the way. */
function needsReplacing({ attempts }: Progress, { address, entries }: ObjectHistory): boolean {
  const { write, result } = attempts.get(keyOf(address)) ?? {};
  return (
    write?.type === 'patch' &&
    result?.status === 'refused' &&
    isAboutImmutableField(result.error) &&
    mayRestoreByReplacing(entries)
  );
}

/** The objects of a CRD that this restore does not put back or delete. */
function otherInstances({ progress, seen }: State, collections: readonly Collection[]): Unstructured[] | Error {
  const [first] = collections;
  const found = listed(seen, collections);
  if (!first || found instanceof Error) return found;
  return found.filter((object) => {
    const key = keyOf({ resource: first.resource, namespace: object.metadata.namespace, name: object.metadata.name });
    const [entry] = progress.restore?.histories.get(key)?.entries ?? [];
    return !entry || progress.restore?.notBack.has(key) || (!entry.before && reasonAlwaysKept(object));
  });
}

function writeFor(state: State, { address, entries, live, reversal }: Reverting): Write | undefined {
  const { plan, progress } = state;
  if (reversal.type === 'create') return { type: 'create', address, object: reversal.content };
  if (reversal.type !== 'rewrite' || !live) return undefined;
  if (sameContent(live, reversal.content)) {
    // The write of a former holder of the Lease may still be on its way, and holds for as long as the version does.
    const needsFence = plan.mode !== 'dry-run' && entries.some(({ confirmed }) => !confirmed);
    const patch: JsonPatch = [{ op: 'add', path: '/metadata/managedFields', value: withGuardFieldManager(live) }];
    return needsFence ? { type: 'patch', address, live, patch } : undefined;
  }
  const target = mustRollBack(state, live, reversal.content)
    ? withRestoreToken(reversal.content, plan.nonce)
    : reversal.content;
  const content = restoreDeletesClaims(entries) ? retainingClaims(target) : target;
  const marks = marksFor(state, live, content, progress.restore?.hasFailed ? 'failed' : 'back');
  if (needsReplacing(progress, { address, entries })) return { type: 'replace', address, live, object: content };
  return { type: 'patch', address, live, content, patch: patchBetween(live, withContent(live, content, marks)) };
}

/** Gives the fields back to those who owned them, so that their next apply neither conflicts nor leaves them. */
export function returningFields({ address, entries }: ObjectHistory): ObjectPatch[] {
  const before = entries[0]?.before;
  const managers = entries.map(({ fieldManager }) => fieldManager);
  if (!before) return [];
  const edit = (live: Unstructured): JsonPatch => [
    { op: 'add', path: '/metadata/managedFields', value: storable(ownersAfterRestore(live, before, managers)) },
  ];
  return [{ address, edit }];
}

/** An object is reported as restored only where it reads back so. */
function conclude(
  histories: readonly ObjectHistory[],
  unwritten: ReadonlyMap<string, Reverting>,
  state: State,
): Decision {
  const { plan, progress } = state;
  const unchecked = plan.mode === 'dry-run' ? refusalsOf(progress).filter(mayBeLifted(progress)) : [];
  const problems = refusalsOf(progress)
    .filter(({ address }) => !unchecked.some((one) => one.address === address))
    .map(notRestored);
  const events = unchecked.map(({ address }) =>
    warning(`${nameOf(address)} can be checked only once the objects before it have gone back`),
  );
  const back: (ObjectHistory & { live: Unstructured })[] = [];
  for (const history of histories) {
    const { address } = history;
    const { write, result } = progress.attempts.get(keyOf(address)) ?? {};
    const { reversal } = unwritten.get(keyOf(address)) ?? {};
    if (reversal?.type === 'conflict') problems.push(conflictProblem(address, reversal.why));
    if (result?.status === 'refused' || (reversal && reversal.type !== 'rewrite')) continue;
    const live = latestOf(state, address);
    const sent = write?.type === 'patch' && write.content ? { live: write.live, content: write.content } : undefined;
    const problem = plan.mode !== 'dry-run' && readBackProblem(live, sent);
    if (problem)
      problems.push({ address, message: `${nameOf(address)} could not be restored: ${problem}`, isPending: false });
    if (problem || !live) continue;
    back.push({ ...history, live });
    const differs = sent && !sameJson(userContentOf(sent.live), userContentOf(sent.content));
    if (differs || write?.type === 'create' || write?.type === 'replace')
      events.push(
        changeEvent(
          'restored',
          address,
          plan.mode === 'dry-run'
            ? diffOfRestore(write && 'live' in write ? (write.live as Unstructured) : undefined, live)
            : undefined,
        ),
      );
  }
  const written = plan.mode === 'dry-run' ? [] : back;
  const judged = written.filter(({ live }) => asWorkload(live)).map(({ address }) => keyOf(address));
  const known = withEntries(
    progress.known,
    written.map(({ address, live }) => [keyOf(address), live]),
  );
  const next = withRestore({ ...progress, known }, ({ workloads }) => ({
    workloads: new Set([...workloads, ...judged]),
  }));
  return {
    progress: finishStage(withProblems(next, problems), { type: 'patch', patches: written.flatMap(returningFields) }),
    events,
  };
}

/** Puts back the content of some objects, or makes them again. */
export function nextInRevert({ addresses }: StageOf<'revert'>, given: State): Decision {
  const { plan, progress, seen } = given;
  const histories = addresses.flatMap((address) => progress.restore?.histories.get(keyOf(address)) ?? []);
  const pending = histories.filter(
    (history) => isPending(progress, history.address) || needsReplacing(progress, history),
  );
  const read = toReadUnknown(
    given,
    pending.map(({ address }) => address),
  );
  if (read) return { progress, action: read };
  const wanted = pending.map((history) => {
    const live = liveForReversal(history, latestOf(given, history.address), plan.mode);
    const reversal = planReversal(history.entries, live);
    return {
      ...history,
      live,
      reversal,
      instances: live && reversal.type === 'rewrite' ? instancesToCheck(live, reversal.content) : [],
    };
  });
  const list = toList(
    seen,
    wanted.flatMap(({ instances }) => instances),
  );
  if (list) return { progress, action: list };

  const objects = wanted.map((one): Reverting & { kept: string[] } => {
    if (!one.live || one.reversal.type !== 'rewrite') return { ...one, kept: [] };
    const { content, kept } = keepingIrreversible(one.live, one.reversal.content, otherInstances(given, one.instances));
    return {
      ...one,
      reversal: { type: 'rewrite', content },
      kept: kept.map((phrase) => `${nameOf(one.address)} ${phrase}`),
    };
  });
  const noted = withRestore(progress, ({ irreversible }) => ({
    irreversible: [...new Set([...irreversible, ...objects.flatMap(({ kept }) => kept)])],
  }));
  const state = { ...given, progress: noted };
  const rewrites = objects.flatMap(({ live, reversal }) =>
    live && reversal.type === 'rewrite' ? [{ live, content: reversal.content }] : [],
  );
  const leaving = rewrites.flatMap(({ live, content }) => leavingRevision(live, content));
  const revisions = toReadRevisions(seen, leaving, !progress.restore?.hasFailed);
  if (revisions) return { progress, action: revisions };
  const writes = objects.flatMap((object) => writeFor(state, object) ?? []);
  if (writes.length === 0) return conclude(histories, new Map(objects.map((one) => [keyOf(one.address), one])), state);
  const rolled = rewrites.filter(({ live, content }) => mustRollBack(state, live, content));
  return { progress: noted, events: rolled.map(({ live }) => needsNewPods(live)), action: { type: 'write', writes } };
}

/**
 * Gives a restored StatefulSet `whenScaled: Delete` back. The policy acts only on pods that the controller sees go, so it
 * can come back once the controller no longer counts them.
 */
export function nextInRestoreClaimPolicy(
  { address }: StageOf<'restore-claim-policy'>,
  { plan, progress, seen }: State,
): Decision {
  const workload = asWorkload(progress.known.get(keyOf(address)));
  if (!workload || !progress.restore?.workloads.has(keyOf(address))) return { progress: finishStage(progress) };
  const revisions = plan.mode === 'wait' && toReadRevisions(seen, [workload], true);
  if (revisions) return { progress, action: revisions };
  const observation = seen.revisions.get(workload.metadata?.uid);
  const isFull = observation && classifyPods(observation).full;
  if (isFull && !seen.unmet)
    return { progress, action: { type: 'await', condition: { type: 'scaled-down', address } } };
  const edit = (live: Unstructured) => patchBetween(live, withValue(live, WHEN_SCALED, 'Delete'));
  if (seen.unmet?.length === 0)
    return { progress: finishStage(progress, { type: 'patch', patches: [{ address, edit }] }) };
  const message = `${nameOf(address)} has whenScaled: Retain, so that scaling down keeps its volume claims`;
  return { progress: finishStage(withProblems(progress, [{ message, isPending: true }])) };
}
