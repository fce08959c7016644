import { delay, withTimeout } from '../../timing.js';
import { configSet } from '../connection/config.js';
import { Info } from '../connection/info.js';
import { infoOf, type Server } from '../connection/server.js';
import { REPLICA_SETTINGS } from '../replication/overrides.js';
import { canFollow, hasCaughtUp, isSealed, UNREACHABLE_PRIMARY } from '../view.js';

// Writes stand still from the pause to the promotion, so each round trip here counts.

/** By how much the pause outlasts the drain. It runs out by itself if this process dies. */
const PAUSE_MARGIN = 1000;

export async function seal({ connection }: Server): Promise<void> {
  await connection.pipelineOrThrow([
    configSet(REPLICA_SETTINGS),
    ['REPLICAOF', ...UNREACHABLE_PRIMARY],
    ['CLIENT', 'UNPAUSE'],
  ]);
}

export async function open({ connection }: Server): Promise<void> {
  await connection.pipelineOrThrow([
    ['REPLICAOF', 'NO', 'ONE'],
    ['CLIENT', 'UNPAUSE'],
  ]);
}

async function pauseAndDrain(from: Server, to: Server, maxPause: number): Promise<boolean> {
  const { clock } = from;
  const deadline = clock.monotonic() + maxPause;
  const left = () => Math.ceil(deadline - clock.monotonic());
  const ask = () => withTimeout(clock, left(), infoOf(to, 'replication'), to.connection.where);
  const [[, reply], first] = await Promise.all([
    from.connection.pipelineOrThrow([
      ['CLIENT', 'PAUSE', maxPause + PAUSE_MARGIN, 'WRITE'],
      ['INFO', 'replication'],
    ]),
    ask(),
  ]);
  const paused = new Info(reply);
  for (let replica = first, tries = 0; !hasCaughtUp(replica, paused); replica = await ask()) {
    if (left() <= 0 || !replica.isLinkUp) return false;
    if (tries++ > 2) await delay(clock, 1);
  }
  return true;
}

export async function fence(from: Server, to: Server, maxPause: number): Promise<void> {
  let isDrained = false;
  try {
    isDrained = await pauseAndDrain(from, to, maxPause);
  } finally {
    if (!isDrained) await from.connection.send('CLIENT', 'UNPAUSE');
  }
  if (isDrained) await seal(from);
}

/** `address` and `port` lead to `to`. */
export async function promote(from: Server, to: Server, address: string | undefined, port: number): Promise<void> {
  const [[, reply], sealed] = await Promise.all([
    to.connection.pipelineOrThrow([
      ['REPLICAOF', 'NO', 'ONE'],
      ['INFO', 'server', 'replication'],
    ]),
    infoOf(from, 'server', 'replication'),
  ]);
  if (address && isSealed(sealed) && canFollow(sealed, new Info(reply)))
    await from.connection.send('REPLICAOF', address, port);
}
