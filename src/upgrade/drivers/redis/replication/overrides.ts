import type { Settings } from '../connection/config.js';
import { applySettings, readSettings } from '../connection/config.js';
import type { Connection } from '../connection/connection.js';

/** The ACL user that one side replicates from the other as. A restart forgets it, and so ends the stream for good. */
export const REPLICATION_USER = 'rollwright-link';

/** No server has this user. A replica that logs in as it keeps the link that it has, and gets no other. */
export const PAUSED_USER = `${REPLICATION_USER}-paused`;

/** What a primary needs while it follows or is sealed. */
export const REPLICA_SETTINGS: Settings = {
  'replica-read-only': 'yes',
  // Without it PING fails while there is no link, and a liveness probe would restart the server.
  'replica-serve-stale-data': 'yes',
  'replica-ignore-maxmemory': 'yes',
  // A command that it does not know must be counted, and not crash it.
  'propagation-error-behavior': 'ignore',
};

/** All that we may change on a primary, but for `masterauth`, whose value cannot be noted. */
const CHANGED = [
  ...Object.keys(REPLICA_SETTINGS),
  'masteruser',
  'tls-replication',
  'repl-diskless-load',
  'repl-diskless-sync',
  'repl-diskless-sync-delay',
  'repl-diskless-sync-max-replicas',
  'repl-backlog-size',
  'client-output-buffer-limit',
];

/** The one class of `client-output-buffer-limit` that we change. */
const REPLICA_BUFFER = 'client-output-buffer-limit slave';

export function isOverridden(name: string): boolean {
  return CHANGED.includes(name) || name === REPLICA_BUFFER;
}

/** What `cleanUp` is to leave on a primary: what it had, with those of the copied settings that we override till then. */
export function withCopiedSettings(original: Settings, copied: Settings): Settings {
  const { [REPLICA_BUFFER]: limits, ...others } = copied;
  return {
    ...original,
    ...Object.fromEntries(Object.entries(others).filter(([name]) => isOverridden(name))),
    ...(limits && { 'client-output-buffer-limit': `slave ${limits}` }),
  };
}

const MIB = 2 ** 20;
const LARGEST_BACKLOG = 64 * MIB;
const LARGEST_BUFFER = 1024 * MIB;

/** What `cleanUp` puts back. A `masterauth` that is set is never changed, so it need not be remembered. */
export async function originalSettings(connection: Connection): Promise<Settings> {
  const { masterauth, ...settings } = await readSettings(connection, ...CHANGED, 'masterauth');
  const isLeftOver = settings.masteruser === REPLICATION_USER || settings.masteruser === PAUSED_USER;
  return { ...settings, ...(isLeftOver && { masteruser: '' }), ...(!masterauth && { masterauth: '' }) };
}

/** The buffer limits of other clients than replicas may have been changed since, and not by us. */
export async function restoreSettings(connection: Connection, original: Settings): Promise<void> {
  const limits = original['client-output-buffer-limit']?.match(/(slave|replica)( \d+){3}/)?.[0];
  await applySettings(connection, { ...original, ...(limits && { 'client-output-buffer-limit': limits }) });
}

/**
 * Room for the writes made during a copy or a broken link, out of memory that is to spare. The backlog counts toward
 * `maxmemory`, so too large a one would evict keys.
 */
export function replicationBufferSettings(current: Settings, used: number, limit: number): Settings {
  const belowMaxmemory = (Number(current.maxmemory) || Infinity) - used;
  const backlog = Math.min(LARGEST_BACKLOG, belowMaxmemory / 4, (limit - used) / 8);
  const hard = Number(current['client-output-buffer-limit']?.match(/(?:slave|replica) (\d+)/)?.[1]);
  const buffer = Math.floor(Math.min(LARGEST_BUFFER, (limit - used) / 2));
  return {
    'repl-backlog-size': String(Math.max(Number(current['repl-backlog-size']), Math.floor(backlog))),
    ...(hard > 0 && buffer > hard && { 'client-output-buffer-limit': `replica ${buffer} 0 0` }),
  };
}
