import { createHash, randomBytes } from 'node:crypto';
import { EngineError, type Pair, type Side } from '../../driver.js';
import type { Settings } from '../connection/config.js';
import { applySettings, readSettings } from '../connection/config.js';
import { memoryLimit } from '../connection/container.js';
import type { Info } from '../connection/info.js';
import { infoOf, type Server } from '../connection/server.js';
import { originOf, tlsReplication } from '../notes.js';
import { isSureToLoad } from '../view.js';
import { AS_FOLLOWER, LINK_USER, roomForStream } from './overrides.js';

/** In seconds: how long the source waits before it forks for a full copy that we have not asked for. */
const SYNC_DELAY = 5;

export function addressOf({ name, address }: Side): string {
  if (!address) throw new EngineError(`the Service that leads to statefulset/${name} has no address yet`);
  return address;
}

async function makeRoom({ connection, container }: Server, used: number): Promise<void> {
  const current = await readSettings(connection, 'maxmemory', 'repl-backlog-size', 'client-output-buffer-limit');
  await applySettings(connection, roomForStream(current, used, memoryLimit(container)));
}

function wayOfLoading(follower: Info, source: Info, { save, appendonly }: Settings): string {
  // Unless it has modules, it keeps its data and its dump.rdb when a snapshot turns out to be unreadable.
  if (!isSureToLoad(follower, source)) return 'swapdb';
  // A server that is meant to keep nothing must not find our copy on its disk at its next start.
  return save || appendonly === 'yes' ? 'disabled' : 'on-empty-db';
}

/** A copy that fails is asked for again at once. Only a source that sends it without its disk waits before it forks. */
async function paceCopies({ connection }: Server, original: Settings = {}): Promise<void> {
  const current = await readSettings(connection, 'repl-diskless-sync-delay');
  await applySettings(connection, {
    'repl-diskless-sync-delay': String(Math.max(Number(current['repl-diskless-sync-delay']), SYNC_DELAY)),
    // What has not been noted could not be put back.
    ...('repl-diskless-sync' in original && { 'repl-diskless-sync': 'yes', 'repl-diskless-sync-max-replicas': '0' }),
  });
}

/** Does all but REPLICAOF, so it changes nothing for the clients of either. */
export async function readyLink(source: Server, follower: Server, pair: Pair, masteruser: string): Promise<void> {
  const [sourceInfo, followerInfo, current] = await Promise.all([
    infoOf(source, 'server', 'memory', 'modules'),
    infoOf(follower, 'server', 'memory', 'modules'),
    readSettings(follower.connection, 'masterauth', 'save', 'appendonly'),
  ]);
  // A password of the user's stays, since there is no safe place to keep it in until it could be put back.
  const masterauth = current.masterauth || randomBytes(24).toString('hex');
  const hash = createHash('sha256').update(masterauth).digest('hex');
  const used = Math.max(sourceInfo.number('used_memory'), followerInfo.number('used_memory'));
  await Promise.all([
    paceCopies(source, originOf(pair.from, pair)?.settings),
    makeRoom(source, used),
    makeRoom(follower, used),
    applySettings(follower.connection, {
      ...AS_FOLLOWER,
      ...tlsReplication(pair),
      'repl-diskless-load': wayOfLoading(followerInfo, sourceInfo, current),
      masteruser,
      masterauth,
    }),
  ]);
  const rights = ['ping', 'replconf', 'psync', 'sync'].filter((name) => source.commands.known.has(name));
  await source.connection.send(
    'ACL',
    'SETUSER',
    LINK_USER,
    'reset',
    'on',
    `#${hash}`,
    ...rights.map((name) => `+${name}`),
  );
}
