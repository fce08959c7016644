import type { HistoryReport } from '../../api/reports.js';
import type { RevisionRow } from '../../rollout/history.js';
import type { RevisionDiff } from '../../rollout/reports.js';
import { type Line, line, paragraphs, type Span, styled } from '../terminal/line.js';
import { table } from '../terminal/table.js';
import { age } from './age.js';
import { diffLines } from './diff.js';
import { namerFor, withNamespace } from './verdicts.js';

function stateOf({ current, result }: RevisionRow): Span {
  const state = [current && 'current', result].filter(Boolean).join(', ');
  return state ? styled(result === 'failed' ? 'red' : 'green', state) : '-';
}

const SHORT_COMMIT = 8;

/** Each is shown only where some revision has it. */
const OPTIONAL_COLUMNS: Record<string, (row: RevisionRow) => string | null | undefined> = {
  CHART: ({ chart }) => chart,
  BY: ({ shippedBy }) => shippedBy,
  COMMIT: ({ commit }) => commit?.slice(0, SHORT_COMMIT),
  RUN: ({ runUrl }) => runUrl,
};

function revisionTable(rows: readonly RevisionRow[], now: number): Line[] {
  const more = Object.entries(OPTIONAL_COLUMNS).filter(([, cell]) => rows.some(cell));
  return table([
    ['REVISION', 'AGE', 'STATE', 'IMAGES', 'CHANGE-CAUSE', ...more.map(([heading]) => heading)],
    ...rows.map((row) => [
      String(row.revision),
      age(row.created, now),
      stateOf(row),
      row.images.join(',') || '-',
      row.changeCause ?? '<none>',
      ...more.map(([, cell]) => cell(row) ?? '-'),
    ]),
  ]);
}

function comparisons(diffs: readonly RevisionDiff[]): Line[] {
  const name = namerFor(diffs);
  return paragraphs(
    diffs.map((one) => [
      line(0, styled('bold', name(one))),
      ...(one.diff ? diffLines(one.diff) : [line(0, `revisions ${one.from} and ${one.to} do not differ`)]),
    ]),
  );
}

/** `toYaml` is passed in, as only a single revision needs the library. */
export function historyLines(report: HistoryReport, now: number, toYaml?: (value: object) => string): Line[] {
  const { outcome, revisions, diffs } = report;
  if (outcome !== 'complete') return [];
  if (diffs) return comparisons(diffs);
  if (revisions.length === 0) return [line(0, 'there are no revisions yet')];
  const name = namerFor(revisions);
  const histories = new Map<string, RevisionRow[]>();
  for (const row of revisions) histories.set(withNamespace(row), [...(histories.get(withNamespace(row)) ?? []), row]);
  return paragraphs(
    [...histories.values()].flatMap((rows) => {
      const [first] = rows;
      if (!first) return [];
      const template = first.template && toYaml ? toYaml({ template: first.template }).trimEnd().split('\n') : [];
      return [
        [line(0, styled('bold', name(first))), ...revisionTable(rows, now)],
        template.map((text) => line(0, text)),
      ];
    }),
  );
}
