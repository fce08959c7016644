import { withChildSignal } from '../base/abort.js';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { pause } from '../kube/http/retry.js';
import { LeaseLock, LeaseLostError } from '../kube/lease.js';
import { awaitObject } from '../kube/watch/await-object.js';
import type { Run } from '../rollout/run.js';
import type { Verdict } from '../verdict/types.js';
import type { Driver } from './drivers/driver.js';
import { openDriver } from './drivers/registry.js';
import { Watcher } from './observe.js';
import { dialThrough } from './port-forward-dial.js';
import { Reconciler } from './reconciler.js';
import { isFinal, leaseOf, UPGRADES, type Upgrade, type UpgradeName } from './resource.js';
import type { UpgradeSpec } from './schema.js';
import { isAtRest } from './status.js';
import type { Seen } from './step/types.js';
import { World } from './world.js';

export interface Audience {
  onStatus(upgrade: Upgrade): void;
  onGreen(verdict: Verdict): void;
}

/** Runs some work with a driver that only looks, and so needs no Lease. */
export async function looking<T>(
  client: Client,
  namespace: string,
  spec: UpgradeSpec,
  work: (driver: Driver) => Promise<T>,
): Promise<T> {
  const driver = await openDriver(spec.driver, {
    client,
    clock: client.clock,
    namespace,
    auth: spec.auth,
    dial: dialThrough(client),
    holder: undefined,
    confirm: async () => {},
  });
  return work(driver).finally(() => driver.close());
}

/** How both sides stand this moment, whoever hosts the reconciler. */
export async function look(client: Client, upgrade: Upgrade): Promise<Seen & { greenVerdict: Verdict | undefined }> {
  const world = await World.read(client, upgrade);
  const watcher = new Watcher(client);
  const seen = await looking(client, world.namespace, upgrade.spec, (driver) => watcher.observe(world, driver));
  return { ...seen, greenVerdict: watcher.greenVerdict };
}

/** Watches while someone else hosts the reconciler. True where the Lease became ours before the Upgrade came to rest. */
function takeTurn(
  run: Run,
  name: UpgradeName,
  tenure: LeaseLock,
  signal: AbortSignal,
  audience: Audience,
): Promise<boolean> {
  return withChildSignal(signal, (race) => {
    const client = run.client.with({ signal: race.signal });
    const watch = () =>
      awaitObject<Upgrade>(client, { ...name, resource: UPGRADES }, (upgrade) => {
        if (upgrade) audience.onStatus(upgrade);
        return !upgrade || isAtRest(upgrade) ? 0 : Number.POSITIVE_INFINITY;
      }).then(() => false);
    return new Promise<boolean>((resolve, reject) => {
      let watching: Promise<void> | undefined;
      const follow = (holder?: string) => {
        if (!watching && holder) run.emit({ type: 'note', message: `following ${holder}` });
        watching ??= watch().then(resolve, reject);
      };
      // A user who may only read can still follow.
      tenure.acquire(client, follow).then(
        () => resolve(true),
        (error: unknown) => (hasCode(error, 403) ? follow() : reject(error)),
      );
    }).finally(() => race.abort());
  });
}

async function host(
  run: Run,
  name: UpgradeName,
  tenure: LeaseLock,
  signal: AbortSignal,
  audience: Audience,
): Promise<void> {
  const reconciler = new Reconciler(
    {
      client: run.client,
      tenure,
      dial: dialThrough(run.client),
      isStanding: false,
      onStatus: audience.onStatus,
      onWarning: (message) => run.emit({ type: 'warning', message }),
    },
    name,
  );
  try {
    for (;;) {
      const { upgrade, isAtRest, milliseconds } = await reconciler.advance(signal);
      if (reconciler.watcher.greenVerdict) audience.onGreen(reconciler.watcher.greenVerdict);
      if (isAtRest) return;
      const isSwitching = upgrade?.status?.record.handover !== undefined;
      await pause(milliseconds, isSwitching ? run.client.signal : signal);
    }
  } finally {
    reconciler.close();
  }
}

/** Brings an Upgrade to rest: by hosting the reconciler, or by following whoever does and taking over if they go. */
export async function drive(run: Run, upgrade: Upgrade, signal: AbortSignal, audience: Audience): Promise<void> {
  const { namespace, name, finalizers = [] } = upgrade.metadata;
  if (isFinal(upgrade.status?.phase) && isAtRest(upgrade) && finalizers.length === 0) return;
  for (;;) {
    const tenure = new LeaseLock(run.client, leaseOf({ namespace, name }), 'the rollwright command');
    try {
      if (await takeTurn(run, { namespace, name }, tenure, signal, audience))
        await host(run, { namespace, name }, tenure, signal, audience);
      return;
    } catch (error) {
      if (!(error instanceof LeaseLostError)) throw error;
    } finally {
      await tenure.release();
    }
  }
}
