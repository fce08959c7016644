import { uniqueBy } from '../../base/collections.js';
import { formatDuration } from '../../base/duration.js';
import { valueAt, withValue } from '../../base/json.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import { changesTemplate, patchBetween } from '../../release/content.js';
import type { ProgressEvent } from '../../rollout/run.js';
import { note, warning } from '../../rollout/run.js';
import { addressesOf, applyStages } from '../plan/stages.js';
import type { ObjectPatch, Plan, PlannedObject, Stage, StageOf } from '../plan/types.js';
import { finishStage } from '../step/progress.js';
import { toRead } from '../step/reads.js';
import type { Decision, State } from '../step/types.js';
import { stepText } from './parse-steps.js';
import { desiredAtStep, PARTITION } from './steps.js';

const REPLICAS_PATH = ['spec', 'replicas'];

function stepName({ options: { steps } }: Plan, index: number): string {
  return `step ${index + 1} of ${steps.length} (${steps
    .slice(index, index + 1)
    .map(stepText)
    .join()})`;
}

/** Where the files leave the count to others, it may have moved since the plan. */
function isCountOpen({ desired, preview }: PlannedObject): boolean {
  const count = (object: unknown) => valueAt(object, ...REPLICAS_PATH);
  return count(desired.object) === undefined && count(preview?.live) === count(preview?.after);
}

export function nextInCanaryStep(
  { index, stepped, alongside }: StageOf<'canary-step'>,
  { plan, progress, seen }: State,
): Decision {
  const read = toRead(seen, addressesOf(stepped.filter(isCountOpen)));
  if (read) return { progress, action: read };
  const { steps, hold, checks } = plan.options;
  const objects = stepped.flatMap(({ desired, preview }) => {
    if (!preview) return [];
    const replicas = Number(valueAt(seen.objects.get(keyOf(desired.address)) ?? preview.after, ...REPLICAS_PATH));
    return [{ desired: desiredAtStep(steps.slice(0, index + 1), desired, preview, replicas) }];
  });
  const addresses = addressesOf(objects);
  const stages: Stage[] = [...applyStages(objects), { type: 'judge', addresses: [...addresses, ...alongside] }];
  if (hold > 0) stages.push({ type: 'hold', index, addresses });
  if (checks.length > 0)
    stages.push({ type: 'check', addresses, isFinal: false, round: 1 }, { type: 'judge', addresses });
  return { progress: finishStage(progress, ...stages), events: [note(stepName(plan, index))] };
}

export function nextInHold({ index, addresses }: StageOf<'hold'>, { plan, progress, seen }: State): Decision {
  const { hold } = plan.options;
  return {
    progress: finishStage(progress, { type: 'judge', addresses, holdUntil: seen.now + hold }),
    events: [note(`${stepName(plan, index)}: holding for ${formatDuration(hold)}`)],
  };
}

export function nextInRemoveCanaries({ progress }: State): Decision {
  const addresses = uniqueBy(
    progress.stored.entries.filter(({ temporary }) => temporary).map(({ address }) => address),
    keyOf,
  );
  return { progress: finishStage(progress, { type: 'delete', purpose: 'canary', addresses }) };
}

/**
 * For a deploy that ends at a step and restores nothing. The step's partition must not hold back a template that has
 * superseded ours, but it stays in front of ours, which has not passed its steps.
 */
export function nextInReleasePartitions({ plan, progress, seen }: State): Decision {
  const partitionOf = (object: unknown) => valueAt(object, ...PARTITION) ?? 0;
  const raised = plan.objects.flatMap(({ desired: { address }, preview }) => {
    const written = progress.known.get(keyOf(address));
    const [wanted, ours] = [partitionOf(preview?.after), partitionOf(written)];
    const isRaised = address.resource.kind === 'StatefulSet' && preview && written !== preview.live && wanted !== ours;
    return isRaised ? [{ address, written, wanted, ours }] : [];
  });
  const read = toRead(
    seen,
    raised.map(({ address }) => address),
  );
  if (read) return { progress, action: read };
  const patches: ObjectPatch[] = [];
  const events: ProgressEvent[] = [];
  for (const { address, written, wanted, ours } of raised) {
    const live = seen.objects.get(keyOf(address));
    if (!live || partitionOf(live) !== ours) continue;
    if (changesTemplate(live, written))
      patches.push({ address, edit: (now) => patchBetween(now, withValue(now, PARTITION, wanted)) });
    else events.push(warning(`${nameOf(address)} stays at partition ${ours} until the next deploy or undo`));
  }
  return { progress: finishStage(progress, { type: 'patch', patches }), events };
}
