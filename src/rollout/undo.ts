import type { JsonPatch } from '../kube/client.js';
import { InvalidError } from '../kube/errors.js';
import { DELETED, identify } from '../verdict/judge.js';
import { sameTemplate } from '../verdict/revisions.js';
import type { Workload } from '../verdict/types.js';
import type { Edit } from './edit.js';
import { OWN_MANAGER } from './field-sets.js';
import { CHANGE_CAUSE } from './history.js';
import { LAST_APPLIED, withTemplate } from './last-applied.js';
import { MARKS_ANNOTATION, writeMarks } from './marks.js';
import { addressOf } from './observer.js';
import { rewrite } from './rewrite.js';
import type { Run } from './run.js';
import { returnTemplateFields, templateOwner } from './template-owner.js';
import { verdictOn } from './trouble.js';
import type { UndoPlan } from './undo-plan.js';
import { unsticking } from './unstick.js';

type GoBack = Extract<UndoPlan, { type: 'go-back' }>;

function patchFor({ metadata }: Workload, { to, marks }: GoBack): JsonPatch {
  const lastApplied = metadata?.annotations?.[LAST_APPLIED];
  const annotations = {
    ...metadata?.annotations,
    [LAST_APPLIED]: lastApplied && withTemplate(lastApplied, to.template),
    // The controller copies this to the current revision, which would get the failed one's reason.
    [CHANGE_CAUSE]: to.metadata.annotations?.[CHANGE_CAUSE],
    [MARKS_ANNOTATION]: writeMarks(marks),
  };
  const value = Object.fromEntries(Object.entries(annotations).filter(([, text]) => text !== undefined));
  return [
    { op: 'replace', path: '/spec/template', value: to.template },
    { op: 'add', path: '/metadata/annotations', value },
  ];
}

async function goBack(
  run: Run,
  workload: Workload,
  plan: GoBack,
  dryRun: 'client' | 'server' | undefined,
): Promise<Edit> {
  // An owner that updates can be written as. One that applies gets the fields in a second write.
  const owner = templateOwner(workload);
  const fieldManager = (owner?.operation === 'Update' && owner.manager) || OWN_MANAGER;
  const isSame = (live: Workload) => live.metadata?.uid === workload.metadata?.uid;
  const marksOf = ({ metadata }: Workload) => metadata?.annotations?.[MARKS_ANNOTATION];
  let patch: JsonPatch | undefined = patchFor(workload, plan);
  const sent = patch;
  const edit = (live: Workload) => {
    const isAsPlanned =
      isSame(live) && sameTemplate(live.spec?.template, workload.spec?.template) && marksOf(live) === marksOf(workload);
    patch = isAsPlanned ? patchFor(live, plan) : undefined;
    return patch;
  };
  const result =
    dryRun === 'client'
      ? ({ ...workload, spec: { ...workload.spec, template: plan.to.template } } as Workload)
      : await rewrite(run.client, addressOf(workload), workload, edit, { fieldManager, dryRun: dryRun === 'server' });

  if (!result || !isSame(result))
    return { type: 'ended', verdict: verdictOn(workload, 'failed', DELETED.message, [DELETED]) };
  if (!patch && !sameTemplate(result.spec?.template, plan.to.template)) {
    return {
      type: 'ended',
      verdict: verdictOn(workload, 'superseded', 'someone else changed the pod template meanwhile'),
    };
  }
  const revisions = { fromRevision: plan.from?.number ?? null, toRevision: plan.to.number };
  run.emit({ type: 'change', change: { action: 'undone', ...identify(workload), ...revisions, patch: patch ?? sent } });
  if (!dryRun) await returnTemplateFields(run.client, result);
  const done = `${dryRun ? 'would go' : 'went'} back to revision ${plan.to.number}`;
  return { type: 'accepted', workload: result, done, react: unsticking(run, plan.abandoned) };
}

export async function undoWorkload(
  run: Run,
  workload: Workload,
  plan: Exclude<UndoPlan, { type: 'no-history' }>,
  dryRun: 'client' | 'server' | undefined,
): Promise<Edit> {
  if (plan.type === 'go-back') return goBack(run, workload, plan, dryRun);
  if (plan.type === 'refuse') throw new InvalidError(plan.why);
  // The undo before this one may have been cut short.
  if (!dryRun) await returnTemplateFields(run.client, workload);
  return { type: 'accepted', workload, done: plan.why, react: unsticking(run, plan.abandoned) };
}
