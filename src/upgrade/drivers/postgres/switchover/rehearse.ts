// What is done before a switch or a rollback, while writes go on.

import type { DriverFindings, Pair } from '../../driver.js';
import { EngineError, findings, reasonOf } from '../../driver.js';
import type { ObservedServers } from '../observed-servers.js';
import { noteSchema } from '../replication/ddl-guard.js';
import { refreshMaterializedViews } from '../replication/materialized-views.js';
import { runPending } from '../replication/pending.js';
import { compareRowCounts } from '../replication/row-counts.js';
import { restartNotice } from '../replication/set-up.js';
import { checkConnectivity, preparePublisher } from '../replication/subscriptions.js';
import { pinStandbys, syncStandbys } from '../standbys.js';
import { namesOf } from '../status.js';
import { asMismatch, MismatchError } from '../sync/changes.js';
import { lowerSettings, RETRY_INTERVAL, restartServer } from '../sync/required-settings.js';
import type { SyncOutcome } from '../sync/sync.js';
import { replicatedDatabases } from '../view.js';
import { replicateMarker } from './drain.js';
import { copyUnreplicated } from './unreplicated.js';

const CATCH_UP_TIMEOUT = 5000;
/** The note that tells the fence whether the rollback was forced. */
export const FORCED = 'forced';

/** Does now what would else be left for the time behind the fence. */
function copyAhead(sides: ObservedServers, pair: Pair): Promise<unknown> {
  const [from, to] = [sides.servers.of(pair.from), sides.servers.of(pair.to)];
  return from.inEachDatabaseWith(to, namesOf(sides.status(pair.from).databases), async (source, target) => {
    await copyUnreplicated(source, target, pair.maxPause);
    await refreshMaterializedViews(target);
  });
}

export async function rehearseSwitch(sides: ObservedServers, pair: Pair): Promise<DriverFindings> {
  const [from, to] = [sides.servers.of(pair.from), sides.servers.of(pair.to)];
  const status = sides.status(pair.from);
  const databases = namesOf(replicatedDatabases(status));
  await lowerSettings(to, RETRY_INTERVAL);
  await to.inEachDatabase(namesOf(status.databases), async (session) => {
    await runPending(session, 'after the copy').catch((error: unknown) => asMismatch(error, 'an index or a check'));
    await noteSchema(session);
  });
  const [standby] = await syncStandbys(sides.servers, pair);
  if (standby) throw new EngineError(`${standby} restarts once, to take its settings`);
  await pinStandbys(sides.servers, pair.from, pair);
  const { pending, warnings } = await sides.syncWhileServing(pair);
  if (pending.length > 0) {
    await restartServer(to);
    throw new EngineError(restartNotice(to, pending));
  }
  await copyAhead(sides, pair);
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

export async function rehearseRollback(sides: ObservedServers, pair: Pair, isForced: boolean): Promise<DriverFindings> {
  const [from, to] = [sides.servers.of(pair.from), sides.servers.of(pair.to)];
  const databases = namesOf(replicatedDatabases(sides.status(pair.from)));
  const outcome = await sides.syncWhileServing(pair).catch(ignoreMismatchIf(isForced));
  // The fence ends every session, so it is not raised for a stream that only seems to run.
  await from.inEachDatabaseWith(to, databases, async (source, target) => {
    if (!(await replicateMarker(source, target, CATCH_UP_TIMEOUT)))
      throw new EngineError(`${target.where} does not catch up; its log says why`);
  });
  const skipped = await copyAhead(sides, pair).then(
    () => [],
    (error: unknown) => (isForced && error instanceof MismatchError ? [error.message] : Promise.reject(error)),
  );
  return findings({ warnings: [...warningsOf(outcome), ...skipped], notes: { [FORCED]: isForced ? 'yes' : 'no' } });
}

function skippedSync(reason: string): SyncOutcome {
  return { pending: [], warnings: [`blue may lack changes to roles, rights and settings since the switch: ${reason}`] };
}

/** For a `catch`: a forced rollback goes on although the sides differ, and so still keeps every write. */
export function ignoreMismatchIf(isForced: boolean): (error: unknown) => SyncOutcome {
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

/** Before a rollback that loses writes. */
export async function copyWhatCanBe(sides: ObservedServers, pair: Pair): Promise<DriverFindings> {
  const outcome = await sides.syncWhileServing(pair).catch((error: unknown) => skippedSync(reasonOf(error)));
  const uncopied = await copyAhead(sides, pair).then(
    () => [],
    (error: unknown) => [`blue may lack changes to what no stream carries: ${reasonOf(error)}`],
  );
  return findings({ warnings: [...warningsOf(outcome), ...uncopied] });
}
