import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../../base/all-done.js';
import type { UpgradeSpec } from '../../resource/schema.js';
import {
  DRAIN_LIMIT,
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
import { databaseErrors, settingErrors } from './preflight/requirements.js';
import { createPublication, installDdlGuard, removeDdlGuard } from './replication/ddl-guard.js';
import { refreshMaterializedViews } from './replication/materialized-views.js';
import { compareRowCounts } from './replication/row-counts.js';
import { copySchema, ProgramError } from './replication/schema-copy.js';
import {
  awaitWorkers,
  checkConnectivity,
  createSlot,
  dropSlots,
  preparePublisher,
  REPLICATION_ROLE,
  subscribe,
  unsubscribe,
} from './replication/subscriptions.js';
import { hasLargeObjects, namesOf, readSharedStatus, type ServerStatus, StatusReader } from './status.js';
import { markDrained, replicateMarker } from './switchover/drain.js';
import { lowerFence, raiseFence, terminateClients } from './switchover/fence.js';
import { advanceSequencesPastRows, copySequences } from './switchover/sequences.js';
import { authFileProblem } from './sync/auth-files.js';
import { MismatchError } from './sync/changes.js';
import { copySettingsToGreen, restartServer } from './sync/server-settings.js';
import { type SyncOutcome, syncServer } from './sync/sync.js';
import { isFenced, missingDataOf, replicatedDatabases, viewOf } from './view.js';

const CATCH_UP_TIMEOUT = 5000;
/** Shares of a server's free connections: at rest, in the moment before its fence, and behind it. */
const [AT_REST, BEFORE_FENCE, BEHIND_FENCE] = [0.05, 0.5, 0.75];
/** The note that tells the fence whether the rollback was forced. */
const FORCED = 'forced';

/** PostgreSQL, by logical replication in every database. */
export class PostgresDriver implements Driver {
  readonly #servers: Servers;
  readonly #statuses = new Map<string, ServerStatus>();
  readonly #reader = new StatusReader();
  /** By the side that is synced to. One that restarts is another `Server`, and is compared in full. */
  readonly #syncedVersions = new WeakMap<Server, Map<string, string>>();
  #green: string | undefined;

  constructor(private readonly context: DriverContext) {
    this.#servers = new Servers(context);
  }

  containerOf(pod: PodSpec): string | undefined {
    return engineContainer(pod)?.name;
  }

  adapt(pod: PodSpec): PodSpec {
    return withDataOnVolume(pod);
  }

  inspect(blue: Side, plannedGreen: StatefulSet, patch?: UpgradeSpec['patch']) {
    return inspect(this.context, this.#servers, blue, plannedGreen, patch);
  }

  async observe(sides: Sides, { port, hasSwitched }: DriverState): Promise<SideObservations> {
    this.#green = sides.green?.name;
    this.#statuses.clear();
    const readSide = async (side: Side | undefined) => {
      if (!side) return 'it does not exist';
      const server = await this.#servers.connect(side, port);
      return { side, server, state: await readSharedStatus(server) };
    };
    const states = await Promise.all([sides.blue, sides.green].map((side) => readSide(side).catch(reasonOf)));
    // With both sides fenced, writes stand still.
    const age = states.every((one) => typeof one !== 'string' && isFenced(one.state)) ? 'any' : 'recent';
    const complete = async (one: (typeof states)[number]) => {
      if (typeof one === 'string') return one;
      const status = await this.#reader.addContents(one.server, one.state, age);
      this.#statuses.set(one.side.name, status);
      one.server.keepSessions(namesOf(replicatedDatabases(status)), status.freeConnections * AT_REST);
      return status;
    };
    const [blue = '', green = ''] = await Promise.all(states.map((one) => complete(one).catch(reasonOf)));
    const observation = (
      own: ServerStatus | string,
      other: ServerStatus | string,
      side: keyof Sides,
    ): SideObservation =>
      typeof own === 'string'
        ? { reason: own }
        : { view: viewOf(own, typeof other === 'string' ? undefined : other, side, hasSwitched) };
    return { blue: observation(blue, green, 'blue'), green: observation(green, blue, 'green') };
  }

  compare(pair: Pair): Promise<DriverFindings> {
    return compare(this.#servers.of(pair.from), this.#servers.of(pair.to));
  }

  async replicate(pair: Pair): Promise<DriverFindings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    if (pair.hasSwitched) {
      // What blue applies must not come round again.
      await from.inEachDatabase(await from.databases(), unsubscribe);
      await dropSlots(to);
    } else if (isFenced(this.#status(pair.to))) {
      // Green is fenced last, so one that is has its schema.
      const missing = missingDataOf(this.#status(pair.to), this.#status(pair.from));
      if (missing) return findings({ errors: [`green ${missing}`] });
    } else {
      return this.#setUpGreen(pair).catch(asFindings);
    }
    await this.#subscribe(pair);
    return findings();
  }

  rehearse(pair: Pair, isForced: boolean): Promise<DriverFindings> {
    return pair.hasSwitched ? this.#rehearseRollback(pair, isForced) : this.#rehearseSwitch(pair).catch(asFindings);
  }

  async copyConfiguration(pair: Pair): Promise<DriverFindings> {
    const outcome = await this.#syncWhileServing(pair).catch((error: unknown) => skippedSync(reasonOf(error)));
    return findings({ warnings: warningsOf(outcome) });
  }

  /** All that `to` needs comes here, before the Services move, so that opening it is all that is left. */
  async fence(pair: Pair): Promise<void> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const status = this.#status(pair.from);
    const [databases, withStream] = [namesOf(status.databases), namesOf(replicatedDatabases(status))];
    // A slot from an earlier try would hold what blue has sent since.
    if (!pair.hasSwitched) await dropSlots(to);
    await allDone([from.preconnect(databases, BEFORE_FENCE), to.preconnect(databases, BEHIND_FENCE)]);
    const token = await raiseFence(from);
    await from.preconnect(databases, BEHIND_FENCE);
    if ((await from.control.rows('select from pg_prepared_xacts')).length > 0)
      throw new EngineError(`${from.where} has a prepared transaction`);
    const { pending } = await this.#sync(pair, true).catch(
      ignoreMismatchIf(pair.hasSwitched && pair.notes[FORCED] === 'yes'),
    );
    if (pending.length > 0 && !pair.hasSwitched) throw new EngineError(`${to.where} must restart first`);
    const drain = async (source: Session, target: Session, database: string) => {
      const hasStream = withStream.includes(database);
      if (await hasLargeObjects(source)) throw new EngineError(`${source.where} has large objects`);
      if (hasStream && !(await replicateMarker(source, target, DRAIN_LIMIT))) return false;
      await allDone([copySequences(source, target), refreshMaterializedViews(target)]);
      if (hasStream && !pair.hasSwitched) await createSlot(target, database);
      return true;
    };
    if ((await from.inEachDatabaseWith(to, databases, drain)).every(Boolean)) await markDrained(to, token);
  }

  async seal(side: Side): Promise<void> {
    await raiseFence(this.#servers.of(side));
  }

  async open(side: Side, { hasSwitched }: DriverState): Promise<void> {
    const server = this.#servers.of(side);
    // Only a rollback that is forced, or has lost green, opens blue without a promotion.
    if (hasSwitched && side.name !== this.#green) {
      await server.inEachDatabase(await server.databases(), unsubscribe);
      await advanceSequencesPastRows(server);
    }
    await lowerFence(server);
  }

  async promote(pair: Pair): Promise<void> {
    await lowerFence(this.#servers.of(pair.to));
  }

  evict(side: Side): Promise<number> {
    return terminateClients(this.#servers.of(side));
  }

  async cleanUp(staying: Side, leaving: Side | undefined): Promise<void> {
    // The other side first, or it would keep coming back for a slot.
    if (leaving && this.#statuses.has(leaving.name)) await removeReplication(this.#servers.of(leaving)).catch(reasonOf);
    await removeReplication(this.#servers.of(staying));
  }

  close(): void {
    this.#servers.close();
  }

  #status({ name }: Side): ServerStatus {
    const status = this.#statuses.get(name);
    if (status) return status;
    throw new EngineError(`statefulset/${name} does not answer`);
  }

  #sync(pair: Pair, isBehindFence: boolean) {
    const to = this.#servers.of(pair.to);
    const syncedVersions = (isBehindFence ? this.#syncedVersions.get(to) : undefined) ?? new Map<string, string>();
    this.#syncedVersions.set(to, syncedVersions);
    return syncServer(this.#servers.of(pair.from), to, {
      syncedVersions,
      hasSwitched: pair.hasSwitched,
      withData: namesOf(replicatedDatabases(this.#status(pair.to))),
      isFenced: isBehindFence,
    });
  }

  /** The catalogs of a side that serves can change between two of our queries, so one mismatch proves nothing. */
  async #syncWhileServing(pair: Pair, tries = 3): Promise<SyncOutcome> {
    try {
      const problem = pair.hasSwitched ? undefined : await authFileProblem(this.#servers.of(pair.from));
      if (problem) throw new MismatchError(problem);
      return await this.#sync(pair, false);
    } catch (error) {
      if (!(error instanceof MismatchError) || tries === 1) throw error;
      return this.#syncWhileServing(pair, tries - 1);
    }
  }

  /** Gives green all but the rows, fences it, and starts the copy. Where it must restart first, the next call goes on. */
  async #setUpGreen(pair: Pair): Promise<DriverFindings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const status = this.#status(pair.from);
    const { pending, warnings } = await copySettingsToGreen(from, to);
    if (pending.length > 0) {
      await restartServer(to);
      return findings({ warnings: [restartNotice(to, pending)] });
    }
    const badSettings = await settingErrors(to, replicatedDatabases(status).length, 'green');
    if (badSettings.length > 0) return findings({ errors: badSettings });

    const databases = namesOf(status.databases);
    await from.inEachDatabase(databases, installDdlGuard);
    // A table with no replica identity takes no updates once it is published.
    const errors = await databaseErrors(from, databases, false);
    if (errors.length > 0) return findings({ errors });
    await from.inEachDatabase(databases, createPublication);
    // This also waits for any DDL that began before the guard.
    await from.inEachDatabase(namesOf(replicatedDatabases(await this.#reader.read(from))), createSlot);
    await copySchema(this.context, from, to, await preparePublisher(from, pair.from.address), databases);
    // The record of which role is which must be there before one is renamed.
    await this.#syncWhileServing(pair);
    await raiseFence(to);
    await this.#subscribe(pair);
    return findings({ warnings });
  }

  async #subscribe(pair: Pair): Promise<void> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const databases = namesOf(replicatedDatabases(await this.#reader.read(from)));
    const publisher = await preparePublisher(from, pair.from.address);
    await to.inEachDatabase(databases, (session, database) =>
      subscribe(session, database, publisher, !pair.hasSwitched),
    );
    if (pair.hasSwitched) await awaitWorkers(to);
  }

  async #rehearseSwitch(pair: Pair): Promise<DriverFindings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const status = this.#status(pair.from);
    const databases = namesOf(replicatedDatabases(status));
    const { pending, warnings } = await this.#syncWhileServing(pair);
    if (pending.length > 0) {
      await restartServer(to);
      throw new EngineError(restartNotice(to, pending));
    }
    await to.inEachDatabase(databases, refreshMaterializedViews);
    const checked = `checked.${pair.to.name}`;
    if (pair.notes[checked]) return findings({ warnings });

    const [first] = databases;
    if (first !== undefined) {
      const publisher = await preparePublisher(to, pair.to.address);
      await from.withSession(first, (session) => checkConnectivity(session, first, publisher));
    }
    await to.inEachDatabase(databases, (session) => session.withoutTimeout('analyze'));
    const counts = await from.inEachDatabaseWith(to, databases, (blue, green) =>
      compareRowCounts(blue, green, from.clock),
    );
    return findings(...counts, { warnings, notes: { [checked]: 'yes' } });
  }

  async #rehearseRollback(pair: Pair, isForced: boolean): Promise<DriverFindings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const databases = namesOf(replicatedDatabases(this.#status(pair.from)));
    const outcome = await this.#syncWhileServing(pair).catch(ignoreMismatchIf(isForced));
    // The fence ends every session, so it is not raised for a stream that only seems to run.
    await from.inEachDatabaseWith(to, databases, async (source, target) => {
      if (!(await replicateMarker(source, target, CATCH_UP_TIMEOUT)))
        throw new EngineError(`${target.where} does not catch up; its log says why`);
    });
    await to.inEachDatabase(databases, refreshMaterializedViews);
    return findings({ warnings: warningsOf(outcome), notes: { [FORCED]: isForced ? 'yes' : 'no' } });
  }
}

function skippedSync(reason: string): SyncOutcome {
  return { pending: [], warnings: [`blue may lack changes to roles, rights and settings since the switch: ${reason}`] };
}

/** For a `catch`: a forced rollback goes on although the sides differ, and so still keeps every write. */
function ignoreMismatchIf(isForced: boolean): (error: unknown) => SyncOutcome {
  return (error) => {
    if (isForced && error instanceof MismatchError) return skippedSync(error.message);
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
function asFindings(error: unknown): DriverFindings {
  if (error instanceof ProgramError || error instanceof MismatchError) return findings({ errors: [error.message] });
  throw error;
}

/** Takes all that is ours off a server, but for the fence. */
async function removeReplication(server: Server): Promise<void> {
  const databases = await server.databases();
  await server.inEachDatabase(databases, unsubscribe);
  await server.control.rows(`drop role if exists ${REPLICATION_ROLE}`);
  await dropSlots(server);
  await server.inEachDatabase(databases, removeDdlGuard);
}
