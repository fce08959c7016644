import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Findings, findings, type Pair } from '../driver.js';
import { Refusal, textsOf } from './connection/connection.js';
import type { Server, Servers } from './connection/servers.js';
import { read } from './observe.js';
import { addressOf, readyLink } from './replication/link.js';
import { gatherMembers, keepMembers } from './replication/members.js';
import { LINK_USER } from './settings.js';
import { viewOf } from './view.js';

/** In milliseconds. The server does nothing else while it waits, so it begins with little patience. */
const PATIENCE = [50, 150, 400];
const BETWEEN_TRIES = 500;

/**
 * MIGRATE is the only way to have a primary connect somewhere, and it needs a key. Ours exists only within the
 * transaction, and the other side refuses it, being a replica. Any answer at all proves the way.
 */
async function proveReach({ connection }: Server, { to, port }: Pair): Promise<Partial<Findings>> {
  const key = `rollwright:${randomBytes(12).toString('hex')}`;
  const way = `port ${port} of statefulset/${to.name}`;
  for (const patience of PATIENCE) {
    const replies = await connection.attempt([
      ['MULTI'],
      ['SET', key, '', 'PX', 10_000],
      ['MIGRATE', addressOf(to), port, key, 0, patience, 'COPY'],
      ['DEL', key],
      ['EXEC'],
    ]);
    const refusal = replies.find((reply) => reply instanceof Refusal);
    if (refusal)
      return {
        warnings: [`cannot prove that ${connection.where} reaches ${way}, as a rollback needs: ${refusal.message}`],
      };
    // A connection that is refused fails only at the first write. A port that speaks TLS makes the read fail.
    if (!/error or timeout (connecting|writing)|Can't connect/.test(textsOf(replies.at(-1))[1] ?? '')) return {};
    await sleep(BETWEEN_TRIES);
  }
  return {
    obstacles: [
      `${connection.where} cannot connect to ${way}, so there would be no way back; look for a NetworkPolicy between them`,
    ],
  };
}

async function usersOf({ connection }: Server): Promise<Map<string, string[]>> {
  const lines = textsOf(await connection.send('ACL', 'LIST')).map((line) => line.split(' '));
  return new Map(lines.flatMap(([, name = '', ...rules]) => (name === LINK_USER ? [] : [[name, rules]])));
}

function loginOf(rules: string[]): string {
  return rules
    .filter((rule) => /^(#|(on|off|nopass)$)/.test(rule))
    .sort()
    .join();
}

/** Replication does not carry users. */
async function copyUsers(users: Map<string, string[]>, to: Server): Promise<Partial<Findings>[]> {
  const { connection } = to;
  const present = await usersOf(to);
  const remarks: Partial<Findings>[] = [];
  for (const [name, rules] of users) {
    const own = present.get(name);
    if (own) {
      if (loginOf(own) !== loginOf(rules))
        remarks.push({
          warnings: [`the ACL user "${name}" has other passwords on ${connection.where}, and keeps them`],
        });
      continue;
    }
    const [reply] = await connection.attempt([['ACL', 'SETUSER', name, ...rules]]);
    remarks.push(
      reply instanceof Refusal
        ? { obstacles: [`the ACL user "${name}" cannot be copied, so create it yourself: ${reply.message}`] }
        : {
            warnings: [
              `the ACL user "${name}" was copied to ${connection.where}; add it to the configuration, or a restart forgets it`,
            ],
          },
    );
  }
  return remarks;
}

export async function rehearse(servers: Servers, pair: Pair): Promise<Findings> {
  const [from, to] = [servers.leader(pair.from, pair), servers.leader(pair.to, pair)];
  const [users, source, follower] = await Promise.all([usersOf(from), read(from), read(to), readyLink(to, from, pair)]);
  const rivals = await keepMembers(servers, pair.from, pair);
  await gatherMembers(servers, pair.to, pair);
  const copied = await Promise.all([to, ...servers.members(pair.to, pair)].map((server) => copyUsers(users, server)));
  const { dropped } = viewOf(
    { ...follower, name: pair.to.name },
    { address: pair.from.address, reading: source },
    pair,
  );
  const remarks = [...copied.flat(), await proveReach(from, pair)];
  for (const { connection } of rivals)
    remarks.push({ obstacles: [`${connection.where} has become a primary too, and its writes would be left behind`] });
  if (dropped) remarks.push({ obstacles: [`statefulset/${pair.to.name} ${dropped}`] });
  return findings(...remarks);
}
