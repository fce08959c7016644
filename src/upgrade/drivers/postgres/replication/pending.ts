// Statements that are due later, kept in the database itself. Each is stored with the change that calls for it, and
// removed with its own, so that a kill at any moment leaves none out and runs none twice.

import type { Session } from '../connection/session.js';
import { literal } from '../connection/session.js';

type Due = 'after the copy' | 'at the end';

export interface TemporaryChange {
  change: string;
  undo: string;
}

/** In milliseconds. While we wait for a table's lock, so do all who come after us. */
const LOCK_TIMEOUT = 200;

/** The last one that is stored runs first. */
export function storing(due: Due, statement: string): string {
  return `insert into rollwright.pending select coalesce(min(place), 0) - 1, '${due}', ${literal(statement)} from rollwright.pending`;
}

/** An upgrade that 0.1.0 began has no place for them, and needs none. */
export async function keepsPending(session: Session): Promise<boolean> {
  return (await session.rows("select where to_regclass('rollwright.pending') is not null")).length > 0;
}

export async function changeUntil(session: Session, due: Due, changes: readonly TemporaryChange[]): Promise<void> {
  if (changes.length === 0 || !(await keepsPending(session))) return;
  for (const { change, undo } of changes)
    await session.rows(`set local lock_timeout = ${LOCK_TIMEOUT}; ${change}; ${storing(due, undo)}`);
}

export async function pendingIn(session: Session, due: Due): Promise<{ place: number; statement: string }[]> {
  if (!(await keepsPending(session))) return [];
  return session.rows(`select place, statement from rollwright.pending where due = '${due}' order by place`);
}

/** Before the switch no client waits for green's tables. */
export async function runPending(session: Session, due: Due): Promise<void> {
  const pending = await pendingIn(session, due);
  for (const { place, statement } of pending) {
    await session.withoutTimeout(
      `set local lock_timeout = ${due === 'at the end' ? LOCK_TIMEOUT : 0}; ${statement}; delete from rollwright.pending where place = ${place}`,
    );
  }
}
