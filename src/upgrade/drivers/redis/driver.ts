import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import type { Driver, DriverContext, DriverFindings, DriverState, Pair, Side, Sides } from '../driver.js';
import { carryConfiguration } from './configuration/copy.js';
import { engineContainer } from './connection/container.js';
import { infoOf, Servers } from './connection/server.js';
import { originOf } from './notes.js';
import { observe } from './observe.js';
import { compare } from './preflight/compare.js';
import { inspect } from './preflight/inspect.js';
import { CopyAttempts } from './replication/full-sync-attempts.js';
import { LINK_USER, restoreSettings } from './replication/overrides.js';
import { gatherMembers, releaseMembers } from './replication/replicas.js';
import { follow, protectRetired } from './replication/sync.js';
import { evict } from './switchover/evict.js';
import { fence, open, promote, seal } from './switchover/fence.js';
import { rehearse } from './switchover/rehearse.js';

/** For how long after a fence writes are taken to stand still, in milliseconds. */
const HURRY = 1000;

/** Redis and Valkey, by their own replication. */
export class RedisDriver implements Driver {
  readonly #servers: Servers;
  readonly #attempts = new Map<string, CopyAttempts>();
  #hurriesUntil = 0;
  /** It may seal the retired side, so it must be over before a side is opened. */
  #protecting: Promise<unknown> | undefined;

  constructor(private readonly surroundings: DriverContext) {
    this.#servers = new Servers(surroundings);
  }

  containerOf(pod: PodSpec): string | undefined {
    return engineContainer(pod)?.name;
  }

  inspect(blue: Side, plannedGreen: StatefulSet) {
    return inspect(this.surroundings, blue, plannedGreen);
  }

  async observe(sides: Sides, memo: DriverState) {
    const pace = this.surroundings.clock.monotonic() < this.#hurriesUntil ? 'hurried' : 'usual';
    if (pace === 'usual') await this.#protecting;
    return observe(this.#servers, sides, memo, pace, (runId) => this.#attemptsOf(runId));
  }

  compare(pair: Pair) {
    return compare(this.#servers, pair, this.surroundings.auth?.user);
  }

  async replicate(pair: Pair): Promise<DriverFindings | undefined> {
    const { from, to } = this.#leaders(pair);
    // The limits and logins must be in place before the data is. Blue gets green's only if it is to serve again.
    const carried = pair.hasSwitched ? undefined : await carryConfiguration(this.#servers, pair);
    // What has been carried is recorded first, since an error below would lose it.
    const isNews = Object.entries(carried?.notes ?? {}).some(([name, note]) => pair.notes[name] !== note);
    if (isNews || carried?.errors.length) return carried;
    const attempts = this.#attemptsOf((await infoOf(to, 'server')).text('run_id'));
    await follow(this.surroundings, from, to, pair, attempts);
    await gatherMembers(this.#servers, pair.to, pair, this.#servers.members(pair.from, pair)[0]);
    return carried;
  }

  rehearse(pair: Pair, isForced: boolean) {
    return rehearse(this.#servers, pair, isForced);
  }

  async copyConfiguration(pair: Pair): Promise<DriverFindings> {
    const { errors, warnings, notes } = await carryConfiguration(this.#servers, pair);
    return { errors: [], warnings: [...warnings, ...errors], notes };
  }

  async fence(pair: Pair): Promise<void> {
    const { from, to } = this.#leaders(pair);
    this.#hurriesUntil = this.surroundings.clock.monotonic() + HURRY;
    await fence(from, to);
  }

  async seal(side: Side, memo: DriverState): Promise<void> {
    await seal(this.#servers.leader(side, memo));
  }

  async open(side: Side, memo: DriverState): Promise<void> {
    await this.#protecting;
    await open(this.#servers.leader(side, memo));
  }

  async promote(pair: Pair): Promise<void> {
    await this.#protecting;
    const { from, to } = this.#leaders(pair);
    await promote(from, to, pair.to.address, pair.port);
    // The eviction must not wait for this. If it fails, the next look shows that, and `replicate` makes up for it.
    this.#protecting = protectRetired(to, from).catch(() => {});
  }

  async evict(side: Side, memo: DriverState): Promise<number> {
    const servers = [this.#servers.leader(side, memo), ...this.#servers.members(side, memo)];
    const counts = await Promise.all(servers.map(evict));
    return counts.reduce((sum, count) => sum + count);
  }

  async cleanUp(staying: Side, _leaving: Side | undefined, memo: DriverState): Promise<void> {
    const { connection } = this.#servers.leader(staying, memo);
    await releaseMembers(this.#servers, staying, memo);
    await connection.send('ACL', 'DELUSER', LINK_USER);
    await restoreSettings(connection, originOf(staying, memo)?.settings ?? {});
  }

  close(): void {
    this.#servers.close();
  }

  #attemptsOf(runId: string): CopyAttempts {
    const attempts = this.#attempts.get(runId) ?? new CopyAttempts(this.surroundings.clock);
    this.#attempts.set(runId, attempts);
    return attempts;
  }

  #leaders(pair: Pair) {
    return { from: this.#servers.leader(pair.from, pair), to: this.#servers.leader(pair.to, pair) };
  }
}
