import type { PodRow } from '../../rollout/run.js';
import { type Line, type Span, styled } from '../terminal/line.js';
import { columnWidths, type Row, tableRow } from '../terminal/table.js';
import { age } from './age.js';

const HEADING = ['NAMESPACE', 'NAME', 'READY', 'STATUS', 'RESTARTS', 'AGE', 'REVISION'];

/** A stream cannot widen the rows that it has printed, so it leaves room for what usually comes. */
const ROOM = ['', '', '', 'ContainerCreating', '', '9m59s', ''];

const TROUBLE = /Err|BackOff|Invalid|OOM|Evicted|Failed|Unknown|Cannot|Exceeded|ExitCode|Signal/;

function statusOf({ status }: PodRow): Span {
  return TROUBLE.test(status) ? styled('red', status) : status;
}

/** Lays out pods in one batch or in several. The heading comes before the first. */
export class PodTable {
  #widest: Row | undefined;

  constructor(private readonly shape: { namespaces: boolean; streams: boolean }) {}

  lines(pods: readonly PodRow[], now: number): Line[] {
    const cut = (row: Row) => row.slice(this.shape.namespaces ? 0 : 1);
    const rows = pods.map((pod) =>
      cut([
        pod.namespace,
        pod.name,
        `${pod.ready}/${pod.containers}`,
        statusOf(pod),
        String(pod.restarts),
        age(pod.created, now),
        String(pod.revision ?? '-'),
      ]),
    );
    if (!this.#widest) rows.unshift(cut(HEADING));
    const widths = columnWidths([...rows, this.#widest ?? (this.shape.streams ? cut(ROOM) : [])]);
    this.#widest = widths.map((width) => ' '.repeat(width));
    return rows.map((row) => tableRow(row, widths));
  }
}
