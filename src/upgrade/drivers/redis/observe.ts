import { type Memo, reasonOf, type Side, type Sides, type Sighting, type Sightings } from '../driver.js';
import { textsOf, within } from './connection/connection.js';
import { Info } from './connection/info.js';
import { infoOf, leaderPod, memberPods, type Server, type Servers } from './connection/servers.js';
import { LINK_USER } from './settings.js';
import { membersOf, type Reading, viewOf } from './view.js';

const SECTIONS = ['server', 'memory', 'persistence', 'stats', 'replication', 'commandstats', 'keyspace'];
/** In milliseconds. While writes stand still, a leader that hangs is given up sooner, and no other pod is waited for. */
const LIMITS = { usual: { leader: undefined, members: 2000 }, hurried: { leader: 1000, members: 0 } };

interface Look {
  side: Side | undefined;
  reading?: Reading;
  reason?: string;
  members: Info[];
}

export async function read({ connection, commands }: Server, limit?: number): Promise<Reading> {
  const [info, users] = await connection.all(
    [
      ['INFO', ...SECTIONS],
      ['ACL', 'USERS'],
    ],
    limit,
  );
  return { info: new Info(info), hasLinkUser: textsOf(users).includes(LINK_USER), commands };
}

async function look(servers: Servers, side: Side | undefined, memo: Memo, pace: keyof typeof LIMITS): Promise<Look> {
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
    const reading = await read(await servers.connect(pod, memo), LIMITS[pace].leader);
    if (reading.info.isLoading && reading.info.isPrimary) return { side, members, reason: 'it is loading its data' };
    await within(LIMITS[pace].members, asked, 'a replica').catch(() => {});
    return { side, reading, members };
  } catch (error) {
    return { side, members, reason: reasonOf(error) };
  }
}

function sightingOf({ side, reading, reason = '', members }: Look, other: Look, memo: Memo): Sighting {
  if (!side || !reading) return { reason };
  const view = viewOf({ ...reading, name: side.name }, { address: other.side?.address, reading: other.reading }, memo);
  return { view: { ...view, members: membersOf(side, reading.info, members, memo) } };
}

export async function observe(
  servers: Servers,
  sides: Sides,
  memo: Memo,
  pace: keyof typeof LIMITS,
): Promise<Sightings> {
  servers.keepOnly([...(sides.blue?.pods ?? []), ...(sides.green?.pods ?? [])]);
  const [blue, green] = await Promise.all([
    look(servers, sides.blue, memo, pace),
    look(servers, sides.green, memo, pace),
  ]);
  return { blue: sightingOf(blue, green, memo), green: sightingOf(green, blue, memo) };
}
