import { enumerate, reference } from '../base/wording.js';
import { overall, worstFirst } from './outcome.js';
import type { Outcome, Verdict } from './types.js';

const PREDICATES: Readonly<Record<Outcome, string>> = {
  complete: 'is complete',
  failed: 'failed',
  invalid: 'cannot be followed',
  progressing: 'is still progressing',
  blocked: 'is blocked',
  superseded: 'was superseded',
  unknown: 'cannot be judged',
  'rollback-incomplete': 'is not back',
};

/** The first cause that decides the verdict, or else the verdict's own words. */
function reasonFor({ outcome, message, causes }: Verdict): string {
  const cause =
    outcome === 'failed' ? causes.find(({ fatal }) => fatal) : outcome === 'blocked' ? causes[0] : undefined;
  if (!cause) return message;
  return cause.container && cause.exitCode !== undefined
    ? `container ${cause.container} ${cause.message}`
    : cause.message;
}

export function describeVerdict(verdict: Verdict): string {
  return `${reference(verdict)} ${PREDICATES[verdict.outcome]}: ${reasonFor(verdict)}`;
}

export function summarize(workloads: Verdict[]): { outcome: Outcome; message: string; workloads: Verdict[] } {
  const outcome = overall(workloads);
  const [worst, ...others] = workloads.filter((workload) => workload.outcome === outcome);
  if (!worst) return { outcome, message: 'there is no workload to judge', workloads };
  if (workloads.length === 1) return { outcome, message: describeVerdict(worst), workloads };
  if (outcome === 'complete') return { outcome, message: `all ${workloads.length} workloads are complete`, workloads };
  const likewise = others.length > 0 ? `; likewise ${enumerate(others.map(reference))}` : '';
  return { outcome, message: `${describeVerdict(worst)}${likewise}`, workloads };
}

export function worstVerdictsFirst(workloads: readonly Verdict[]): Verdict[] {
  return workloads.toSorted((a, b) => worstFirst(a, b) || b.causes.length - a.causes.length);
}
