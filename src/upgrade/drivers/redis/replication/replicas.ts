import { isIP } from 'node:net';
import { hasCondition } from '../../../../verdict/pods/pod.js';
import { type DriverState, EngineError, type Pair, type Side } from '../../driver.js';
import type { Settings } from '../connection/config.js';
import { applySettings, readSettings } from '../connection/config.js';
import { infoOf, memberPods, type Server, type Servers } from '../connection/server.js';
import { type Origin, originOf, tlsReplication } from '../notes.js';
import { addressOf } from './link.js';

// A side's other pods. The names by which they know their leader move with the user's Services, so for the time of the
// upgrade they follow it through ours.

type Upstream = NonNullable<Origin['upstream']>;

export async function upstreamOf([member]: Server[]): Promise<Upstream | undefined> {
  if (!member) return undefined;
  const [info, settings] = await Promise.all([
    infoOf(member, 'replication'),
    readSettings(member.connection, 'tls-replication'),
  ]);
  return { host: info.text('master_host'), port: info.number('master_port'), settings };
}

/** `to` is a copy of `from`, so its configuration may name a pod that will be gone. */
export function lastingUpstream(found: Upstream | undefined, pair: Pair): Upstream {
  const { from, to, leader, port } = pair;
  const own = `${to.name}-${leader}.${to.statefulSet.spec?.serviceName}`;
  const host = found?.host ?? '';
  const namesPod = [from, to].some(({ name }) => host.split('.')[0]?.replace(/-\d+$/, '-') === `${name}-`);
  const lasts = `${host}.`.startsWith(`${own}.`) || (host !== '' && !namesPod && !isIP(host));
  return found && lasts ? found : { host: own, port, settings: tlsReplication(pair) };
}

async function standing(servers: Servers, side: Side, memo: DriverState) {
  return Promise.all(
    servers.members(side, memo).map(async (member) => {
      const info = await infoOf(member, 'replication', 'persistence');
      return { member, info, isOurs: info.follows(side.address, memo.port) };
    }),
  );
}

async function repoint({ connection }: Server, { host, port, settings }: Upstream): Promise<void> {
  await applySettings(connection, settings);
  await connection.send('REPLICAOF', host, port);
}

function throughLink(side: Side, memo: DriverState, login: Settings = {}): Upstream {
  return { host: addressOf(side), port: memo.port, settings: { ...login, ...tlsReplication(memo) } };
}

/** For the side that does not serve. `model` is a replica of the other, and lends its login to a pod that is none. */
export async function gatherMembers(servers: Servers, side: Side, memo: DriverState, model?: Server): Promise<void> {
  for (const { member, info, isOurs } of await standing(servers, side, memo)) {
    if (isOurs || info.isLoading) continue;
    const login = info.isPrimary && model ? await readSettings(model.connection, 'masteruser', 'masterauth') : {};
    await repoint(member, throughLink(side, memo, login));
  }
}

/** For the side that serves. Resolves to the pods that are primaries, which may hold writes and so are left alone. */
export async function keepMembers(servers: Servers, side: Side, memo: DriverState): Promise<Server[]> {
  const members = await standing(servers, side, memo);
  for (const { member, info, isOurs } of members) {
    if (!isOurs && !info.isLoading && !info.isPrimary) await repoint(member, throughLink(side, memo));
  }
  return members.filter(({ info }) => info.isPrimary).map(({ member }) => member);
}

/** One that has restarted, or that someone has moved, is no longer ours to move. */
export async function releaseMembers(servers: Servers, side: Side, memo: DriverState): Promise<void> {
  const upstream = originOf(side, memo)?.upstream;
  if (!upstream) return;
  if (servers.members(side, memo).length < memberPods(side, memo).filter((pod) => hasCondition(pod, 'Ready')).length)
    throw new EngineError(`a replica of statefulset/${side.name} does not answer, and may still follow our Service`);
  for (const { member, isOurs } of await standing(servers, side, memo)) if (isOurs) await repoint(member, upstream);
}
