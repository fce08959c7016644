import { pause, restart, resume } from '../../api/restart.js';
import type { Invocation, Result } from '../command.js';
import type { CHANGE_FLAGS } from '../flags/verbs.js';
import { editLines } from '../render/changes.js';

const VERBS = { restart, pause, resume };

export async function run(verb: keyof typeof VERBS, invocation: Invocation<typeof CHANGE_FLAGS>): Promise<Result> {
  const { connection, operands: targets, flags, signal, onProgress } = invocation;
  const report = await VERBS[verb](connection, { ...flags, targets, signal, onProgress });
  return { report, show: () => editLines(report) };
}
