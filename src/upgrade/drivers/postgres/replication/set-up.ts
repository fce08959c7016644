// From a green that has just started to one that follows blue.

import type { DriverFindings, Pair } from '../../driver.js';
import { findings } from '../../driver.js';
import { replicaCount } from '../../replicas.js';
import type { Server } from '../connection/server.js';
import type { ObservedServers } from '../observed-servers.js';
import { restartBlocker } from '../preflight/inspect.js';
import { databaseErrors } from '../preflight/requirements.js';
import { syncStandbys } from '../standbys.js';
import { namesOf } from '../status.js';
import { raiseFence } from '../switchover/fence.js';
import type { Shortfall } from '../sync/required-settings.js';
import {
  hastenCopy,
  lowerSettings,
  raiseSettings,
  restartServer,
  shortfallErrors,
  shortfallsOf,
} from '../sync/required-settings.js';
import { copySettingsToGreen } from '../sync/server-settings.js';
import { replicatedDatabases } from '../view.js';
import { installDdlGuard, noteSchema, removeDdlGuard } from './ddl-guard.js';
import { changeUntil } from './pending.js';
import { publish } from './publications.js';
import { copySchema } from './schema-copy.js';
import { pathlessFunctions, settingPath } from './search-paths.js';
import {
  awaitWorkers,
  createSlot,
  dropSlots,
  exemptReplicationRole,
  preparePublisher,
  REPLICATION_ROLE,
  subscribe,
  unsubscribe,
} from './subscriptions.js';

export function restartNotice({ where }: Server, settings: readonly string[]): string {
  return `${where} restarts once, to take these settings: ${settings.join(', ')}`;
}

const lowNow = (shortfalls: readonly Shortfall[]) =>
  shortfalls.filter(({ isLowNow }) => isLowNow).map(({ name }) => name);

/** A note of when it started comes first, so that a server which forgets the setting is not restarted again and again. */
async function prepareBlue(
  { context, servers }: ObservedServers,
  pair: Pair,
  streams: number,
): Promise<Partial<DriverFindings> | undefined> {
  const blue = servers.of(pair.from);
  const shortfalls = await shortfallsOf(blue, streams, replicaCount(pair.from));
  if (lowNow(shortfalls).length === 0) return void (await raiseSettings(blue, shortfalls));
  const note = `started.${pair.from.name}`;
  const [started = ''] = await blue.control.column('select pg_postmaster_start_time()::text');
  const hasRestarted = (pair.notes[note] ?? started) !== started;
  const blocker = hasRestarted
    ? 'it has lost that setting in a restart, so put it in its files'
    : await restartBlocker(blue, context.allowRestart);
  const errors = shortfallErrors(blue, shortfalls, replicaCount(pair.from) > 0, blocker);
  if (errors.length > 0) return { errors };
  await raiseSettings(blue, shortfalls);
  if (pair.notes[note] === undefined) return { notes: { [note]: started } };
  await restartServer(blue);
  return { warnings: [restartNotice(blue, lowNow(shortfalls))] };
}

/** Gives both sides their settings, green first. Where it resolves to findings, a server restarts or cannot be used. */
async function prepareServers(
  sides: ObservedServers,
  pair: Pair,
  streams: number,
): Promise<{ stop?: Partial<DriverFindings> | undefined; warnings: string[] }> {
  const { servers } = sides;
  const [blue, green] = [servers.of(pair.from), servers.of(pair.to)];
  // A standby must have more connections before its primary does.
  await syncStandbys(servers, pair);
  const { pending, warnings } = await copySettingsToGreen(blue, green);
  const shortfalls = await shortfallsOf(green, streams, replicaCount(pair.from), 2 * streams);
  const errors = shortfallErrors(green, shortfalls, replicaCount(pair.to) > 0 && pending.length === 0);
  if (errors.length > 0) return { stop: { errors }, warnings };
  await raiseSettings(green, shortfalls);
  const due = [...new Set([...pending, ...lowNow(shortfalls)])];
  if (due.length === 0) return { stop: await prepareBlue(sides, pair, streams), warnings };
  await restartServer(green);
  return { stop: { warnings: [restartNotice(green, due)] }, warnings };
}

/** Resolves to why blue cannot be published. */
async function publishBlue(
  { servers, reader }: ObservedServers,
  pair: Pair,
  databases: readonly string[],
): Promise<string[]> {
  const blue = servers.of(pair.from);
  await blue.inEachDatabase(databases, installDdlGuard);
  const errors = await databaseErrors(blue, databases, false);
  if (errors.length > 0) return errors;
  await blue.inEachDatabase(databases, async (session) => {
    const functions = (await pathlessFunctions(session)).filter(({ runsOnWrites }) => runsOnWrites);
    await changeUntil(session, 'at the end', functions.map(settingPath));
    await publish(session);
    await noteSchema(session);
  });
  // This also waits for any DDL that began before the guard.
  await blue.inEachDatabase(namesOf(replicatedDatabases(await reader.read(blue))), (session) => createSlot(session));
  return [];
}

export async function startStreams({ servers, reader }: ObservedServers, pair: Pair): Promise<void> {
  const [from, to] = [servers.of(pair.from), servers.of(pair.to)];
  const databases = namesOf(replicatedDatabases(await reader.read(from)));
  const [publisher] = await Promise.all([preparePublisher(from, pair.from.address), exemptReplicationRole(to)]);
  await from.inEachDatabaseWith(to, databases, (source, target) =>
    subscribe(source, target, publisher, !pair.hasSwitched),
  );
  if (pair.hasSwitched) await awaitWorkers(to);
}

/** Gives green all but the rows, fences it, and starts the copy. Where a server must restart first, the next call goes on. */
export async function setUpGreen(sides: ObservedServers, pair: Pair): Promise<DriverFindings> {
  const [from, to] = [sides.servers.of(pair.from), sides.servers.of(pair.to)];
  const status = sides.status(pair.from);
  const { stop, warnings } = await prepareServers(sides, pair, replicatedDatabases(status).length);
  if (stop) return findings(stop);
  const databases = namesOf(status.databases);
  const errors = await publishBlue(sides, pair, databases);
  if (errors.length > 0) return findings({ errors });
  await copySchema(sides.context, from, to, await preparePublisher(from, pair.from.address), databases);
  // The record of which role is which must be there before one is renamed.
  await sides.syncWhileServing(pair);
  await hastenCopy(to, replicatedDatabases(status).length);
  await raiseFence(to);
  await startStreams(sides, pair);
  return findings({ warnings });
}

/** Takes all that is ours off a server, but for the fence. */
export async function removeReplication(server: Server): Promise<void> {
  const databases = await server.databases();
  await server.inEachDatabase(databases, unsubscribe);
  await server.control.rows(`drop role if exists ${REPLICATION_ROLE}`);
  await dropSlots(server);
  await server.inEachDatabase(databases, removeDdlGuard);
  await lowerSettings(server);
}
