import { history } from '../../api/history.js';
import { InvalidError } from '../../kube/errors.js';
import { latest } from '../../verdict/time.js';
import type { Invocation, Result } from '../command.js';
import type { HISTORY_FLAGS } from '../flags/verbs.js';
import { withOutput } from '../output/objects.js';
import { historyLines } from '../render/history.js';

export async function run(invocation: Invocation<typeof HISTORY_FLAGS>): Promise<Result> {
  const { connection, operands: targets, flags, signal, onProgress } = invocation;
  if (flags.diff && flags.output) throw new InvalidError('give either --diff or -o, not both');
  const toYaml = flags.revision ? (await import('../output/yaml.js')).toYaml : undefined;
  return withOutput(
    invocation,
    (sink) => history(connection, { ...flags, ...sink, targets, signal, onProgress }),
    (report) => historyLines(report, latest(report.serverTime), toYaml),
  );
}
