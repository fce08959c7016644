import { abort, promote } from '../../api/release/steer.js';
import type { Invocation, Result } from '../command.js';
import type { ABORT_FLAGS, PROMOTE_FLAGS } from '../flags/verbs.js';
import { editLines } from '../render/changes.js';
import { conclusion } from '../render/verdicts.js';

export async function runAbort({
  connection,
  operands: targets,
  flags,
  signal,
  onProgress,
}: Invocation<typeof ABORT_FLAGS>): Promise<Result> {
  const report = await abort(connection, { ...flags, targets, signal, onProgress });
  return { report, show: () => editLines(report, true, false) };
}

export async function runPromote({
  connection,
  operands: targets,
  flags,
  signal,
}: Invocation<typeof PROMOTE_FLAGS>): Promise<Result> {
  const report = await promote(connection, { ...flags, targets, signal });
  return { report, show: () => (report.outcome === 'complete' ? conclusion(report) : []) };
}
