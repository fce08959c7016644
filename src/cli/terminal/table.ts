import { type Line, line, type Span, textOf } from './line.js';

export type Row = readonly Span[];

export function columnWidths(rows: readonly Row[]): number[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, textOf(cell).length);
  }
  return widths;
}

export function tableRow(row: Row, widths: readonly number[], gap = 3): Line {
  const padding = (cell: Span, i: number) => ' '.repeat(Math.max((widths[i] ?? 0) - textOf(cell).length, 0) + gap);
  return line(0, ...row.flatMap((cell, i) => (i < row.length - 1 ? [cell, padding(cell, i)] : [cell])));
}

export function table(rows: readonly Row[]): Line[] {
  const widths = columnWidths(rows);
  return rows.map((row) => tableRow(row, widths));
}
