import { createHash, randomBytes } from 'node:crypto';
import { EngineError, type Pair, type Side } from '../../driver.js';
import type { Settings } from '../connection/config.js';
import { applySettings, readSettings } from '../connection/config.js';
import { memoryLimit } from '../connection/container.js';
import type { Info } from '../connection/info.js';
import { infoOf, type Server } from '../connection/server.js';
import { initialStateOf, tlsReplication } from '../notes.js';
import { isRdbCompatible } from '../view.js';
import { REPLICA_SETTINGS, REPLICATION_USER, replicationBufferSettings } from './overrides.js';

/** In seconds: how long the source waits before it forks for a full sync that we have not asked for. */
const SYNC_DELAY = 5;

export function addressOf({ name, address }: Side): string {
  if (!address) throw new EngineError(`the Service that leads to statefulset/${name} has no address yet`);
  return address;
}

async function growBuffers({ connection, container }: Server, used: number): Promise<void> {
  const current = await readSettings(connection, 'maxmemory', 'repl-backlog-size', 'client-output-buffer-limit');
  await applySettings(connection, replicationBufferSettings(current, used, memoryLimit(container)));
}

function disklessLoadMode(replica: Info, source: Info, { save, appendonly }: Settings): string {
  // Unless it has modules, it keeps its data and its dump.rdb when a snapshot turns out to be unreadable.
  if (!isRdbCompatible(replica, source)) return 'swapdb';
  // A server that is meant to keep nothing must not find our copy on its disk at its next start.
  return save || appendonly === 'yes' ? 'disabled' : 'on-empty-db';
}

/** A copy that fails is asked for again at once. Only a source that sends it without its disk waits before it forks. */
async function throttleFullSyncs({ connection }: Server, original: Settings = {}): Promise<void> {
  const current = await readSettings(connection, 'repl-diskless-sync-delay');
  await applySettings(connection, {
    'repl-diskless-sync-delay': String(Math.max(Number(current['repl-diskless-sync-delay']), SYNC_DELAY)),
    // What has not been noted could not be put back.
    ...('repl-diskless-sync' in original && { 'repl-diskless-sync': 'yes', 'repl-diskless-sync-max-replicas': '0' }),
  });
}

/** Does all but REPLICAOF, so it changes nothing for the clients of either. */
export async function prepareReplication(
  source: Server,
  replica: Server,
  pair: Pair,
  masteruser: string,
): Promise<void> {
  const [sourceInfo, replicaInfo, current] = await Promise.all([
    infoOf(source, 'server', 'memory', 'modules'),
    infoOf(replica, 'server', 'memory', 'modules'),
    readSettings(replica.connection, 'masterauth', 'save', 'appendonly'),
  ]);
  // A password of the user's stays, since there is no safe place to keep it in until it could be put back.
  const masterauth = current.masterauth || randomBytes(24).toString('hex');
  const hash = createHash('sha256').update(masterauth).digest('hex');
  const used = Math.max(sourceInfo.number('used_memory'), replicaInfo.number('used_memory'));
  await Promise.all([
    throttleFullSyncs(source, initialStateOf(pair.from, pair)?.settings),
    growBuffers(source, used),
    growBuffers(replica, used),
    applySettings(replica.connection, {
      ...REPLICA_SETTINGS,
      ...tlsReplication(pair),
      'repl-diskless-load': disklessLoadMode(replicaInfo, sourceInfo, current),
      masteruser,
      masterauth,
    }),
  ]);
  const rights = ['ping', 'replconf', 'psync', 'sync'].filter((name) => source.commands.known.has(name));
  await source.connection.send(
    'ACL',
    'SETUSER',
    REPLICATION_USER,
    'reset',
    'on',
    `#${hash}`,
    ...rights.map((name) => `+${name}`),
  );
}
