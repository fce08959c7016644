import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../../base/all-done.js';
import {
  type Driver,
  EngineError,
  type Findings,
  findings,
  type Memo,
  type Pair,
  reasonOf,
  type Side,
  type Sides,
  type Sighting,
  type Sightings,
  type Surroundings,
} from '../driver.js';
import { compareCounts } from './counts.js';
import { endClients, lowerFence, raiseFence } from './fence.js';
import { installGuard, removeGuard } from './guard.js';
import { compare, inspect } from './inspect.js';
import { withDataOnVolume } from './layout.js';
import { copySequences, levelMark, passMark, passUsedValues, refreshViews } from './level.js';
import { engineContainer } from './login.js';
import { databaseObstacles } from './obstacles.js';
import { namesOf, type Reading, read } from './reading.js';
import { levelRoles } from './roles.js';
import { copySchema, ProgramFailure } from './schema-copy.js';
import { type Server, Servers } from './servers.js';
import { literal } from './session.js';
import { dropSlots, LINK_ROLE, makeSlot, openLink, proveReach, publish, subscribe, unsubscribe } from './streams.js';
import { isFenced, lackOf, streamed, viewOf } from './view.js';

/** In milliseconds. */
const DRAIN_LIMIT = 1000;
const HURRY = 1000;

/** PostgreSQL, by logical replication in every database. */
export class PostgresDriver implements Driver {
  readonly #servers: Servers;
  readonly #readings = new Map<string, Reading>();
  #green: string | undefined;
  #hurriesUntil = 0;

  constructor(private readonly surroundings: Surroundings) {
    this.#servers = new Servers(surroundings);
  }

  containerOf(pod: PodSpec): string | undefined {
    return engineContainer(pod)?.name;
  }

  adapt(pod: PodSpec): PodSpec {
    return withDataOnVolume(pod);
  }

  inspect(blue: Side, plannedGreen: StatefulSet) {
    return inspect(this.surroundings, this.#servers, blue, plannedGreen);
  }

  async observe(sides: Sides, memo: Memo): Promise<Sightings> {
    this.#green = sides.green?.name;
    this.#readings.clear();
    const look = async (side: Side | undefined) => {
      if (!side) return 'it does not exist';
      const reading = await read(await this.#servers.connect(side, memo.port), performance.now() < this.#hurriesUntil);
      this.#readings.set(side.name, reading);
      return reading;
    };
    const [blue, green] = await Promise.all([look(sides.blue).catch(reasonOf), look(sides.green).catch(reasonOf)]);
    const sighting = (own: Reading | string, other: Reading | string, isFollower: boolean): Sighting =>
      typeof own === 'string'
        ? { reason: own }
        : { view: viewOf(own, typeof other === 'string' ? undefined : other, isFollower) };
    return { blue: sighting(blue, green, memo.hasSwitched), green: sighting(green, blue, !memo.hasSwitched) };
  }

  compare(pair: Pair): Promise<Findings> {
    return compare(this.#servers.of(pair.from), this.#servers.of(pair.to));
  }

  async replicate(pair: Pair): Promise<Findings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const obstacles = pair.hasSwitched ? [] : await this.#giveSchema(pair);
    if (obstacles.length > 0) return findings({ obstacles });
    const databases = namesOf(streamed(await read(from, true)));
    if (pair.hasSwitched) {
      // What blue applies must not come round again.
      await from.each(await from.databases(), unsubscribe);
      await dropSlots(to);
    }
    const link = await openLink(from, pair.from.address);
    await to.each(databases, (session, database) => subscribe(session, database, link, !pair.hasSwitched));
    return findings();
  }

  async rehearse(pair: Pair): Promise<Findings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const reading = this.#reading(pair.from);
    const databases = namesOf(streamed(reading));
    await levelRoles(from, to);
    await to.each(namesOf(reading.databases), refreshViews);
    const checked = `checked.${pair.to.name}`;
    if (pair.hasSwitched || pair.notes[checked]) return findings();

    const [first] = databases;
    if (first !== undefined) await proveReach(await from.in(first), first, await openLink(to, pair.to.address));
    await to.each(databases, (session) => session.patiently('analyze'));
    const counts = await from.each(databases, async (session, database) =>
      compareCounts(session, await to.in(database)),
    );
    return findings(...counts, { notes: { [checked]: 'yes' } });
  }

  /** All that `to` needs comes here, before the Services move, so that opening it is all that is left. */
  async fence(pair: Pair): Promise<void> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const { databases } = this.#reading(pair.from);
    this.#hurriesUntil = performance.now() + HURRY;
    // A slot from an earlier try would hold what blue has sent since.
    if (!pair.hasSwitched) await dropSlots(to);
    const token = await raiseFence(from);
    const [prepared] = await Promise.all([from.home.texts('select gid from pg_prepared_xacts'), levelRoles(from, to)]);
    if (prepared.length > 0) throw new EngineError(`${from.where} has a prepared transaction`);
    const level = async ({ name, tables }: (typeof databases)[number]) => {
      const [source, target] = await Promise.all([from.in(name), to.in(name)]);
      if (tables > 0 && !(await passMark(source, target, DRAIN_LIMIT))) return;
      await allDone([copySequences(source, target), refreshViews(target)]);
      if (tables > 0 && !pair.hasSwitched) await makeSlot(target, name);
      // This commit also puts all that was applied on the disk.
      await target.rows(`insert into rollwright.marks values (${literal(levelMark(token))})`);
    };
    await allDone(databases.map(level));
  }

  async seal(side: Side): Promise<void> {
    await raiseFence(this.#servers.of(side));
  }

  async open(side: Side, { hasSwitched }: Memo): Promise<void> {
    const server = this.#servers.of(side);
    // Only a rollback that is forced, or has lost green, opens blue without a promotion.
    if (hasSwitched && side.name !== this.#green) {
      await server.each(await server.databases(), unsubscribe);
      await passUsedValues(server);
    }
    await lowerFence(server);
  }

  async promote(pair: Pair): Promise<void> {
    await lowerFence(this.#servers.of(pair.to));
  }

  evict(side: Side): Promise<number> {
    return endClients(this.#servers.of(side));
  }

  async tidy(staying: Side, leaving: Side | undefined): Promise<void> {
    // The other side first, or it would keep coming back for a slot.
    if (leaving && this.#readings.has(leaving.name)) await clean(this.#servers.of(leaving)).catch(reasonOf);
    await clean(this.#servers.of(staying));
  }

  close(): void {
    this.#servers.close();
  }

  #reading({ name }: Side): Reading {
    const reading = this.#readings.get(name);
    if (reading) return reading;
    throw new EngineError(`statefulset/${name} does not answer`);
  }

  /** Green is fenced last, so one that is has its schema. Resolves to what stands in the way. */
  async #giveSchema(pair: Pair): Promise<string[]> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    if (isFenced(this.#reading(pair.to))) {
      const lack = lackOf(this.#reading(pair.to), this.#reading(pair.from));
      return lack ? [`green ${lack}`] : [];
    }
    const databases = namesOf(this.#reading(pair.from).databases);
    await from.each(databases, installGuard);
    // A table with no replica identity takes no updates once it is published.
    const obstacles = await databaseObstacles(from, databases, false);
    if (obstacles.length > 0) return obstacles;
    await from.each(databases, publish);
    // This also waits for any DDL that began before the guard.
    await from.each(namesOf(streamed(await read(from, true))), makeSlot);
    try {
      await copySchema(this.surroundings, to, await openLink(from, pair.from.address), databases);
    } catch (error) {
      if (error instanceof ProgramFailure) return [error.message];
      throw error;
    }
    await raiseFence(to);
    return [];
  }
}

/** Takes all that is ours off a server, but for the fence. */
async function clean(server: Server): Promise<void> {
  const databases = await server.databases();
  await server.each(databases, unsubscribe);
  await server.home.rows(`drop role if exists ${LINK_ROLE}`);
  await dropSlots(server);
  await server.each(databases, removeGuard);
}
