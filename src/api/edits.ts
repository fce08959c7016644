import { enumerate, reference } from '../base/wording.js';
import { InvalidError } from '../kube/errors.js';
import { type Edit, followEdits } from '../rollout/edit.js';
import type { Change } from '../rollout/run.js';
import { summarize } from '../verdict/summary.js';
import type { Call, ObjectSink, VerbResult } from './call.js';
import type { ChangeReport, Report } from './reports.js';

export type Changes = Omit<ChangeReport, keyof Report>;

export function changesOf(dryRun: boolean): (changes: Change[]) => Changes {
  return (changes) => ({ changed: changes.length > 0, dryRun, changes });
}

/** The findings on some edits. Where all were refused nothing has changed, which makes the whole call invalid. */
export async function reportEdits(
  call: Call,
  edits: readonly Edit[],
  how: 'wait' | 'accept' | 'dry-run',
  { onObject }: ObjectSink,
): Promise<VerbResult<Changes>> {
  const refusals = edits.flatMap((edit) => (edit.type === 'refused' ? [edit.verdict.message] : []));
  if (refusals.length === edits.length) throw new InvalidError(enumerate(refusals));
  const accepted = edits.filter((edit) => edit.type === 'accepted');
  for (const { workload } of accepted) onObject?.(workload);

  const summary = summarize(await followEdits(call, edits, how));
  const done = enumerate(accepted.map(({ workload, done }) => `${reference(workload)} ${done}`));
  if (summary.outcome === 'complete') return { ...summary, message: done };
  return { ...summary, message: accepted.length > 0 ? `${done}, but ${summary.message}` : summary.message };
}
