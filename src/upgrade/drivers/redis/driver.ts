import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import type { Driver, Memo, Pair, Side, Sides, Surroundings } from '../driver.js';
import { compare } from './compare.js';
import { engineContainer } from './connection/entrance.js';
import { Servers } from './connection/servers.js';
import { evict } from './evict.js';
import { fence, open, promote, seal } from './handover.js';
import { inspect } from './inspect.js';
import { originOf } from './notes.js';
import { observe } from './observe.js';
import { rehearse } from './rehearse.js';
import { addressOf, readyLink } from './replication/link.js';
import { gatherMembers, releaseMembers } from './replication/members.js';
import { applySettings, LINK_USER } from './settings.js';

/** For how long after a fence writes are taken to stand still, in milliseconds. */
const HURRY = 1000;

/** Redis and Valkey, by their own replication. */
export class RedisDriver implements Driver {
  readonly #servers: Servers;
  #hurriesUntil = 0;

  constructor(private readonly surroundings: Surroundings) {
    this.#servers = new Servers(surroundings);
  }

  containerOf(pod: PodSpec): string | undefined {
    return engineContainer(pod)?.name;
  }

  inspect(blue: Side, plannedGreen: StatefulSet) {
    return inspect(this.surroundings, blue, plannedGreen);
  }

  observe(sides: Sides, memo: Memo) {
    return observe(this.#servers, sides, memo, performance.now() < this.#hurriesUntil ? 'hurried' : 'usual');
  }

  compare(pair: Pair) {
    return compare(this.#servers, pair, this.surroundings.auth?.user);
  }

  async replicate(pair: Pair): Promise<undefined> {
    const { from, to } = this.#leaders(pair);
    await readyLink(from, to, pair);
    await to.connection.send('REPLICAOF', addressOf(pair.from), pair.port);
    await gatherMembers(this.#servers, pair.to, pair, this.#servers.members(pair.from, pair)[0]);
  }

  rehearse(pair: Pair) {
    return rehearse(this.#servers, pair);
  }

  async fence(pair: Pair): Promise<void> {
    const { from, to } = this.#leaders(pair);
    this.#hurriesUntil = performance.now() + HURRY;
    await fence(from, to);
  }

  async seal(side: Side, memo: Memo): Promise<void> {
    await seal(this.#servers.leader(side, memo));
  }

  async open(side: Side, memo: Memo): Promise<void> {
    await open(this.#servers.leader(side, memo));
  }

  async promote(pair: Pair): Promise<void> {
    const { from, to } = this.#leaders(pair);
    await promote(from, to, pair.to.address, pair.port);
  }

  async evict(side: Side, memo: Memo): Promise<number> {
    const servers = [this.#servers.leader(side, memo), ...this.#servers.members(side, memo)];
    const counts = await Promise.all(servers.map(evict));
    return counts.reduce((sum, count) => sum + count);
  }

  async tidy(staying: Side, _leaving: Side | undefined, memo: Memo): Promise<void> {
    const { connection } = this.#servers.leader(staying, memo);
    await releaseMembers(this.#servers, staying, memo);
    await connection.send('ACL', 'DELUSER', LINK_USER);
    await applySettings(connection, originOf(staying, memo)?.settings ?? {});
  }

  close(): void {
    this.#servers.close();
  }

  #leaders(pair: Pair) {
    return { from: this.#servers.leader(pair.from, pair), to: this.#servers.leader(pair.to, pair) };
  }
}
