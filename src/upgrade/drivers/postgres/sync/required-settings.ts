// The settings that replication needs. ALTER SYSTEM works with every image, where arguments would replace the start script
// of some, and no chart knows of it.

import type { Server } from '../connection/server.js';
import { literal, QueryError } from '../connection/session.js';
import { reloadConfiguration } from './reload.js';
import { alterSystem, ORIGINAL, readSettings } from './server-settings.js';

export interface Shortfall {
  name: string;
  wanted: string;
  running: string;
  /** Else it would only be too low after a restart. */
  isLowNow: boolean;
  isArgument: boolean;
}

/** Each side both publishes and subscribes, with one stream for each database that has tables, and one to copy with. `slots` are those of a switch. */
export async function shortfallsOf(server: Server, streams: number, standbys: number, slots = 0): Promise<Shortfall[]> {
  const { running, entries } = await readSettings(server);
  const number = (name: string) => Number(running.get(name)?.value);
  const copiers = Math.max(number('max_sync_workers_per_subscription'), 1);
  const workers = Math.max(Math.min(number('max_logical_replication_workers'), streams * (1 + copiers)), streams + 1);
  const least = {
    wal_level: 'logical',
    max_logical_replication_workers: streams + 1,
    max_worker_processes: streams + 2,
    max_sync_workers_per_subscription: 1,
    max_replication_slots: Math.max(workers, slots) + standbys,
    max_wal_senders: workers + standbys,
    max_active_replication_origins: workers,
  };
  return Object.entries(least).flatMap(([name, wanted]) => {
    const setting = running.get(name);
    if (!setting) return [];
    const { value, isArgument, builtIn } = setting;
    const isLow = (one: string) => (typeof wanted === 'number' ? Number(one) < wanted : one.toLowerCase() !== wanted);
    const next = isArgument ? value : (entries.get(name)?.value ?? builtIn);
    return isLow(value) || isLow(next)
      ? [{ name, wanted: String(wanted), running: value, isLowNow: isLow(value), isArgument }]
      : [];
  });
}

/** A standby stops replaying if it has less of these than its primary. */
const BIND_STANDBYS = ['max_worker_processes', 'max_wal_senders'];

/** Why we cannot raise them, and the cure. `restartBlocker` says why the server must not be restarted. */
export function shortfallErrors(
  { where }: Server,
  shortfalls: readonly Shortfall[],
  hasStandbys: boolean,
  restartBlocker?: string,
): string[] {
  return shortfalls
    .filter(({ isLowNow }) => isLowNow)
    .flatMap(({ name, wanted, running, isArgument }) => {
      const [problem, byHand] = [`${where} has ${name} = ${running}`, `run: ALTER SYSTEM SET ${name} = ${wanted};`];
      if (isArgument) return `${problem}; make that "-c ${name}=${wanted}" where its command line is given`;
      if (hasStandbys && BIND_STANDBYS.includes(name))
        return `${problem}; on each standby and then on it, ${byHand} and restart`;
      return restartBlocker ? `${problem}; ${restartBlocker}, or ${byHand} and restart it` : [];
    });
}

/** The original is noted first, in the same file, so that it can be put back after a kill. */
export async function raiseSettings(
  server: Server,
  shortfalls: readonly Pick<Shortfall, 'name' | 'wanted'>[],
): Promise<void> {
  if (shortfalls.length === 0) return;
  const { entries } = await readSettings(server);
  for (const { name, wanted } of shortfalls) {
    const entry = entries.get(name);
    if (!entries.has(ORIGINAL + name))
      await alterSystem(server, ORIGINAL + name, entry?.place === 'auto' ? entry.value : 'unset', false);
    await alterSystem(server, name, wanted, true);
  }
}

/** They stay in effect until the server's next start. With a logical slot that someone has made meanwhile, it would not start without them. */
export async function lowerSettings(server: Server, only = ''): Promise<void> {
  const hasSlot =
    (await server.control.rows("select from pg_replication_slots where slot_type = 'logical'")).length > 0;
  const noted = [...(await readSettings(server)).entries].filter(([name]) => name.startsWith(ORIGINAL + only));
  if (noted.length === 0) return;
  for (const [name, { value }] of noted.toReversed()) {
    if (!hasSlot || only)
      await alterSystem(server, name.slice(ORIGINAL.length), value === 'unset' ? undefined : value, true);
    await alterSystem(server, name, undefined, false);
  }
  await reloadConfiguration(server);
}

export const RETRY_INTERVAL = 'wal_retrieve_retry_interval';

/** With several databases the copy's workers run short, and each table that finds none would wait 5 s for its next try. */
export async function hastenCopy(green: Server, streams: number): Promise<void> {
  if (streams < 2) return;
  await raiseSettings(green, [{ name: RETRY_INTERVAL, wanted: '200ms' }]);
  await reloadConfiguration(green);
}

/** Stops the server, for the kubelet to start it again. */
export async function restartServer(server: Server): Promise<void> {
  // It then has little left to write while it is down.
  await server.control.withoutTimeout('checkpoint');
  const stop = 'read -r pid <postmaster.pid; kill -INT "$pid"';
  await server.control.rows(`copy (select where false) to program ${literal(stop)}`).catch((error: unknown) => {
    if (!(error instanceof QueryError && error.isRetriable)) throw error;
  });
  server.close();
}
