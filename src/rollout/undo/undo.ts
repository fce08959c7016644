import { pointer } from '../../base/json.js';
import { reference } from '../../base/wording.js';
import type { JsonPatch } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import { patchWithRetry } from '../../kube/patch-with-retry.js';
import { identify } from '../../verdict/judge.js';
import { sameTemplate } from '../../verdict/revisions.js';
import type { Workload } from '../../verdict/types.js';
import { deletedEdit, type Edit } from '../edit.js';
import { CHANGE_CAUSE } from '../history.js';
import { LAST_APPLIED, withTemplate } from '../last-applied.js';
import { REVISIONS_ANNOTATION, writeMarks } from '../revision-marks.js';
import type { Run } from '../run.js';
import { verdictOn } from '../server-errors.js';
import { addressOf } from '../workloads.js';
import { returnTemplateFields, templateWriter } from './field-managers.js';
import type { UndoPlan } from './plan.js';

type GoBack = Extract<UndoPlan, { type: 'go-back' }>;

/** Sets some annotations, and removes those that are undefined. */
function annotate({ metadata }: Workload, wanted: Record<string, string | undefined>): JsonPatch {
  const present = metadata?.annotations;
  const changes = Object.entries(wanted).filter(([name, value]) => present?.[name] !== value);
  if (!present) {
    return changes.length > 0 ? [{ op: 'add', path: '/metadata/annotations', value: Object.fromEntries(changes) }] : [];
  }
  return changes.map(([name, value]) => {
    const path = `/metadata/annotations${pointer(name)}`;
    return value === undefined ? { op: 'remove', path } : { op: 'add', path, value };
  });
}

function patchFor(workload: Workload, { to, marks }: GoBack): JsonPatch {
  const lastApplied = workload.metadata?.annotations?.[LAST_APPLIED];
  return [
    { op: 'replace', path: '/spec/template', value: to.template },
    ...annotate(workload, {
      [LAST_APPLIED]: lastApplied && withTemplate(lastApplied, to.template),
      // The controller copies this to the current revision, which would get the failed one's reason.
      [CHANGE_CAUSE]: to.metadata.annotations?.[CHANGE_CAUSE],
      [REVISIONS_ANNOTATION]: writeMarks(marks),
    }),
  ];
}

/** The way back has been taken by now, so a policy that refuses this must not make it seem refused too. */
async function returnFields(run: Run, workload: Workload, before: Workload): Promise<void> {
  await returnTemplateFields(run.client, workload, before).catch((error: unknown) => {
    if (!isRejection(error)) throw error;
    const message = `the next server-side apply of ${reference(workload)} may need --force-conflicts: ${error.message}`;
    run.emit({ type: 'warning', message });
  });
}

async function goBack(
  run: Run,
  workload: Workload,
  plan: GoBack,
  dryRun: 'client' | 'server' | undefined,
): Promise<Edit> {
  const isSame = (live: Workload) => live.metadata?.uid === workload.metadata?.uid;
  const marksOf = ({ metadata }: Workload) => metadata?.annotations?.[REVISIONS_ANNOTATION];
  const isAsPlanned = (live: Workload) =>
    isSame(live) && sameTemplate(live.spec?.template, workload.spec?.template) && marksOf(live) === marksOf(workload);
  let [before, lastSeen] = [workload, workload];
  const edit = (live: Workload) => {
    lastSeen = live;
    if (!isAsPlanned(live)) return undefined;
    before = live;
    return patchFor(live, plan);
  };
  const options = { fieldManager: templateWriter(workload), dryRun: dryRun === 'server' };
  const result =
    dryRun === 'client'
      ? ({ ...workload, spec: { ...workload.spec, template: plan.to.template } } as Workload)
      : await patchWithRetry(run.client, addressOf(workload), workload, edit, options);
  if (!result || !isSame(result)) return deletedEdit(workload);

  // After a lost reply, only the template or our marks show that the write was made.
  const isBack = isAsPlanned(lastSeen) || sameTemplate(result.spec?.template, plan.to.template);
  if (isBack || (marksOf(result) !== marksOf(workload) && marksOf(result) === writeMarks(plan.marks))) {
    const revisions = { fromRevision: plan.from?.number ?? null, toRevision: plan.to.number };
    const change = { action: 'undone' as const, ...identify(workload), ...revisions, patch: patchFor(before, plan) };
    run.emit({ type: 'change', change });
  }
  if (!isBack) {
    const verdict = verdictOn(workload, 'superseded', 'someone else changed the pod template meanwhile');
    return { type: 'ended', verdict };
  }
  if (plan.warning) run.emit({ type: 'warning', message: plan.warning });
  if (!dryRun) await returnFields(run, result, before);
  return {
    type: 'accepted',
    workload: result,
    done: `${dryRun ? 'would go' : 'went'} back to revision ${plan.to.number}`,
    abandoned: plan.abandoned,
    // The time that the abandoned revision stood still is not held against this one.
    limits: { ...run.limits, countFrom: run.client.now() },
  };
}

export async function undoWorkload(
  run: Run,
  workload: Workload,
  plan: Exclude<UndoPlan, { type: 'no-history' }>,
  dryRun: 'client' | 'server' | undefined,
): Promise<Edit> {
  if (plan.type === 'go-back') return goBack(run, workload, plan, dryRun);
  if (plan.type !== 'stay') throw new InvalidError(plan.why);
  // The undo before this one may have been cut short.
  if (!dryRun) await returnFields(run, workload, workload);
  return { type: 'accepted', workload, done: plan.why, abandoned: plan.abandoned };
}
