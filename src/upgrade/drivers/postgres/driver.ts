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
import type { Servers } from './connection/servers.js';
import type { Session } from './connection/session.js';
import { withDataOnVolume } from './data-directory.js';
import { ObservedServers } from './observed-servers.js';
import { compare, inspect, replicaAddresses } from './preflight/inspect.js';
import { WorkerErrors } from './replication/log.js';
import { refreshMaterializedViews } from './replication/materialized-views.js';
import { ProgramError } from './replication/schema-copy.js';
import { removeReplication, setUpGreen, startStreams } from './replication/set-up.js';
import { createSlot, dropSlots, earlySlotOf, flushApplied, unsubscribe } from './replication/subscriptions.js';
import { isStandby, restoreStandbys } from './standbys.js';
import { namesOf, readSharedStatus } from './status.js';
import { markDrained, replicateMarker } from './switchover/drain.js';
import { lowerFence, raiseFence, terminateClients } from './switchover/fence.js';
import { copyWhatCanBe, FORCED, ignoreMismatchIf, rehearseRollback, rehearseSwitch } from './switchover/rehearse.js';
import { advanceSequencesPastRows, copySequences } from './switchover/sequences.js';
import { copyUnreplicated } from './switchover/unreplicated.js';
import { MismatchError } from './sync/changes.js';
import { isFenced, missingDataOf, replicatedDatabases, viewOf } from './view.js';

/** In milliseconds: the most that kube-proxy is waited for, and for how much longer than the pause logins may be held. */
const [LONGEST_SETTLING, HOLD_MARGIN] = [2000, 5000];
/** Shares of a server's free connections: at rest, in the moment before its fence, and behind it. */
const [AT_REST, BEFORE_FENCE, BEHIND_FENCE] = [0.05, 0.5, 0.75];
/** PostgreSQL, by logical replication in every database. */
export class PostgresDriver implements Driver {
  readonly #servers: Servers;
  readonly #workerErrors: WorkerErrors;
  readonly #sides: ObservedServers;
  #green: string | undefined;

  constructor(private readonly context: DriverContext) {
    this.#sides = new ObservedServers(context);
    this.#servers = this.#sides.servers;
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
    this.#sides.statuses.clear();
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
      const status = await this.#sides.reader.addContents(one.server, one.state, age);
      this.#sides.statuses.set(one.side.name, status);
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
    } else if (isFenced(this.#sides.status(pair.to))) {
      // Green is fenced last, so one that is has its schema.
      const missing = missingDataOf(this.#sides.status(pair.to), this.#sides.status(pair.from));
      if (missing) return findings({ errors: [`green ${missing}`] });
    } else {
      return setUpGreen(this.#sides, pair).catch(asFindings);
    }
    await startStreams(this.#sides, pair);
    return findings();
  }

  rehearse(pair: Pair, isForced: boolean): Promise<DriverFindings> {
    return pair.hasSwitched
      ? rehearseRollback(this.#sides, pair, isForced)
      : rehearseSwitch(this.#sides, pair).catch(asFindings);
  }

  copyConfiguration(pair: Pair): Promise<DriverFindings> {
    return copyWhatCanBe(this.#sides, pair);
  }

  async holdLogins(pair: Pair): Promise<void> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const status = this.#sides.status(pair.from);
    const [databases, withStream] = [namesOf(status.databases), namesOf(replicatedDatabases(status))];
    await allDone([from.preconnect(databases, BEFORE_FENCE), to.preconnect(databases, BEHIND_FENCE)]);
    // The fence ends every session, so it is not raised for a stream that would not drain in time.
    await from.inEachDatabaseWith(to, withStream, async (source, target) => {
      if (!(await replicateMarker(source, target, pair.maxPause)))
        throw new EngineError(`${target.where} is too far behind`);
    });
    // The slot for the way back waits for every open transaction, so it comes before ours.
    if (!pair.hasSwitched) {
      await dropSlots(to);
      await to.inEachDatabase(withStream, (session, database) => createSlot(session, earlySlotOf(database)));
    }
    await to.holdLogins(pair.maxPause + HOLD_MARGIN);
  }

  /** All that `to` needs comes here, so that opening it is all that is left. */
  async fence(pair: Pair): Promise<void> {
    const [from, to] = [this.#servers.of(pair.from), this.#servers.of(pair.to)];
    const status = this.#sides.status(pair.from);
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
    const { pending } = await this.#sides.sync(pair, true).catch(forgive);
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
      await flushApplied(target, hasStream && !pair.hasSwitched);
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
    if (leaving && this.#sides.statuses.has(leaving.name))
      await removeReplication(this.#servers.of(leaving)).catch(reasonOf);
    await removeReplication(this.#servers.of(staying));
    await restoreStandbys(this.#servers, staying, state);
  }

  close(): void {
    this.#servers.close();
  }
}

/** For a `catch`: what will not pass by itself gives green up. */
function asFindings(error: unknown): DriverFindings {
  if (error instanceof ProgramError || error instanceof MismatchError) return findings({ errors: [error.message] });
  throw error;
}
