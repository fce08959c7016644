import { text } from 'node:stream/consumers';
import { InvalidError } from '../../kube/errors.js';
import type { Invocation, Result } from '../command.js';
import { candidates, type Lookup } from '../completion/candidates.js';
import { scriptFor } from '../completion/scripts.js';

const printing = (message: string): Result => ({
  report: { outcome: 'complete', message, workloads: [], resources: [], warnings: [] },
  show: () => message,
});

export function run({ operands }: Invocation): Result {
  const script = scriptFor(operands.join(' '));
  if (!script) throw new InvalidError('completion takes one shell: bash, zsh or fish');
  return printing(script);
}

export async function answer({ program }: Invocation): Promise<Result> {
  const lookup: Lookup = async (...what) => (await import('../completion/names.js')).lookUpNames(...what);
  return printing(await candidates(program, await text(process.stdin), lookup));
}
