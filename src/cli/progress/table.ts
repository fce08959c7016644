import { worstVerdictsFirst } from '../../verdict/summary.js';
import { OUTCOMES } from '../outcomes.js';
import { tally } from '../render/status.js';
import type { Shown } from '../render/verdicts.js';
import { causeHeading, mark, namerFor } from '../render/verdicts.js';
import { type Line, line, type Span, styled } from '../terminal/line.js';
import { columnWidths, type Row, tableRow } from '../terminal/table.js';

const GAP = 2;
const MARK_WIDTH = 2;
const HEADING = ['WORKLOAD', 'AVAILABLE', 'UPDATED', 'OLD', 'REVISION', 'STATE'];

/** As room shrinks: which columns stay. */
const LAYOUTS = [
  [0, 4, 2, 1, 3, 5],
  [0, 2, 1, 3, 5],
  [0, 1, 5],
];
const LEAST_STATE_WIDTH = 11;

function stateOf({ outcome, message }: Shown): Span {
  // The counts have columns of their own. What follows them says what is waited for.
  const detail = message.replace(/^\d+ of \d+ pods? updated and available[,;]? ?/, '');
  return outcome === 'progressing' ? detail || outcome : styled(OUTCOMES[outcome].style, outcome);
}

function cellsOf(verdict: Shown, name: string): Row {
  if (!verdict.pods) return [name, '', '', '', '', stateOf(verdict)];
  const { desired, available, updated, old } = verdict.pods;
  return [
    name,
    `${available}/${desired}`,
    `${updated}/${desired}`,
    String(old),
    String(verdict.revision ?? '-'),
    stateOf(verdict),
  ];
}

function shorten(name: string, most: number): string {
  return name.length <= most ? name : `…${name.slice(1 - most)}`;
}

function causesOf({ causes }: Shown): Line[] {
  return causes.flatMap((cause) => {
    const last = cause.logs?.at(-1);
    return [line(4, ...causeHeading(cause)), ...(last ? [line(4, styled('dim', '│ '), last)] : [])];
  });
}

/** The live table, in at most `height` lines. Its counts fit the width; the rest of a line may need cutting. */
export function progressTable(workloads: readonly Shown[], width: number, height: number): Line[] {
  const verdicts = worstVerdictsFirst(workloads);
  const name = namerFor(verdicts);
  const candidates = verdicts.slice(0, height);
  const nameWidth = Math.max(Math.floor(width * 0.4), 10);
  const cells = [HEADING, ...candidates.map((verdict) => cellsOf(verdict, shorten(name(verdict), nameWidth)))];
  const widths = columnWidths(cells);
  const needs = (columns: number[]) =>
    columns.slice(0, -1).reduce((sum, column) => sum + (widths[column] ?? 0) + GAP, MARK_WIDTH + LEAST_STATE_WIDTH);
  const columns = LAYOUTS.find((layout) => needs(layout) <= width) ?? [0, 1];
  const spansOf = (row: Row = []) =>
    tableRow(
      columns.map((column) => row[column] ?? ''),
      columns.map((column) => widths[column] ?? 0),
      GAP,
    ).spans;

  const lines = [line(MARK_WIDTH, styled('dim', spansOf(HEADING).join('')))];
  for (const [i, verdict] of candidates.entries()) {
    const room = height - lines.length - (i < verdicts.length - 1 ? 1 : 0);
    if (room < 1) return [...lines, line(MARK_WIDTH, styled('dim', `and ${tally(verdicts.slice(i))}`))].slice(-height);
    lines.push(...[line(0, mark(verdict.outcome), ...spansOf(cells[i + 1])), ...causesOf(verdict)].slice(0, room));
  }
  return lines;
}
