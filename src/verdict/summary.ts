import { groupBy } from '../base/collections.js';
import { enumerate, reference } from '../base/wording.js';
import { overall, worstFirst } from './outcome.js';
import type { AnyVerdict, Outcome, ResourceVerdict, Verdict } from './types.js';

const PREDICATES: Readonly<Record<Outcome, string>> = {
  complete: 'is complete',
  failed: 'failed',
  invalid: 'cannot be followed',
  progressing: 'is still progressing',
  blocked: 'is blocked',
  superseded: 'was superseded',
  unknown: 'cannot be judged',
  'rollback-incomplete': 'is not back',
  differs: 'differs',
};

/** The first cause that decides the verdict, or else the verdict's own words. */
function reasonFor({ outcome, message, causes }: Omit<Verdict, 'revision' | 'pods'>): string {
  const cause =
    outcome === 'failed' ? causes.find(({ fatal }) => fatal) : outcome === 'blocked' ? causes[0] : undefined;
  if (!cause) return message;
  return cause.container && cause.exitCode !== undefined
    ? `container ${cause.container} ${cause.message}`
    : cause.message;
}

export function describeVerdict(verdict: Omit<Verdict, 'revision' | 'pods'>): string {
  return `${reference(verdict)} ${PREDICATES[verdict.outcome]}: ${reasonFor(verdict)}`;
}

export function summarize(workloads: AnyVerdict[]): { outcome: Outcome; message: string; workloads: AnyVerdict[] } {
  const outcome = overall(workloads);
  const proper = workloads.filter(({ apiVersion }) => !apiVersion);
  const [worst, ...others] = (outcome === 'complete' && proper.length > 0 ? proper : workloads).filter(
    (one) => one.outcome === outcome,
  );
  const said = (message: string) => ({ outcome, message, workloads });
  if (!worst) return said('there is no workload to judge');
  if (others.length === 0)
    return said(worst.warnsAs ? `${reference(worst)} is not waited for: ${worst.message}` : describeVerdict(worst));
  if (outcome !== 'complete') return said(`${describeVerdict(worst)}; likewise ${enumerate(others.map(reference))}`);
  return said(
    proper.length > 0
      ? `all ${proper.length} workloads are complete`
      : `${workloads.length} objects are complete or have only a warning`,
  );
}

export function asResource({
  apiVersion = '',
  kind,
  namespace,
  name,
  outcome,
  warnsAs,
  message,
  causes,
}: AnyVerdict): ResourceVerdict {
  return { apiVersion, kind, namespace, name, outcome: warnsAs ?? outcome, message, causes };
}

/** One warning for all the objects of a kind of which the same is to be said. */
export function warningsIn(verdicts: readonly AnyVerdict[]): string[] {
  const groups = groupBy(
    verdicts.filter(({ warnsAs }) => warnsAs),
    ({ kind, message }) => `${kind} ${message}`,
  );
  return [...groups.values()].map((group) => `${enumerate(group.map(reference))}: ${group[0]?.message}`);
}

export function worstVerdictsFirst<One extends Pick<Verdict, 'outcome' | 'causes'>>(workloads: readonly One[]): One[] {
  return workloads.toSorted((a, b) => worstFirst(a, b) || b.causes.length - a.causes.length);
}
