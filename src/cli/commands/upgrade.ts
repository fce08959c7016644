import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { UpgradeOptions, UpgradeStartOptions } from '../../api/options.js';
import { upgrade } from '../../api/upgrade/upgrade.js';
import { InvalidError, messageOf } from '../../kube/errors.js';
import { decodeText } from '../../manifests/parse.js';
import type { Invocation, Result } from '../command.js';
import type { START_FLAGS } from '../flags/upgrade.js';
import { upgradeLines } from '../render/upgrade.js';

function nameIn({ operands }: Invocation): string {
  const [first = '', second, third] = operands;
  if (third !== undefined || (second !== undefined && !/^(sts|statefulsets?|upgrades?)$/i.test(first))) {
    throw new InvalidError(`upgrade takes one StatefulSet, not "${operands.join(' ')}"`);
  }
  return second ?? first;
}

/** A patch has a colon and then a space or a quote, which no usual file name has. */
async function patchText(given: string | undefined): Promise<string | undefined> {
  if (given === undefined || /^\s*[{[]|:\s/.test(given)) return given;
  const bytes = await (given === '-' ? buffer(process.stdin) : readFile(given)).catch((error: unknown) => {
    throw new InvalidError(`--patch ${given} cannot be read: ${messageOf(error)}`);
  });
  return decodeText(bytes, given);
}

async function perform(invocation: Invocation, options: Omit<UpgradeOptions, 'name'>): Promise<Result> {
  const { connection, signal, onProgress } = invocation;
  invocation.outlastSignal('interrupted; a switch under way is finished first', () => ({
    outcome: 'unknown',
    message: 'interrupted again, so writes may stand still until "upgrade status" is run',
    workloads: [],
    resources: [],
    warnings: [],
  }));
  const report = await upgrade(connection, {
    ...options,
    name: nameIn(invocation),
    signal,
    onProgress,
  } as UpgradeOptions);
  const { manifests } = report;
  if (!manifests) return { report, show: () => upgradeLines(report) };
  const { toYaml } = await import('../output/yaml.js');
  return {
    report,
    show: () => manifests.map(toYaml).join('---\n'),
    aside: () => (invocation.json ? [] : upgradeLines(report)),
  };
}

export async function start(invocation: Invocation<typeof START_FLAGS>): Promise<Result> {
  const { flags } = invocation;
  return perform(invocation, { ...flags, action: 'start', patch: await patchText(flags.patch) } as UpgradeStartOptions);
}

export function runUpgradeCommand(
  action: Exclude<UpgradeOptions['action'], 'start'>,
  invocation: Invocation,
): Promise<Result> {
  return perform(invocation, { ...invocation.flags, action });
}
