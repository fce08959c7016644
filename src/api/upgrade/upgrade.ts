import { withChildSignal } from '../../base/abort.js';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import type { UpgradeResult } from '../../upgrade/commands/report.js';
import { dryRunUpgrade, startUpgrade } from '../../upgrade/commands/start.js';
import { upgradeStatus } from '../../upgrade/commands/status.js';
import { updateUpgrade } from '../../upgrade/commands/update.js';
import { filesSecretName } from '../../upgrade/green/files.js';
import type { UpgradeName } from '../../upgrade/resource/upgrade.js';
import type { Command } from '../../upgrade/step/commands.js';
import { type Call, runVerb } from '../call.js';
import { withHelmDefaults } from '../chart-options.js';
import type { UpgradeOptions } from '../options.js';
import type { Report, UpgradeReport } from '../reports.js';
import { checkDryRun } from '../undo.js';
import { hasSource, limitsOf, pauseOf, specOf, upgradeName } from './spec.js';

type Own = Omit<UpgradeReport, keyof Report>;

const ACTIONS = ['start', 'status', 'switch', 'rollback', 'commit'];

async function runCommand(
  call: Call,
  name: UpgradeName,
  options: UpgradeOptions,
  interrupt: AbortSignal,
): Promise<UpgradeResult> {
  const update = (command: Command) =>
    updateUpgrade(call, name, { ...command, limits: limitsOf(options), maxPause: pauseOf(options) }, interrupt);
  switch (options.action) {
    case 'start': {
      const spec = await specOf(options);
      const source = hasSource(options)
        ? await (await import('./source.js')).sourceOf(call.client.with({ signal: interrupt }), name, options)
        : undefined;
      const files = source && { files: { secretName: filesSecretName(name.name, source.files) } };
      const request = { name, spec: { ...spec, ...files }, source };
      return checkDryRun(options.dryRun) ? dryRunUpgrade(call, request) : startUpgrade(call, request, interrupt);
    }
    case 'status':
      return upgradeStatus(call, name, options.watch !== false, interrupt);
    case 'switch':
      return update({ action: 'switch' });
    case 'rollback':
      return update({
        action: 'rollback',
        force: options.force ?? false,
        deleteVolumes: options.deleteVolumes ?? false,
      });
    case 'commit':
      return update({
        action: 'commit',
        keepName: options.keepName ?? false,
        deleteVolumes: options.deleteVolumes ?? false,
      });
  }
}

/** An abort waits for a switch under way to end, and leaves the Upgrade to be resumed. */
export async function upgrade(connection: ConnectionOptions, options: UpgradeOptions): Promise<UpgradeReport> {
  if (!ACTIONS.includes(options?.action)) throw new TypeError(`action must be one of ${ACTIONS.join(', ')}`);
  const { signal = new AbortController().signal } = options;
  return withChildSignal(signal, (interrupt) =>
    runVerb<Own>(
      options.action === 'start' ? withHelmDefaults(connection, options) : connection,
      { ...options, signal: undefined },
      () => ({ upgrade: null, next: [] }),
      (call) => {
        const name = { namespace: call.client.namespace, name: upgradeName(options.name) };
        call.targets.push({ kind: 'StatefulSet', metadata: name });
        return runCommand(call, name, options, interrupt.signal);
      },
    ),
  );
}
