import { operator } from '../../api/upgrade/operator.js';
import type { Invocation, Result } from '../command.js';
import type { OPERATOR_FLAGS } from '../flags/operator.js';
import { escapeQuoted } from '../terminal/escape.js';

export async function run({ connection, flags, signal }: Invocation<typeof OPERATOR_FLAGS>): Promise<Result> {
  const logs = { write: (line: string) => void process.stderr.write(escapeQuoted(line)) };
  return { report: await operator(connection, { ...flags, logs, signal }) };
}
