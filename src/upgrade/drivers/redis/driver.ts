import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import type { Driver, DriverContext, DriverFindings, DriverState, Pair, Side, Sides } from '../driver.js';
import { findings } from '../driver.js';
import { copyConfiguration } from './configuration/copy.js';
import { engineContainer } from './connection/container.js';
import { infoOf, Servers } from './connection/server.js';
import { initialStateOf } from './notes.js';
import { observe } from './observe.js';
import { compare } from './preflight/compare.js';
import { inspect, replicationOf } from './preflight/inspect.js';
import { FullSyncAttempts } from './replication/full-sync-attempts.js';
import { REPLICATION_USER, restoreSettings } from './replication/overrides.js';
import { attachReplicas, restoreReplicas, upstreamNotes } from './replication/replicas.js';
import { protectOldPrimary, replicateFrom } from './replication/sync.js';
import { evict } from './switchover/evict.js';
import { fence, open, promote, seal } from './switchover/fence.js';
import { rehearse } from './switchover/rehearse.js';

/** For how long after a fence writes are taken to stand still, in milliseconds. */
const SWITCHOVER_WINDOW = 1000;

/** Redis and Valkey, by their own replication. */
export class RedisDriver implements Driver {
  readonly #servers: Servers;
  readonly #attempts = new Map<string, FullSyncAttempts>();
  #switchoverUntil = 0;
  /** It may seal the old primary, so it must be over before a side is opened. */
  #protecting: Promise<unknown> | undefined;

  constructor(private readonly context: DriverContext) {
    this.#servers = new Servers(context);
  }

  containerOf(pod: PodSpec): string | undefined {
    return engineContainer(pod)?.name;
  }

  inspect(blue: Side, plannedGreen: StatefulSet) {
    return inspect(this.context, blue, plannedGreen);
  }

  async replicaAddresses({ pods }: Side): Promise<string[]> {
    const answers = await Promise.all(pods.map((pod) => replicationOf(this.context, pod)));
    return answers.flatMap((info) => info?.replicaAddresses ?? []);
  }

  async isReplica(pod: Pod): Promise<boolean> {
    return (await replicationOf(this.context, pod))?.isPrimary === false;
  }

  async observe(sides: Sides, state: DriverState) {
    const mode = this.context.clock.monotonic() < this.#switchoverUntil ? 'switchover' : 'normal';
    if (mode === 'normal') await this.#protecting;
    return observe(this.#servers, sides, state, mode, (runId) => this.#attemptsOf(runId));
  }

  compare(pair: Pair) {
    return compare(this.#servers, pair, this.context.auth?.user);
  }

  async replicate(pair: Pair): Promise<DriverFindings | undefined> {
    const { from, to } = this.#primaries(pair);
    // The limits and logins must be in place before the data is. Blue gets green's only if it is to serve again.
    const copied = pair.hasSwitched
      ? undefined
      : findings(await copyConfiguration(this.#servers, pair), {
          notes: await upstreamNotes(this.#servers, pair.to, pair),
        });
    // What has been copied is recorded first, since an error below would lose it.
    const hasNewNotes = Object.entries(copied?.notes ?? {}).some(([name, note]) => pair.notes[name] !== note);
    if (hasNewNotes || copied?.errors.length) return copied;
    const attempts = this.#attemptsOf((await infoOf(to, 'server')).text('run_id'));
    await replicateFrom(this.context, from, to, pair, attempts);
    await attachReplicas(this.#servers, pair.to, pair, this.#servers.replicas(pair.from, pair)[0]);
    return copied;
  }

  rehearse(pair: Pair, isForced: boolean) {
    return rehearse(this.#servers, pair, isForced);
  }

  async copyConfiguration(pair: Pair): Promise<DriverFindings> {
    const { errors, warnings, notes } = await copyConfiguration(this.#servers, pair);
    return { errors: [], warnings: [...warnings, ...errors], notes };
  }

  async fence(pair: Pair): Promise<void> {
    const { from, to } = this.#primaries(pair);
    await fence(from, to, pair.maxPause).finally(() => {
      this.#switchoverUntil = this.context.clock.monotonic() + SWITCHOVER_WINDOW;
    });
  }

  async seal(side: Side, state: DriverState): Promise<void> {
    await seal(this.#servers.primary(side, state));
  }

  async open(side: Side, state: DriverState): Promise<void> {
    await this.#protecting;
    await open(this.#servers.primary(side, state));
  }

  async promote(pair: Pair): Promise<void> {
    await this.#protecting;
    const { from, to } = this.#primaries(pair);
    await promote(from, to, pair.to.address, pair.port);
    // The eviction must not wait for this. If it fails, the next observation shows that, and `replicate` makes up for it.
    this.#protecting = protectOldPrimary(to, from).catch(() => {});
  }

  async evict(side: Side, state: DriverState): Promise<number> {
    const servers = [this.#servers.primary(side, state), ...this.#servers.replicas(side, state)];
    const counts = await Promise.all(servers.map(evict));
    return counts.reduce((sum, count) => sum + count);
  }

  async cleanUp(staying: Side, _leaving: Side | undefined, state: DriverState): Promise<void> {
    const { connection } = this.#servers.primary(staying, state);
    await restoreReplicas(this.#servers, staying, state);
    await connection.send('ACL', 'DELUSER', REPLICATION_USER);
    await restoreSettings(connection, initialStateOf(staying, state)?.settings ?? {});
  }

  close(): void {
    this.#servers.close();
  }

  #attemptsOf(runId: string): FullSyncAttempts {
    const attempts = this.#attempts.get(runId) ?? new FullSyncAttempts(this.context.clock);
    this.#attempts.set(runId, attempts);
    return attempts;
  }

  #primaries(pair: Pair) {
    return { from: this.#servers.primary(pair.from, pair), to: this.#servers.primary(pair.to, pair) };
  }
}
