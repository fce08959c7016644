import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../../base/all-done.js';
import type { UpgradeSpec } from '../../resource/schema.js';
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
import { replicaCount, replicaPods } from '../replicas.js';
import { delay } from '../timing.js';
import { engineContainer, podConfigOf, portOf } from './connection/container.js';
import type { Server } from './connection/server.js';
import { Servers } from './connection/servers.js';
import type { Session } from './connection/session.js';
import { withDataOnVolume } from './data-directory.js';
import { compare, inspect, replicaAddresses } from './preflight/inspect.js';
import { noteSchema } from './replication/ddl-guard.js';
import { WorkerErrors } from './replication/log.js';
import { refreshMaterializedViews } from './replication/materialized-views.js';
import { runPending } from './replication/pending.js';
import { compareRowCounts } from './replication/row-counts.js';
import { copySchema, ProgramError } from './replication/schema-copy.js';
import type { SetUp } from './replication/set-up.js';
import { prepareServers, publishBlue, removeReplication, restartNotice, startStreams } from './replication/set-up.js';
import {
  checkConnectivity,
  createSlot,
  dropSlots,
  flushAndSkip,
  preparePublisher,
  unsubscribe,
} from './replication/subscriptions.js';
import { isStandby, pinStandbys, restoreStandbys, syncStandbys } from './standbys.js';
import { namesOf, readSharedStatus, type ServerStatus, StatusReader } from './status.js';
import { markDrained, replicateMarker } from './switchover/drain.js';
import { lowerFence, raiseFence, terminateClients } from './switchover/fence.js';
import { advanceSequencesPastRows, copySequences } from './switchover/sequences.js';
import { copyUnreplicated } from './switchover/unreplicated.js';
import { authFileProblem } from './sync/auth-files.js';
import { asMismatch, MismatchError } from './sync/changes.js';
import { restartServer } from './sync/required-settings.js';
import { type SyncOutcome, syncServer } from './sync/sync.js';
import { isFenced, missingDataOf, replicatedDatabases, viewOf } from './view.js';

const CATCH_UP_TIMEOUT = 5000;
/** In milliseconds: the most that kube-proxy is waited for, and for how much longer than the pause logins may be held. */
const [LONGEST_SETTLING, HOLD_MARGIN] = [2000, 5000];
/** Shares of a server's free connections: at rest, in the moment before its fence, and behind it. */
const [AT_REST, BEFORE_FENCE, BEHIND_FENCE] = [0.05, 0.5, 0.75];
/** The note that tells the fence whether the rollback was forced. */
const FORCED = 'forced';

/** PostgreSQL, by logical replication in every database. */
export class PostgresDriver implements Driver {
  readonly #servers: Servers;
  readonly #statuses = new Map<string, ServerStatus>();
  readonly #workerErrors: WorkerErrors;
  readonly #reader = new StatusReader();
  /** By the side that is synced to. One that restarts is another `Server`, and is compared in full. */
  readonly #syncedVersions = new WeakMap<Server, Map<string, string>>();
  #green: string | undefined;

  constructor(private readonly context: DriverContext) {
    this.#servers = new Servers(context);
    this.#workerErrors = new WorkerErrors(context);
  }

  containerOf(pod: PodSpec): string | undefined {
    return engineContainer(pod)?.name;
  }

  adapt(pod: PodSpec): PodSpec {
    return withDataOnVolume(pod);
  }

  inspect(blue: Side, plannedGreen: StatefulSet, spec: UpgradeSpec) {
    return inspect(this.context, this.#servers, blue, plannedGreen, spec);
  }

  replicaAddresses(blue: Side): Promise<string[]> {
    return replicaAddresses(this.context, this.#servers, blue);
  }

  async isReplica(pod: Pod): Promise<boolean> {
    const ask = async () => isStandby(await this.#servers.connectTo(pod, await portOf(podConfigOf(this.context, pod))));
    return (await ask().catch(reasonOf)) === true;
  }

  /** pg_basebackup begins with a slow checkpoint, which after a copy can outlast a standby's liveness probe. */
  async expectFollowers(side: Side): Promise<void> {
    await this.#servers.of(side).control.withoutTimeout('checkpoint');
  }

  async observe(sides: Sides, state: DriverState): Promise<SideObservations> {
    this.#green = sides.green?.name;
    this.#statuses.clear();
    const readSide = async (side: Side | undefined) => {
      if (!side) return 'it does not exist';
      const server = await this.#servers.connect(side, state);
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
    const observation = async (own: typeof blue, other: typeof blue, colour: keyof Sides): Promise<SideObservation> => {
      const side = sides[colour];
      if (typeof own === 'string' || !side) return { reason: String(own) };
      const view = viewOf(
        own,
        typeof other === 'string' ? undefined : other,
        colour,
        state.hasSwitched,
        replicaCount(side),
      );
      const server = this.#servers.of(side);
      const mayFail = age !== 'any' && !view.acceptsWrites && (view.stream === 'copying' || view.streamProblem);
      const streamError = mayFail ? await this.#workerErrors.of(server) : undefined;
      const streamProblem = streamError
        ? view.streamProblem?.replace('its log says why', () => streamError)
        : view.streamProblem;
      return { view: { ...view, streamError, streamProblem, logins: server.control.isHolding ? 'held' : 'refused' } };
    };
    const attempt = (...words: Parameters<typeof observation>) =>
      observation(...words).catch((error: unknown) => ({ reason: reasonOf(error) }));
    return { blue: await attempt(blue, green, 'blue'), green: await attempt(green, blue, 'green') };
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
    await startStreams(this.#setUp(pair));
    return findings();
  }

  rehearse(pair: Pair, isForced: boolean): Promise<DriverFindings> {
    return pair.hasSwitched ? this.#rehearseRollback(pair, isForced) : this.#rehearseSwitch(pair).catch(asFindings);
  }

  async copyConfiguration(pair: Pair): Promise<DriverFindings> {
    const outcome = await this.#syncWhileServing(pair).catch((error: unknown) => skippedSync(reasonOf(error)));
    return findings({ warnings: warningsOf(outcome) });
  }

  async holdLogins(pair: Pair): Promise<void> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const status = this.#status(pair.from);
    const [databases, withStream] = [namesOf(status.databases), namesOf(replicatedDatabases(status))];
    await allDone([from.preconnect(databases, BEFORE_FENCE), to.preconnect(databases, BEHIND_FENCE)]);
    // The fence ends every session, so it is not raised for a stream that would not drain in time.
    await from.inEachDatabaseWith(to, withStream, async (source, target) => {
      if (!(await replicateMarker(source, target, pair.maxPause)))
        throw new EngineError(`${target.where} is too far behind`);
    });
    // The slot for the way back waits for every open transaction, so it comes before ours.
    if (!pair.hasSwitched) await to.inEachDatabase(withStream, createSlot);
    await to.holdLogins(pair.maxPause + HOLD_MARGIN);
  }

  /** All that `to` needs comes here, so that opening it is all that is left. */
  async fence(pair: Pair): Promise<void> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const status = this.#status(pair.from);
    const [databases, withStream] = [namesOf(status.databases), namesOf(replicatedDatabases(status))];
    const forgive = ignoreMismatchIf(pair.hasSwitched && pair.notes[FORCED] === 'yes');
    // The Services have just moved. Open sessions go on writing until kube-proxy has followed.
    await allDone([
      from.preconnect(databases, BEFORE_FENCE),
      delay(from.clock, Math.min(pair.maxPause / 2, LONGEST_SETTLING)),
    ]);
    const token = await raiseFence(from);
    await from.preconnect(databases, BEHIND_FENCE);
    if ((await from.control.rows('select from pg_prepared_xacts')).length > 0)
      throw new EngineError(`${from.where} has a prepared transaction`);
    const { pending } = await this.#sync(pair, true).catch(forgive);
    if (pending.length > 0 && !pair.hasSwitched) throw new EngineError(`${to.where} must restart first`);
    const drain = async (source: Session, target: Session, database: string) => {
      const hasStream = withStream.includes(database);
      const [hasArrived] = await allDone<unknown>([
        hasStream ? replicateMarker(source, target, pair.maxPause) : Promise.resolve(true),
        copySequences(source, target),
      ]);
      if (!hasArrived) return false;
      await copyUnreplicated(source, target, pair.maxPause).catch(forgive);
      await refreshMaterializedViews(target);
      await flushAndSkip(target, hasStream && !pair.hasSwitched);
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

  /** A standby that cannot be asked has no clients either. */
  async evict(side: Side, state: DriverState): Promise<number> {
    const ofStandby = (pod: Pod) => this.#servers.connectTo(pod, state.port).then(terminateClients).catch(reasonOf);
    const counts = await Promise.all([
      terminateClients(this.#servers.of(side)),
      ...replicaPods(side, state).map(ofStandby),
    ]);
    return counts.filter((count) => typeof count === 'number').reduce((sum, count) => sum + count);
  }

  async cleanUp(staying: Side, leaving: Side | undefined, state: DriverState): Promise<void> {
    // The other side first, or it would keep coming back for a slot.
    if (leaving && this.#statuses.has(leaving.name)) await removeReplication(this.#servers.of(leaving)).catch(reasonOf);
    await removeReplication(this.#servers.of(staying));
    await restoreStandbys(this.#servers, staying, state);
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

  #setUp(pair: Pair): SetUp {
    return { context: this.context, servers: this.#servers, reader: this.#reader, pair };
  }

  /** Gives green all but the rows, fences it, and starts the copy. Where a server must restart first, the next call goes on. */
  async #setUpGreen(pair: Pair): Promise<DriverFindings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const status = this.#status(pair.from);
    const { stop, warnings } = await prepareServers(this.#setUp(pair), replicatedDatabases(status).length);
    if (stop) return findings(stop);
    const databases = namesOf(status.databases);
    const errors = await publishBlue(this.#setUp(pair), databases);
    if (errors.length > 0) return findings({ errors });
    await copySchema(this.context, from, to, await preparePublisher(from, pair.from.address), databases);
    // The record of which role is which must be there before one is renamed.
    await this.#syncWhileServing(pair);
    await raiseFence(to);
    await startStreams(this.#setUp(pair));
    return findings({ warnings });
  }

  /** Does now what would else be left for the time behind the fence. */
  #copyAhead(pair: Pair): Promise<unknown> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    return from.inEachDatabaseWith(to, namesOf(this.#status(pair.from).databases), async (source, target) => {
      await copyUnreplicated(source, target, pair.maxPause);
      await refreshMaterializedViews(target);
    });
  }

  async #rehearseSwitch(pair: Pair): Promise<DriverFindings> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const status = this.#status(pair.from);
    const databases = namesOf(replicatedDatabases(status));
    await to.inEachDatabase(namesOf(status.databases), async (session) => {
      await runPending(session, 'after the copy').catch((error: unknown) => asMismatch(error, 'an index or a check'));
      await noteSchema(session);
    });
    const [standby] = await syncStandbys(this.#servers, pair);
    if (standby) throw new EngineError(`${standby} restarts once, to take its settings`);
    await pinStandbys(this.#servers, pair.from, pair);
    const { pending, warnings } = await this.#syncWhileServing(pair);
    if (pending.length > 0) {
      await restartServer(to);
      throw new EngineError(restartNotice(to, pending));
    }
    await this.#copyAhead(pair);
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
    const skipped = await this.#copyAhead(pair).then(
      () => [],
      (error: unknown) => (isForced && error instanceof MismatchError ? [error.message] : Promise.reject(error)),
    );
    return findings({ warnings: [...warningsOf(outcome), ...skipped], notes: { [FORCED]: isForced ? 'yes' : 'no' } });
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

/** For a `catch`: what will not pass by itself gives green up. */
function asFindings(error: unknown): DriverFindings {
  if (error instanceof ProgramError || error instanceof MismatchError) return findings({ errors: [error.message] });
  throw error;
}
