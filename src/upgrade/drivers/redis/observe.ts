import {
  type DriverState,
  reasonOf,
  type Side,
  type SideObservation,
  type SideObservations,
  type Sides,
} from '../driver.js';
import { podsOf, primaryPod, replicaPods } from '../replicas.js';
import { withTimeout } from '../timing.js';
import { textsOf } from './connection/connection.js';
import { Info } from './connection/info.js';
import { infoOf, type Server, type Servers } from './connection/server.js';
import type { FullSyncAttempts } from './replication/full-sync-attempts.js';
import { PAUSED_USER, REPLICATION_USER } from './replication/overrides.js';
import { copyPositionOf, replicaSyncState, type ServerStatus, viewOf } from './view.js';

const SECTIONS = ['server', 'memory', 'persistence', 'stats', 'replication', 'commandstats', 'keyspace'];
/** In milliseconds. While writes stand still, a primary that hangs is given up sooner, and no other pod is waited for. */
const TIMEOUTS = { normal: { primary: undefined, replicas: 2000 }, switchover: { primary: 1000, replicas: 0 } };

interface SideStatus {
  side: Side | undefined;
  status?: ServerStatus;
  reason?: string;
  replicas: Info[];
}

/** The section on modules can take a server long to write, so it is left out where time counts. */
export async function readStatus(
  { connection, commands }: Server,
  mode: keyof typeof TIMEOUTS = 'normal',
): Promise<ServerStatus> {
  const [info, users, login] = await connection.pipelineOrThrow(
    [
      ['INFO', ...SECTIONS, ...(mode === 'normal' ? ['modules'] : [])],
      ['ACL', 'USERS'],
      ['CONFIG', 'GET', 'masteruser'],
    ],
    TIMEOUTS[mode].primary,
  );
  const hasReplicationUser = textsOf(users).includes(REPLICATION_USER);
  return { info: new Info(info), hasReplicationUser, isPaused: textsOf(login).includes(PAUSED_USER), commands };
}

async function readSide(
  servers: Servers,
  side: Side | undefined,
  state: DriverState,
  mode: keyof typeof TIMEOUTS,
): Promise<SideStatus> {
  const replicas: Info[] = [];
  if (!side) return { side, replicas, reason: 'it does not exist' };
  const pod = primaryPod(side, state);
  if (!pod) return { side, replicas, reason: `it has no pod/${side.name}-${state.leader}` };
  const asked = Promise.allSettled(
    replicaPods(side, state).map(async (replica) =>
      replicas.push(await infoOf(await servers.connect(replica, state), 'replication', 'persistence')),
    ),
  );
  try {
    const server = await servers.connect(pod, state);
    const status = await readStatus(server, mode);
    if (status.info.isLoading && status.info.isPrimary) return { side, replicas, reason: 'it is loading its data' };
    await withTimeout(server.clock, TIMEOUTS[mode].replicas, asked, 'a replica').catch(() => {});
    return { side, status, replicas };
  } catch (error) {
    return { side, replicas, reason: reasonOf(error) };
  }
}

/** By the run id of a primary. */
type Attempts = (runId: string) => FullSyncAttempts;

function observationOf(
  { side, status, reason = '', replicas }: SideStatus,
  other: SideStatus,
  state: DriverState,
  attemptsOf: Attempts,
): SideObservation {
  if (!side || !status) return { reason };
  const { info } = status;
  const attempts = attemptsOf(info.text('run_id'));
  attempts.recordLinkStatus(info.isLinkUp);
  const view = viewOf(
    { ...status, name: side.name },
    { address: other.side?.address, status: other.status },
    state,
    attempts,
  );
  const copyPosition = copyPositionOf(info, replicas, attempts);
  return { view: { ...view, replicas: replicaSyncState(side, info, replicas, state), copyPosition } };
}

export async function observe(
  servers: Servers,
  sides: Sides,
  state: DriverState,
  mode: keyof typeof TIMEOUTS,
  attemptsOf: Attempts,
): Promise<SideObservations> {
  servers.keepOnly([sides.blue, sides.green].flatMap((side) => (side ? podsOf(side) : [])));
  const [blue, green] = await Promise.all([
    readSide(servers, sides.blue, state, mode),
    readSide(servers, sides.green, state, mode),
  ]);
  return { blue: observationOf(blue, green, state, attemptsOf), green: observationOf(green, blue, state, attemptsOf) };
}
