import { isIP } from 'node:net';
import type { Memo, Pair, Side } from '../driver.js';
import { addressOf } from './link.js';
import { type Origin, originOf, tlsReplication } from './notes.js';
import { infoOf, type Server, type Servers } from './servers.js';
import { applySettings, readSettings } from './settings.js';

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

/** `model` is a replica of the other side, whose login serves for a pod that was not started as a replica. */
export async function gatherMembers(servers: Servers, side: Side, memo: Memo, model?: Server): Promise<void> {
  for (const member of servers.members(side, memo)) {
    const info = await infoOf(member, 'replication', 'persistence');
    if (info.follows(side.address, memo.port) || info.isLoading) continue;
    const login = info.isPrimary && model ? await readSettings(model.connection, 'masteruser', 'masterauth') : {};
    await applySettings(member.connection, { ...login, ...tlsReplication(memo) });
    await member.connection.send('REPLICAOF', addressOf(side), memo.port);
  }
}

export async function releaseMembers(servers: Servers, side: Side, memo: Memo): Promise<void> {
  const upstream = originOf(side, memo)?.upstream;
  if (!upstream) return;
  for (const { connection } of servers.members(side, memo)) {
    await applySettings(connection, upstream.settings);
    await connection.send('REPLICAOF', upstream.host, upstream.port);
  }
}
