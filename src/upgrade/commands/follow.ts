import { withChildSignal } from '../../base/abort.js';
import { sameJson } from '../../base/equality.js';
import { hasCode } from '../../kube/errors.js';
import { LeaseLock, LeaseLostError } from '../../kube/lease.js';
import { awaitObject } from '../../kube/watch/await-object.js';
import { withinDeadline } from '../../rollout/deadline.js';
import type { Run, UpgradeState } from '../../rollout/run.js';
import { warning } from '../../rollout/run.js';
import type { Verdict } from '../../verdict/types.js';
import { Reconciler } from '../reconciler/reconciler.js';
import {
  isFinal,
  isIdle,
  isSwitching,
  leaseOf,
  readUpgrade,
  UPGRADES,
  type Upgrade,
  type UpgradeName,
} from '../resource/upgrade.js';
import { dialThrough } from './inspect.js';
import { stateOf } from './state.js';

/** Turns the changes of an Upgrade into progress events, each once. */
class ProgressReporter {
  /** The latest, or the first that has failed. */
  green: Verdict | undefined;
  #reported: UpgradeState | undefined;

  constructor(
    private readonly run: Run,
    private readonly earlierWarnings: readonly string[],
  ) {}

  onStatus(upgrade: Upgrade): void {
    const state = stateOf(upgrade);
    for (const message of upgrade.status?.warnings ?? [])
      if (!this.earlierWarnings.includes(message)) this.run.emit(warning(message));
    if (!sameJson(state, this.#reported)) this.run.emit({ type: 'upgrade', upgrade: state });
    this.#reported = state;
  }

  onGreen(verdict: Verdict): void {
    if (this.green?.outcome === 'failed' || sameJson(verdict, this.green)) return;
    this.green = verdict;
    // A driver stops a server cleanly to have it take a setting, and has said so.
    if (verdict.causes.some(({ code, exitCode = 0, fatal }) => fatal || code !== 'CrashLoop' || exitCode !== 0))
      this.run.emit({ type: 'workload', workload: verdict });
  }
}

/** Watches while someone else runs the reconciler. True where the Lease became ours before the Upgrade became idle. */
function watchUntilLeaseIsOurs(
  run: Run,
  name: UpgradeName,
  lease: LeaseLock,
  signal: AbortSignal,
  reporter: ProgressReporter,
): Promise<boolean> {
  return withChildSignal(signal, (race) => {
    const client = run.client.with({ signal: race.signal });
    const watch = () =>
      awaitObject<Upgrade>(client, { ...name, resource: UPGRADES }, (upgrade) => {
        if (upgrade) reporter.onStatus(upgrade);
        return !upgrade || isIdle(upgrade) ? 0 : Number.POSITIVE_INFINITY;
      }).then(() => false);
    return new Promise<boolean>((resolve, reject) => {
      let watching: Promise<void> | undefined;
      const follow = (holder?: string) => {
        if (!watching && holder) run.emit({ type: 'note', message: `following ${holder}` });
        watching ??= watch().then(resolve, reject);
      };
      // A user who may only read can still follow.
      lease.acquire(client, follow).then(
        () => resolve(true),
        (error: unknown) => (hasCode(error, 403) ? follow() : reject(error)),
      );
    }).finally(() => race.abort());
  });
}

async function reconcileHere(
  run: Run,
  name: UpgradeName,
  lease: LeaseLock,
  signal: AbortSignal,
  reporter: ProgressReporter,
): Promise<void> {
  const reconciler = new Reconciler(
    {
      client: run.client,
      lease,
      dial: dialThrough(run.client),
      isOperator: false,
      onStatus: (upgrade) => reporter.onStatus(upgrade),
      onWarning: (message) => run.emit({ type: 'warning', message }),
    },
    name,
  );
  try {
    for (;;) {
      const { upgrade, isIdle, requeueAfter } = await reconciler.reconcile(signal);
      if (reconciler.observer.greenVerdict) reporter.onGreen(reconciler.observer.greenVerdict);
      if (isIdle) return;
      await run.client.clock.sleep(requeueAfter, isSwitching(upgrade) ? run.client.signal : signal);
    }
  } finally {
    reconciler.close();
  }
}

/** Runs the reconciler, or follows whoever does and takes over if they go. */
async function runUntilIdle(
  run: Run,
  upgrade: Upgrade,
  signal: AbortSignal,
  reporter: ProgressReporter,
): Promise<void> {
  const { namespace, name, finalizers = [] } = upgrade.metadata;
  if (isFinal(upgrade.status?.phase) && isIdle(upgrade) && finalizers.length === 0) return;
  for (;;) {
    const lease = new LeaseLock(run.client, leaseOf({ namespace, name }), 'the rollwright command');
    try {
      if (await watchUntilLeaseIsOurs(run, { namespace, name }, lease, signal, reporter))
        await reconcileHere(run, { namespace, name }, lease, signal, reporter);
      return;
    } catch (error) {
      if (!(error instanceof LeaseLostError)) throw error;
    } finally {
      await lease.release();
    }
  }
}

export interface Followed {
  /** None where it was deleted. */
  upgrade: Upgrade | undefined;
  /** The verdict on green, with its logs, where this process ran the reconciler. */
  green?: Verdict | undefined;
}

/** Follows an Upgrade until it is idle or the run's time is up. An interrupt waits for a switch under way to end. */
export async function followUpgrade(run: Run, upgrade: Upgrade, interrupt: AbortSignal): Promise<Followed> {
  const { namespace, name, uid } = upgrade.metadata;
  const reporter = new ProgressReporter(run, upgrade.status?.warnings ?? []);
  await withinDeadline({ ...run, client: run.client.with({ signal: interrupt }) }, ({ signal }) =>
    runUntilIdle(run, upgrade, signal, reporter),
  );
  const last = await readUpgrade(run.client, { namespace, name });
  return { upgrade: last?.metadata.uid === uid ? last : undefined, green: reporter.green };
}
