import { undo } from '../../api/undo.js';
import type { Invocation, Result } from '../command.js';
import type { UNDO_FLAGS } from '../flags/verbs.js';
import { editLines } from '../render/changes.js';

export async function run(invocation: Invocation<typeof UNDO_FLAGS>): Promise<Result> {
  const { connection, operands: targets, flags, signal, onProgress } = invocation;
  const report = await undo(connection, { ...flags, targets, signal, onProgress });
  return { report, show: () => editLines(report) };
}
