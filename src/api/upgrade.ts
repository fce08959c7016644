import { withChildSignal } from '../base/abort.js';
import { sameJson } from '../base/equality.js';
import type { ConnectionOptions } from '../kube/connection/options.js';
import { InvalidError } from '../kube/errors.js';
import { withinDeadline } from '../rollout/deadline.js';
import type { UpgradeState } from '../rollout/run.js';
import { drive, look } from '../upgrade/commands/follow.js';
import { isFinal, readUpgrade, type Upgrade, type UpgradeName } from '../upgrade/resource/upgrade.js';
import { rollbackObstacle } from '../upgrade/step/switched.js';
import type { Verdict } from '../verdict/types.js';
import { type Call, runVerb, type VerbResult } from './call.js';
import type { UpgradeOptions, UpgradeStartOptions } from './options.js';
import type { Report, UpgradeReport } from './reports.js';
import { checkDryRun } from './undo.js';
import { manifestsAfter } from '../upgrade/commands/committed-manifests.js';
import { failedGreen, nextCommands, outcomeOf, planOf, stateOf } from '../upgrade/commands/report.js';
import { limitsOf, specOf, upgradeName } from './upgrade-spec.js';
import {
  begin,
  check,
  checkResumable,
  findUpgrade,
  NO_CHOICES,
  type Steering,
  setWish,
  wishFor,
} from '../upgrade/commands/start.js';

type Own = Omit<UpgradeReport, keyof Report>;

const ACTIONS = ['start', 'status', 'switch', 'rollback', 'commit'];

/** One verb on one Upgrade. */
class Errand {
  #told: UpgradeState | undefined;
  #green: Verdict | undefined;
  /** Those that the Upgrade had before this call are no news. */
  #oldWarnings: readonly string[] = [];

  constructor(
    private readonly call: Call,
    private readonly name: UpgradeName,
    private readonly options: UpgradeOptions,
    private readonly interrupt: AbortSignal,
  ) {}

  async perform(): Promise<VerbResult<Own>> {
    const { call, options, name } = this;
    if (options.action === 'start') return this.#start(options);
    const upgrade = await findUpgrade(call.client, name);
    if (options.action !== 'status') return this.#steer(upgrade, options);
    return options.watch === false ? this.#conclude(upgrade) : this.#seeThrough(upgrade);
  }

  async #start(options: UpgradeStartOptions): Promise<VerbResult<Own>> {
    const { call, name } = this;
    const spec = await specOf(options);
    const isDryRun = checkDryRun(options.dryRun);
    const open = await readUpgrade(call.client, name);
    if (!isDryRun) {
      // One that was deleted in mid-switch has only waited for a host to end it.
      const ending = open?.metadata.deletionTimestamp ? await this.#seeThrough(open) : undefined;
      if (ending?.outcome === 'progressing') return ending;
      return this.#seeThrough(await begin(call, name, spec, this.interrupt));
    }
    if (open && !isFinal(open.status?.phase)) {
      checkResumable(open, spec);
      return {
        outcome: 'complete',
        message: `upgrade ${name.name} is open, and would be resumed`,
        upgrade: stateOf(open),
        plan: [],
      };
    }
    return {
      outcome: 'complete',
      message: `statefulset/${name.name} passed the preflight; nothing was changed`,
      plan: planOf(await check(call, name, spec), spec),
    };
  }

  async #steer(found: Upgrade, options: Steering): Promise<VerbResult<Own>> {
    const { call, name } = this;
    let upgrade = found;
    if (options.action === 'commit' && upgrade.status?.phase === 'Switching') {
      // A refusal would leave the writes stopped, if the switch was cut short.
      const switched = await this.#seeThrough(upgrade);
      if (switched.upgrade?.phase !== 'Switched') return switched;
      upgrade = await findUpgrade(call.client, name);
    }
    try {
      const wish = await wishFor(call, upgrade, options);
      this.interrupt.throwIfAborted();
      return await this.#seeThrough(
        wish ? await setWish(call.client, upgrade, { ...wish, limits: limitsOf(options) }) : upgrade,
      );
    } catch (error) {
      if (!(error instanceof InvalidError)) throw error;
      return { ...(await this.#conclude(upgrade)), outcome: 'invalid', message: error.message };
    }
  }

  async #seeThrough(upgrade: Upgrade): Promise<VerbResult<Own>> {
    const { call } = this;
    this.#oldWarnings = upgrade.status?.warnings ?? [];
    const audience = {
      onStatus: (latest: Upgrade) => this.#tell(latest),
      onGreen: (verdict: Verdict) => this.#tellOfGreen(verdict),
    };
    await withinDeadline({ ...call, client: call.client.with({ signal: this.interrupt }) }, ({ signal }) =>
      drive(call, upgrade, signal, audience),
    );
    const last = await readUpgrade(call.client, this.name);
    if (last && last.metadata.uid === upgrade.metadata.uid) return this.#conclude(last);
    const wasDoomed = Boolean(upgrade.metadata.deletionTimestamp) && this.options.action !== 'start';
    return { outcome: wasDoomed ? 'complete' : 'superseded', message: `upgrade ${this.name.name} was deleted` };
  }

  #tell(upgrade: Upgrade): void {
    const state = stateOf(upgrade);
    for (const message of upgrade.status?.warnings ?? [])
      if (!this.#oldWarnings.includes(message)) this.call.emit({ type: 'warning', message });
    if (!sameJson(state, this.#told)) this.call.emit({ type: 'upgrade', upgrade: state });
    this.#told = state;
  }

  #tellOfGreen(verdict: Verdict): void {
    if (this.#green?.outcome === 'failed' || sameJson(verdict, this.#green)) return;
    this.#green = verdict;
    if (verdict.causes.length > 0) this.call.emit({ type: 'workload', workload: verdict });
  }

  async #conclude(upgrade: Upgrade): Promise<VerbResult<Own>> {
    const { call } = this;
    const { status } = upgrade;
    // The stored word on a rollback may be old, so the engines are asked.
    const seen = status?.phase === 'Switched' ? await look(call.client, upgrade) : undefined;
    const obstacle = seen && rollbackObstacle(seen);
    for (const { name } of seen?.services.filter(({ leadsTo }) => !leadsTo.green) ?? [])
      call.emit({
        type: 'warning',
        message: `service/${name} no longer leads to statefulset/${status?.serving} alone`,
      });
    const state = {
      ...stateOf(upgrade),
      ...(seen && { rollbackAvailable: !obstacle, rollbackObstacle: obstacle ?? null }),
    };
    const unwell = seen?.green.health === 'failed' && seen.greenVerdict ? [seen.greenVerdict] : [];
    const workloads = [...failedGreen(upgrade, this.#green), ...unwell];
    const isRenamed = status?.phase === 'Committed' && status.serving !== this.name.name;
    const isGreenDown = seen !== undefined && !seen.green.view?.acceptsWrites;
    const ending = outcomeOf(this.options.action, upgrade, workloads[0], isGreenDown);
    // Left standing, a refused wish would be met whenever the obstacle went away.
    if (ending.outcome === 'invalid' && state.phase !== 'Refused')
      await setWish(call.client, upgrade, { ...NO_CHOICES, state: 'Switched' });
    return {
      ...ending,
      workloads,
      upgrade: state,
      next: nextCommands(state, status?.record.managedBy),
      ...(isRenamed && this.options.action === 'commit' && { manifests: await manifestsAfter(call.client, upgrade) }),
    };
  }
}

/** An abort waits for a switch under way to end, and leaves the Upgrade to be resumed. */
export async function upgrade(connection: ConnectionOptions, options: UpgradeOptions): Promise<UpgradeReport> {
  if (!ACTIONS.includes(options?.action)) throw new TypeError(`action must be one of ${ACTIONS.join(', ')}`);
  const { signal = new AbortController().signal } = options;
  return withChildSignal(signal, (interrupt) =>
    runVerb<Own>(
      connection,
      { ...options, signal: undefined },
      () => ({ upgrade: null, next: [] }),
      (call) => {
        const name = { namespace: call.client.namespace, name: upgradeName(options.name) };
        call.targets.push({ kind: 'StatefulSet', metadata: name });
        return new Errand(call, name, options, interrupt.signal).perform();
      },
    ),
  );
}
