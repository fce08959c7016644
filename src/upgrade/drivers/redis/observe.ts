import {
  type DriverState,
  reasonOf,
  type Side,
  type SideObservation,
  type SideObservations,
  type Sides,
} from '../driver.js';
import { withTimeout } from '../timing.js';
import { textsOf } from './connection/connection.js';
import { Info } from './connection/info.js';
import { infoOf, leaderPod, memberPods, type Server, type Servers } from './connection/server.js';
import type { CopyAttempts } from './replication/full-sync-attempts.js';
import { LINK_USER, PAUSED_USER } from './replication/overrides.js';
import { copyPositionOf, membersOf, type Reading, viewOf } from './view.js';

const SECTIONS = ['server', 'memory', 'persistence', 'stats', 'replication', 'commandstats', 'keyspace'];
/** In milliseconds. While writes stand still, a leader that hangs is given up sooner, and no other pod is waited for. */
const LIMITS = { usual: { leader: undefined, members: 2000 }, hurried: { leader: 1000, members: 0 } };

interface Look {
  side: Side | undefined;
  reading?: Reading;
  reason?: string;
  members: Info[];
}

/** The section on modules can take a server long to write, so it is left out where time counts. */
export async function read({ connection, commands }: Server, pace: keyof typeof LIMITS = 'usual'): Promise<Reading> {
  const [info, users, login] = await connection.all(
    [
      ['INFO', ...SECTIONS, ...(pace === 'usual' ? ['modules'] : [])],
      ['ACL', 'USERS'],
      ['CONFIG', 'GET', 'masteruser'],
    ],
    LIMITS[pace].leader,
  );
  const hasLinkUser = textsOf(users).includes(LINK_USER);
  return { info: new Info(info), hasLinkUser, isPaused: textsOf(login).includes(PAUSED_USER), commands };
}

async function look(
  servers: Servers,
  side: Side | undefined,
  memo: DriverState,
  pace: keyof typeof LIMITS,
): Promise<Look> {
  const members: Info[] = [];
  if (!side) return { side, members, reason: 'it does not exist' };
  const pod = leaderPod(side, memo);
  if (!pod) return { side, members, reason: `it has no pod/${side.name}-${memo.leader}` };
  const asked = Promise.allSettled(
    memberPods(side, memo).map(async (member) =>
      members.push(await infoOf(await servers.connect(member, memo), 'replication', 'persistence')),
    ),
  );
  try {
    const server = await servers.connect(pod, memo);
    const reading = await read(server, pace);
    if (reading.info.isLoading && reading.info.isPrimary) return { side, members, reason: 'it is loading its data' };
    await withTimeout(server.clock, LIMITS[pace].members, asked, 'a replica').catch(() => {});
    return { side, reading, members };
  } catch (error) {
    return { side, members, reason: reasonOf(error) };
  }
}

/** By the run id of a leader. */
type Attempts = (runId: string) => CopyAttempts;

function sightingOf(
  { side, reading, reason = '', members }: Look,
  other: Look,
  memo: DriverState,
  attemptsOf: Attempts,
): SideObservation {
  if (!side || !reading) return { reason };
  const { info } = reading;
  const attempts = attemptsOf(info.text('run_id'));
  attempts.noteLink(info.isLinked);
  const view = viewOf(
    { ...reading, name: side.name },
    { address: other.side?.address, reading: other.reading },
    memo,
    attempts,
  );
  const copyPosition = copyPositionOf(info, members, attempts);
  return { view: { ...view, members: membersOf(side, info, members, memo), copyPosition } };
}

export async function observe(
  servers: Servers,
  sides: Sides,
  memo: DriverState,
  pace: keyof typeof LIMITS,
  attemptsOf: Attempts,
): Promise<SideObservations> {
  servers.keepOnly([...(sides.blue?.pods ?? []), ...(sides.green?.pods ?? [])]);
  const [blue, green] = await Promise.all([
    look(servers, sides.blue, memo, pace),
    look(servers, sides.green, memo, pace),
  ]);
  return { blue: sightingOf(blue, green, memo, attemptsOf), green: sightingOf(green, blue, memo, attemptsOf) };
}
