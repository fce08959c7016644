import { withEntries } from '../../base/collections.js';
import type { JsonPatch } from '../../kube/client.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import { storable } from '../../kube/managed-fields.js';
import type { Address } from '../../kube/resources.js';
import { changesTemplate, sameContent, snapshotOf } from '../../release/content.js';
import type { JournalEntry } from '../../release/journal/format.js';
import { releasesOf } from '../../release/ownership.js';
import { REVISIONS_ANNOTATION } from '../../rollout/revision-marks.js';
import { changeEvent } from '../../rollout/run.js';
import type { Verdict } from '../../verdict/types.js';
import { Refusal } from '../apply/refusal.js';
import { takeOver } from '../apply/takeover.js';
import { addressesOf } from '../plan/stages.js';
import type { DesiredState, PendingApply, Preview, StageOf } from '../plan/types.js';
import { finishStage, isPending, refusalsOf, withSent, withVerdicts } from './progress.js';
import { latestOf, toReadRevisions, toReadUnknown } from './reads.js';
import { leavingRevision, marksFor } from './revision-marks.js';
import { rejectedVerdict, stop, stopForError, verdictAt } from './stop.js';
import type { Decision, Progress, State, Write } from './types.js';

/** How long the API server may take to serve a kind, or its new schema, once its definition is stored. */
const DEFINITION_LAG = { total: 5000, pause: 300 };

/** What the journal must hold before a write is sent. None where a restore would have nothing to do. */
export function entryFor(
  desired: DesiredState,
  { live, after, action }: Preview,
  fieldManager: string,
): JournalEntry | undefined {
  if (action !== 'replaced' && (desired.temporary ? live : sameContent(live, after) && !desired.adoptsDrift))
    return undefined;
  return {
    ...{ address: desired.address, before: live ? snapshotOf(live) : null, after: snapshotOf(after) },
    ...{ fieldManager, confirmed: false, replaced: action === 'replaced' || undefined },
    ...{ temporary: desired.temporary, readers: desired.readers },
  };
}

function lastWriteOf({ attempts }: Progress, address: Address): Extract<Write, { type: 'apply' }> | undefined {
  const write = attempts.get(keyOf(address))?.write;
  return write?.type === 'apply' ? write : undefined;
}

/** A dry run holds for as long as the object's content does. Mostly a conflict is only its status that has moved. */
function previewOf(state: State, { desired, preview: planned }: PendingApply): Preview | Refusal | undefined {
  const live = latestOf(state, desired.address);
  const last = lastWriteOf(state.progress, desired.address)?.preview ?? planned;
  const holds = last && live?.metadata.uid === last.live?.metadata.uid && sameContent(live, last.live);
  return state.seen.previews.get(desired) ?? (holds ? { ...last, live } : undefined);
}

function preparationOf(state: State, desired: DesiredState, { live, after, action }: Preview): JsonPatch {
  if (!live || action === 'replaced') return [];
  const ownership = takeOver(live, desired, state.plan.options.fieldManager);
  const marks = marksFor(state, live, after, 'forward');
  const annotations = { ...live.metadata.annotations, [REVISIONS_ANNOTATION]: marks };
  const patch: JsonPatch = [];
  if (ownership.isPending)
    patch.push({ op: 'add', path: '/metadata/managedFields', value: storable(ownership.entries) });
  if (marks !== live.metadata.annotations?.[REVISIONS_ANNOTATION])
    patch.push({ op: 'add', path: '/metadata/annotations', value: annotations });
  return patch;
}

function writeFor(state: State, { desired, preview: planned }: PendingApply, preview: Preview): Write {
  const { plan, progress } = state;
  const { address } = desired;
  const last = lastWriteOf(progress, address);
  const unsent = preview.after === planned?.after && progress.stored.unsent.get(keyOf(address));
  const entry =
    preview.after === last?.preview.after
      ? last.entry
      : unsent || entryFor(desired, preview, plan.options.fieldManager);
  // After a reply that was lost, the object looks unchanged.
  const event = last?.event ?? (preview.action === 'unchanged' ? undefined : changeEvent(preview.action, address));
  return {
    type: 'apply',
    address,
    desired,
    preview,
    entry,
    event,
    preparation: preparationOf(state, desired, preview),
  };
}

/** Why a write that the server would take must not be sent all the same. */
function objectionTo(
  { progress }: State,
  { address, temporary }: DesiredState,
  { live, after }: Preview,
): Verdict | undefined {
  if (temporary && live && releasesOf(live).length === 0)
    return rejectedVerdict(
      address,
      `${nameOf(address)} is needed for the steps, but exists already; remove or rename it`,
    );
  const isOvertaken = changesTemplate(progress.known.get(keyOf(address)), live) && changesTemplate(live, after);
  return isOvertaken ? verdictAt(address, 'superseded', 'someone else changed the pod template') : undefined;
}

/** Each write is in the journal before it is sent, and holds only for the version that the journal has. */
export function nextInApply(stage: StageOf<'apply'>, state: State): Decision {
  const { progress, seen } = state;
  const [refused] = refusalsOf(progress);
  if (refused) return stopForError(state, refused.error);
  const pending = stage.objects.filter(({ desired }) => isPending(progress, desired.address));
  if (pending.length === 0)
    return {
      progress: finishStage({ ...progress, changedAt: progress.stored.entries.length > 0 ? seen.now : undefined }),
    };

  // A creation has no version to hold it to, and a restore would delete what someone else has made since the plan.
  const read = toReadUnknown(state, addressesOf(pending));
  if (read) return { progress, action: read };
  const answers = pending.map((object) => ({ object, answer: previewOf(state, object) }));
  const untried = answers
    .filter(({ answer }) => !answer)
    .map(({ object: { desired } }) => ({ desired, live: latestOf(state, desired.address) }));
  if (untried.length > 0) return { progress, action: { type: 'dry-run', objects: untried } };

  const ready: { object: PendingApply; preview: Preview }[] = [];
  for (const { object, answer } of answers) {
    if (answer instanceof Refusal) return afterRefusal(stage, state, object.desired, answer);
    const objection = answer && objectionTo(state, object.desired, answer);
    if (objection) return stop({ ...state, progress: withVerdicts(progress, [objection]) });
    if (answer) ready.push({ object, preview: answer });
  }
  const revisions = toReadRevisions(
    seen,
    ready.flatMap(({ preview }) => leavingRevision(preview.live, preview.after)),
    true,
  );
  if (revisions) return { progress, action: revisions };
  const writes = ready.map(({ object, preview }) => writeFor(state, object, preview));
  const known = withEntries(
    progress.known,
    ready.map(({ object, preview }) => [keyOf(object.desired.address), preview.live]),
  );
  const entries = writes.flatMap((write) => ('entry' in write && write.entry) || []);
  return { progress: withSent({ ...progress, known }, entries), action: { type: 'write', writes } };
}

function afterRefusal(
  stage: StageOf<'apply'>,
  state: State,
  { address, temporary }: DesiredState,
  refusal: Refusal,
): Decision {
  const { progress, seen } = state;
  const { refusedSince = seen.elapsed } = stage;
  const mayBeEarly =
    !progress.known.has(keyOf(address)) && !temporary && seen.elapsed - refusedSince < DEFINITION_LAG.total;
  if (!mayBeEarly) return stopForError(state, refusal);
  const stages = progress.stages.with(0, { ...stage, refusedSince });
  return { progress: { ...progress, stages }, action: { type: 'sleep', milliseconds: DEFINITION_LAG.pause } };
}
