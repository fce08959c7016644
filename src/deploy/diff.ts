// `diff` is a plan that is shown and not carried out, together with what others have added.

import { sameJson } from '../base/equality.js';
import { plural } from '../base/wording.js';
import { withFieldOf } from '../kube/field-paths.js';
import type { Unstructured } from '../kube/objects.js';
import { userContentOf } from '../release/content.js';
import { differences, isReplicas } from '../release/drift/differences.js';
import { driftEvent } from '../release/drift/drift.js';
import { isController, shipsFiles } from '../release/drift/managers.js';
import { readCurrent } from '../release/drift/shipped.js';
import type { Release } from '../release/release.js';
import { liveRevision, openExisting } from '../release/stored.js';
import { RESTARTED_AT } from '../rollout/last-applied.js';
import type { CommandResult } from '../rollout/reports.js';
import type { Run } from '../rollout/run.js';
import { changeEvent } from '../rollout/run.js';
import { isWorkloadType } from '../rollout/workloads.js';
import { planUnlocked } from './deploy.js';
import { resolveManifests } from './inputs/files.js';
import { describePlan, diffOfDeletion } from './plan/describe.js';
import { withRollTokenOf } from './plan/roll.js';
import type { FileObject, PlannedObject } from './plan/types.js';
import type { Deploy, DeployRequest } from './ship.js';

const RESTART_MARK = `f:${RESTARTED_AT}`;

/** The object without the fields that a person has added, and that a deploy would leave. */
function withoutAdditions(
  after: Unstructured,
  given: Unstructured,
  live: Unstructured,
  fieldManager: string,
): Unstructured {
  const { managedFields } = live.metadata;
  return differences(userContentOf(live), { ...given, metadata: { ...given.metadata, managedFields } }, fieldManager)
    .filter((one) => one.live === undefined && !one.isOurs && !isReplicas(one) && one.path.at(-1) !== RESTART_MARK)
    .filter(({ owners }) => owners.some((entry) => !isController(entry, live) && !shipsFiles(entry)))
    .reduce((object, { path }) => withFieldOf(object, undefined, path), after);
}

function shownAsDiff(planned: PlannedObject, fieldManager: string): PlannedObject[] {
  const { file, preview } = planned;
  if (file.timing.isHook) return [];
  if (!preview?.live || preview.action === 'replaced') return [planned];
  const unrolled = isWorkloadType(preview.after) ? withRollTokenOf(preview.after, preview.live) : preview.after;
  const after = withoutAdditions(unrolled, file.object, preview.live, fieldManager);
  const action = sameJson(userContentOf(after), userContentOf(preview.live)) ? 'unchanged' : 'configured';
  return [{ ...planned, preview: { ...preview, after, action } }];
}

export async function diffRelease(deploy: Deploy, home?: FileObject): Promise<CommandResult> {
  const { run, release } = deploy;
  const { inputs, plan } = await planUnlocked(deploy, home);
  const objects = plan.objects.flatMap((one) => shownAsDiff(one, plan.options.fieldManager));
  const deletions = (plan.options.prune ? plan.dropped : []).map(({ address, live }) =>
    changeEvent('deleted', address, diffOfDeletion(live)),
  );
  const events = [...describePlan({ ...plan, objects }, inputs.live), ...deletions];
  for (const event of [driftEvent(plan.drift), ...events]) run.emit(event);
  const count = events.filter(({ type }) => type === 'change').length;
  return count > 0
    ? { outcome: 'differs', message: `release/${release.name} differs in ${plural(count, 'object')}` }
    : { outcome: 'complete', message: `release/${release.name} does not differ` };
}

/** Compares with the objects of the current revision, as if they were files. */
export async function diffCurrent(run: Run, release: Release, request: DeployRequest): Promise<CommandResult> {
  const stored = await openExisting(run, release);
  const shipped = [...(await readCurrent(run.client, stored)).values()];
  const name = `revision ${liveRevision(stored)}`;
  const manifests = shipped.map(({ object }) => ({ object, source: name, locate: () => name }));
  const load = async () => ({ files: await resolveManifests(run.client, manifests, 'upgrade') });
  const options = {
    ...request.options,
    prune: false,
    fieldManager: shipped[0]?.fieldManager ?? request.options.fieldManager,
  };
  return diffRelease({ run, release, request: { ...request, options }, source: { readsHelm: true, load } });
}
