import type { Report } from '../../api/reports.js';
import { plural, reference } from '../../base/wording.js';
import { worstVerdictsFirst } from '../../verdict/summary.js';
import type { Verdict } from '../../verdict/types.js';
import { OUTCOMES } from '../outcomes.js';
import { type Line, paragraphs, prose, styled } from '../terminal/line.js';
import { table } from '../terminal/table.js';
import type { Shown } from './verdicts.js';
import { conclusion, mark, namerFor, verdictList, verdictsIn, withNamespace } from './verdicts.js';

export function statusLines(report: Report): Line[] {
  const verdicts = verdictsIn(report);
  if (verdicts.length === 0 && report.outcome !== 'complete') return [];
  return paragraphs([verdictList(verdicts, namerFor(verdicts)), conclusion(report)]);
}

/** `1 failed, 12 complete`, in the order of the verdicts. */
export function tally(verdicts: readonly Shown[]): string {
  const counts = new Map<string, number>();
  for (const { outcome } of verdicts) counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  return [...counts].map(([outcome, count]) => `${count} ${outcome}`).join(', ');
}

/** The page for a whole namespace or cluster: the trouble in full, then a row for each workload that is well. */
export function overviewLines(report: Report, allNamespaces: boolean): Line[] {
  if (report.workloads.length === 0 || report.resources.length > 0) return statusLines(report);
  const verdicts = worstVerdictsFirst(report.workloads);
  const isWell = ({ outcome, causes }: Verdict) => outcome === 'complete' && causes.length === 0;
  const rows = verdicts
    .filter(isWell)
    .map((verdict) => [
      verdict.namespace,
      reference(verdict),
      styled(OUTCOMES.complete.style, 'complete'),
      String(verdict.pods.desired),
      String(verdict.revision ?? '-'),
    ]);
  const heading = ['NAMESPACE', 'WORKLOAD', 'OUTCOME', 'PODS', 'REV'];
  const trouble = verdicts.filter((verdict) => !isWell(verdict));
  return paragraphs([
    verdictList(trouble, allNamespaces ? withNamespace : reference),
    rows.length > 0 ? table([heading, ...rows].map((row) => row.slice(allNamespaces ? 0 : 1))) : [],
    [prose(0, mark(report.outcome), styled('bold', `${plural(verdicts.length, 'workload')}: ${tally(verdicts)}`))],
  ]);
}
