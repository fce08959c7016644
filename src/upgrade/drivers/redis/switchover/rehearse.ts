import { randomBytes } from 'node:crypto';
import { type DriverFindings, findings, isText, type Pair, PermanentError } from '../../driver.js';
import { delay } from '../../timing.js';
import { carryConfiguration } from '../configuration/copy.js';
import { Refusal, textsOf } from '../connection/connection.js';
import type { Info } from '../connection/info.js';
import type { Server, Servers } from '../connection/server.js';
import { noteOrigin, originOf } from '../notes.js';
import { read } from '../observe.js';
import { addressOf, readyLink } from '../replication/link.js';
import { LINK_USER } from '../replication/overrides.js';
import { gatherMembers, keepMembers } from '../replication/replicas.js';
import { viewOf } from '../view.js';

/** In milliseconds. The server does nothing else while it waits, so it begins with little patience. */
const PATIENCE = [50, 150, 400];
const BETWEEN_TRIES = 500;

/**
 * MIGRATE is the only way to have a primary connect somewhere, and it needs a key. Ours exists only within the
 * transaction, and the other side refuses it, being a replica. Any answer at all proves the way.
 */
async function proveReach({ connection, clock }: Server, { to, port }: Pair): Promise<Partial<DriverFindings>> {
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
    await delay(clock, BETWEEN_TRIES);
  }
  return {
    errors: [
      `${connection.where} cannot connect to ${way}, so there would be no way back; look for a NetworkPolicy between them`,
    ],
  };
}

/** A server that follows ignores its `maxmemory`. Once it serves, it evicts what is over, or refuses writes. */
function memoryObstacle(to: Server, own: Info, theirs: Info): string | false {
  const [limit, used] = [own.number('maxmemory'), own.number('used_memory') - own.number('mem_not_counted_for_evict')];
  const isTighter = limit > 0 && limit < (theirs.number('maxmemory') || Number.POSITIVE_INFINITY);
  return (
    isTighter && used > limit && `${to.connection.where} holds more than its maxmemory of ${limit} bytes, so raise that`
  );
}

export async function rehearse(servers: Servers, pair: Pair, isForced: boolean): Promise<DriverFindings> {
  const [from, to] = [servers.leader(pair.from, pair), servers.leader(pair.to, pair)];
  const carried = await carryConfiguration(servers, pair);
  const reverse = { ...pair, from: pair.to, to: pair.from };
  const [source, follower] = await Promise.all([read(from), read(to), readyLink(to, from, reverse, LINK_USER)]);
  const lacks = [...carried.errors, memoryObstacle(to, follower.info, source.info)].filter(isText);
  if (pair.hasSwitched && lacks.length > 0 && !isForced)
    throw new PermanentError(`${lacks.join('; ')}. --force goes back all the same`, carried);

  const rivals = await keepMembers(servers, pair.from, pair);
  await gatherMembers(servers, pair.to, pair);
  const { dropped } = viewOf(
    { ...follower, name: pair.to.name },
    { address: pair.from.address, reading: source },
    pair,
  );
  const remarks = [
    { ...carried, errors: [] },
    pair.hasSwitched ? { warnings: lacks } : { errors: lacks },
    await proveReach(from, pair),
  ];
  for (const { connection } of rivals)
    remarks.push({ errors: [`${connection.where} has become a primary too, and its writes would be left behind`] });
  if (dropped) remarks.push({ errors: [`statefulset/${pair.to.name} ${dropped}`] });
  // Its errors count from here, since it is about to follow. Its statistics may have been reset while it served.
  const origin = pair.hasSwitched ? undefined : originOf(pair.from, pair);
  if (origin) {
    const [incarnation, errors] = [source.info.text('run_id'), source.info.number('unexpected_error_replies')];
    remarks.push({ notes: noteOrigin(pair.from, { ...origin, incarnation, errors }) });
  }
  return findings(...remarks);
}
