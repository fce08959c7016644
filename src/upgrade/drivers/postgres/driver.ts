import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../../base/all-done.js';
import type { UpgradeSpec } from '../../schema.js';
import {
  type Driver,
  type DriverContext,
  type DriverFindings,
  type DriverState,
  EngineError,
  findings,
  type Pair,
  reasonOf,
  type Side,
  type SideObservation,
  type SideObservations,
  type Sides,
} from '../driver.js';
import { engineContainer } from './connection/container.js';
import { type Server, Servers } from './connection/server.js';
import type { Session } from './connection/session.js';
import { withDataOnVolume } from './data-directory.js';
import { compare, inspect } from './preflight/inspect.js';
import { databaseObstacles, settingObstacles } from './preflight/requirements.js';
import { installGuard, publish, removeGuard } from './replication/ddl-guard.js';
import { refreshViews } from './replication/materialized-views.js';
import { compareCounts } from './replication/row-counts.js';
import { copySchema, ProgramFailure } from './replication/schema-copy.js';
import {
  awaitWorkers,
  dropSlots,
  LINK_ROLE,
  makeSlot,
  openLink,
  proveReach,
  subscribe,
  unsubscribe,
} from './replication/subscriptions.js';
import { hasLargeObjects, namesOf, Reader, type Reading, readState } from './status.js';
import { markLevel, passMark } from './switchover/drain.js';
import { endClients, lowerFence, raiseFence } from './switchover/fence.js';
import { copySequences, passUsedValues } from './switchover/sequences.js';
import { authFileProblem } from './sync/auth-files.js';
import { Mismatch } from './sync/changes.js';
import { carrySettingsToGreen, restart } from './sync/server-settings.js';
import { type SyncOutcome, sync } from './sync/sync.js';
import { isFenced, lackOf, streamed, viewOf } from './view.js';

/** In milliseconds. */
const DRAIN_LIMIT = 1000;
const STREAM_PROOF = 5000;
/** Shares of a server's free connections: at rest, in the moment before its fence, and behind it. */
const [AT_REST, BEFORE_FENCE, BEHIND_FENCE] = [0.05, 0.5, 0.75];
/** The note that tells the fence whether the rollback was forced. */
const FORCED = 'forced';

/** PostgreSQL, by logical replication in every database. */
export class PostgresDriver implements Driver {
  readonly #servers: Servers;
  readonly #readings = new Map<string, Reading>();
  readonly #reader = new Reader();
  /** By the side that is synced to. One that restarts is another `Server`, and is compared in full. */
  readonly #agreed = new WeakMap<Server, Map<string, string>>();
  #green: string | undefined;

  constructor(private readonly surroundings: DriverContext) {
    this.#servers = new Servers(surroundings);
  }

  containerOf(pod: PodSpec): string | undefined {
    return engineContainer(pod)?.name;
  }

  adapt(pod: PodSpec): PodSpec {
    return withDataOnVolume(pod);
  }

  inspect(blue: Side, plannedGreen: StatefulSet, patch?: UpgradeSpec['patch']) {
    return inspect(this.surroundings, this.#servers, blue, plannedGreen, patch);
  }

  async observe(sides: Sides, { port, hasSwitched }: DriverState): Promise<SideObservations> {
    this.#green = sides.green?.name;
    this.#readings.clear();
    const look = async (side: Side | undefined) => {
      if (!side) return 'it does not exist';
      const server = await this.#servers.connect(side, port);
      return { side, server, state: await readState(server) };
    };
    const looks = await Promise.all([sides.blue, sides.green].map((side) => look(side).catch(reasonOf)));
    // With both sides fenced, writes stand still.
    const age = looks.every((one) => typeof one !== 'string' && isFenced(one.state)) ? 'any' : 'recent';
    const complete = async (one: (typeof looks)[number]) => {
      if (typeof one === 'string') return one;
      const reading = await this.#reader.addContents(one.server, one.state, age);
      this.#readings.set(one.side.name, reading);
      one.server.keep(namesOf(streamed(reading)), reading.freeConnections * AT_REST);
      return reading;
    };
    const [blue = '', green = ''] = await Promise.all(looks.map((one) => complete(one).catch(reasonOf)));
    const sighting = (own: Reading | string, other: Reading | string, side: keyof Sides): SideObservation =>
      typeof own === 'string'
        ? { reason: own }
        : { view: viewOf(own, typeof other === 'string' ? undefined : other, side, hasSwitched) };
    return { blue: sighting(blue, green, 'blue'), green: sighting(green, blue, 'green') };
  }

  compare(pair: Pair): Promise<DriverFindings> {
    return compare(this.#servers.of(pair.from), this.#servers.of(pair.to));
  }

  async replicate(pair: Pair): Promise<DriverFindings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    if (pair.hasSwitched) {
      // What blue applies must not come round again.
      await from.each(await from.databases(), unsubscribe);
      await dropSlots(to);
    } else if (isFenced(this.#reading(pair.to))) {
      // Green is fenced last, so one that is has its schema.
      const lack = lackOf(this.#reading(pair.to), this.#reading(pair.from));
      if (lack) return findings({ errors: [`green ${lack}`] });
    } else {
      return this.#setUpGreen(pair).catch(asObstacle);
    }
    await this.#subscribe(pair);
    return findings();
  }

  rehearse(pair: Pair, isForced: boolean): Promise<DriverFindings> {
    return pair.hasSwitched ? this.#rehearseRollback(pair, isForced) : this.#rehearseSwitch(pair).catch(asObstacle);
  }

  async copyConfiguration(pair: Pair): Promise<DriverFindings> {
    const outcome = await this.#syncWhileServing(pair).catch((error: unknown) => unsynced(reasonOf(error)));
    return findings({ warnings: warningsOf(outcome) });
  }

  /** All that `to` needs comes here, before the Services move, so that opening it is all that is left. */
  async fence(pair: Pair): Promise<void> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const reading = this.#reading(pair.from);
    const [databases, withStream] = [namesOf(reading.databases), namesOf(streamed(reading))];
    // A slot from an earlier try would hold what blue has sent since.
    if (!pair.hasSwitched) await dropSlots(to);
    await allDone([from.connectAhead(databases, BEFORE_FENCE), to.connectAhead(databases, BEHIND_FENCE)]);
    const token = await raiseFence(from);
    await from.connectAhead(databases, BEHIND_FENCE);
    if ((await from.home.rows('select from pg_prepared_xacts')).length > 0)
      throw new EngineError(`${from.where} has a prepared transaction`);
    const { pending } = await this.#sync(pair, true).catch(
      tolerating(pair.hasSwitched && pair.notes[FORCED] === 'yes'),
    );
    if (pending.length > 0 && !pair.hasSwitched) throw new EngineError(`${to.where} must restart first`);
    const level = async (source: Session, target: Session, database: string) => {
      const hasStream = withStream.includes(database);
      if (await hasLargeObjects(source)) throw new EngineError(`${source.where} has large objects`);
      if (hasStream && !(await passMark(source, target, DRAIN_LIMIT))) return false;
      await allDone([copySequences(source, target), refreshViews(target)]);
      if (hasStream && !pair.hasSwitched) await makeSlot(target, database);
      return true;
    };
    if ((await from.eachWith(to, databases, level)).every(Boolean)) await markLevel(to, token);
  }

  async seal(side: Side): Promise<void> {
    await raiseFence(this.#servers.of(side));
  }

  async open(side: Side, { hasSwitched }: DriverState): Promise<void> {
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

  async cleanUp(staying: Side, leaving: Side | undefined): Promise<void> {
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

  #sync(pair: Pair, isBehindFence: boolean) {
    const to = this.#servers.of(pair.to);
    const agreed = (isBehindFence ? this.#agreed.get(to) : undefined) ?? new Map<string, string>();
    this.#agreed.set(to, agreed);
    return sync(this.#servers.of(pair.from), to, {
      agreed,
      hasSwitched: pair.hasSwitched,
      withData: namesOf(streamed(this.#reading(pair.to))),
      isFenced: isBehindFence,
    });
  }

  /** The catalogs of a side that serves can change between two of our queries, so one mismatch proves nothing. */
  async #syncWhileServing(pair: Pair, tries = 3): Promise<SyncOutcome> {
    try {
      const problem = pair.hasSwitched ? undefined : await authFileProblem(this.#servers.of(pair.from));
      if (problem) throw new Mismatch(problem);
      return await this.#sync(pair, false);
    } catch (error) {
      if (!(error instanceof Mismatch) || tries === 1) throw error;
      return this.#syncWhileServing(pair, tries - 1);
    }
  }

  /** Gives green all but the rows, fences it, and starts the copy. Where it must restart first, the next call goes on. */
  async #setUpGreen(pair: Pair): Promise<DriverFindings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const reading = this.#reading(pair.from);
    const { pending, warnings } = await carrySettingsToGreen(from, to);
    if (pending.length > 0) {
      await restart(to);
      return findings({ warnings: [restartNotice(to, pending)] });
    }
    const unfit = await settingObstacles(to, streamed(reading).length, 'green');
    if (unfit.length > 0) return findings({ errors: unfit });

    const databases = namesOf(reading.databases);
    await from.each(databases, installGuard);
    // A table with no replica identity takes no updates once it is published.
    const errors = await databaseObstacles(from, databases, false);
    if (errors.length > 0) return findings({ errors: errors });
    await from.each(databases, publish);
    // This also waits for any DDL that began before the guard.
    await from.each(namesOf(streamed(await this.#reader.read(from))), makeSlot);
    await copySchema(this.surroundings, from, to, await openLink(from, pair.from.address), databases);
    // The record of which role is which must be there before one is renamed.
    await this.#syncWhileServing(pair);
    await raiseFence(to);
    await this.#subscribe(pair);
    return findings({ warnings });
  }

  async #subscribe(pair: Pair): Promise<void> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const databases = namesOf(streamed(await this.#reader.read(from)));
    const link = await openLink(from, pair.from.address);
    await to.each(databases, (session, database) => subscribe(session, database, link, !pair.hasSwitched));
    if (pair.hasSwitched) await awaitWorkers(to);
  }

  async #rehearseSwitch(pair: Pair): Promise<DriverFindings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const reading = this.#reading(pair.from);
    const databases = namesOf(streamed(reading));
    const { pending, warnings } = await this.#syncWhileServing(pair);
    if (pending.length > 0) {
      await restart(to);
      throw new EngineError(restartNotice(to, pending));
    }
    await to.each(databases, refreshViews);
    const checked = `checked.${pair.to.name}`;
    if (pair.notes[checked]) return findings({ warnings });

    const [first] = databases;
    if (first !== undefined) {
      const link = await openLink(to, pair.to.address);
      await from.in(first, (session) => proveReach(session, first, link));
    }
    await to.each(databases, (session) => session.patiently('analyze'));
    const counts = await from.eachWith(to, databases, (blue, green) => compareCounts(blue, green, from.clock));
    return findings(...counts, { warnings, notes: { [checked]: 'yes' } });
  }

  async #rehearseRollback(pair: Pair, isForced: boolean): Promise<DriverFindings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const databases = namesOf(streamed(this.#reading(pair.from)));
    const outcome = await this.#syncWhileServing(pair).catch(tolerating(isForced));
    // The fence ends every session, so it is not raised for a stream that only seems to run.
    await from.eachWith(to, databases, async (source, target) => {
      if (!(await passMark(source, target, STREAM_PROOF)))
        throw new EngineError(`${target.where} does not catch up; its log says why`);
    });
    await to.each(databases, refreshViews);
    return findings({ warnings: warningsOf(outcome), notes: { [FORCED]: isForced ? 'yes' : 'no' } });
  }
}

function unsynced(reason: string): SyncOutcome {
  return { pending: [], warnings: [`blue may lack changes to roles, rights and settings since the switch: ${reason}`] };
}

/** For a `catch`: a forced rollback goes on although the sides differ, and so still keeps every write. */
function tolerating(isForced: boolean): (error: unknown) => SyncOutcome {
  return (error) => {
    if (isForced && error instanceof Mismatch) return unsynced(error.message);
    throw error;
  };
}

/** Of a rollback. */
function warningsOf({ pending, warnings }: SyncOutcome): string[] {
  if (pending.length === 0) return warnings;
  return [...warnings, `these settings take effect only when blue restarts: ${pending.join(', ')}`];
}

function restartNotice({ where }: Server, settings: readonly string[]): string {
  return `${where} restarts once, to take these settings from blue: ${settings.join(', ')}`;
}

/** For a `catch`: what will not pass by itself gives green up. */
function asObstacle(error: unknown): DriverFindings {
  if (error instanceof ProgramFailure || error instanceof Mismatch) return findings({ errors: [error.message] });
  throw error;
}

/** Takes all that is ours off a server, but for the fence. */
async function clean(server: Server): Promise<void> {
  const databases = await server.databases();
  await server.each(databases, unsubscribe);
  await server.home.rows(`drop role if exists ${LINK_ROLE}`);
  await dropSlots(server);
  await server.each(databases, removeGuard);
}
