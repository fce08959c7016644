import { randomBytes } from 'node:crypto';
import { type DriverFindings, findings, isText, type Pair, PermanentError } from '../../driver.js';
import { delay } from '../../timing.js';
import { copyConfiguration } from '../configuration/copy.js';
import { CommandError, textsOf } from '../connection/connection.js';
import type { Info } from '../connection/info.js';
import type { Server, Servers } from '../connection/server.js';
import { initialStateNote, initialStateOf } from '../notes.js';
import { readStatus } from '../observe.js';
import { REPLICATION_USER } from '../replication/overrides.js';
import { addressOf, prepareReplication } from '../replication/prepare.js';
import { attachReplicas, repointServingReplicas } from '../replication/replicas.js';
import { viewOf } from '../view.js';

/** In milliseconds. The server does nothing else while it waits, so it begins with a short timeout. */
const MIGRATE_TIMEOUTS = [50, 150, 400];
const BETWEEN_TRIES = 500;

/**
 * MIGRATE is the only way to have a primary connect somewhere, and it needs a key. Ours exists only within the
 * transaction, and the other side refuses it, being a replica. Any answer at all proves the way.
 */
async function checkConnectivity({ connection, clock }: Server, { to, port }: Pair): Promise<Partial<DriverFindings>> {
  const key = `rollwright:${randomBytes(12).toString('hex')}`;
  const target = `port ${port} of statefulset/${to.name}`;
  for (const timeout of MIGRATE_TIMEOUTS) {
    const replies = await connection.pipeline([
      ['MULTI'],
      ['SET', key, '', 'PX', 10_000],
      ['MIGRATE', addressOf(to), port, key, 0, timeout, 'COPY'],
      ['DEL', key],
      ['EXEC'],
    ]);
    const refusal = replies.find((reply) => reply instanceof CommandError);
    if (refusal)
      return {
        warnings: [`cannot prove that ${connection.where} reaches ${target}, as a rollback needs: ${refusal.message}`],
      };
    // A connection that is refused fails only at the first write. A port that speaks TLS makes the read fail.
    if (!/error or timeout (connecting|writing)|Can't connect/.test(textsOf(replies.at(-1))[1] ?? '')) return {};
    await delay(clock, BETWEEN_TRIES);
  }
  return {
    errors: [
      `${connection.where} cannot connect to ${target}, so there would be no way back; look for a NetworkPolicy between them`,
    ],
  };
}

/** A server that follows ignores its `maxmemory`. Once it serves, it evicts what is over, or refuses writes. */
function memoryError(to: Server, own: Info, theirs: Info): string | false {
  const [limit, used] = [own.number('maxmemory'), own.number('used_memory') - own.number('mem_not_counted_for_evict')];
  const isTighter = limit > 0 && limit < (theirs.number('maxmemory') || Number.POSITIVE_INFINITY);
  return (
    isTighter && used > limit && `${to.connection.where} holds more than its maxmemory of ${limit} bytes, so raise that`
  );
}

export async function rehearse(servers: Servers, pair: Pair, isForced: boolean): Promise<DriverFindings> {
  const [from, to] = [servers.primary(pair.from, pair), servers.primary(pair.to, pair)];
  const copied = await copyConfiguration(servers, pair);
  const reverse = { ...pair, from: pair.to, to: pair.from };
  const [source, replica] = await Promise.all([
    readStatus(from),
    readStatus(to),
    prepareReplication(to, from, reverse, REPLICATION_USER),
  ]);
  const problems = [...copied.errors, memoryError(to, replica.info, source.info)].filter(isText);
  if (pair.hasSwitched && problems.length > 0 && !isForced)
    throw new PermanentError(`${problems.join('; ')}. --force goes back all the same`, copied);

  const otherPrimaries = await repointServingReplicas(servers, pair.from, pair);
  await attachReplicas(servers, pair.to, pair);
  const { dropped } = viewOf({ ...replica, name: pair.to.name }, { address: pair.from.address, status: source }, pair);
  const results = [
    { ...copied, errors: [] },
    pair.hasSwitched ? { warnings: problems } : { errors: problems },
    await checkConnectivity(from, pair),
  ];
  for (const { connection } of otherPrimaries)
    results.push({ errors: [`${connection.where} has become a primary too, and its writes would be left behind`] });
  if (dropped) results.push({ errors: [`statefulset/${pair.to.name} ${dropped}`] });
  // Its errors count from here, since it is about to follow. Its statistics may have been reset while it served.
  const initial = pair.hasSwitched ? undefined : initialStateOf(pair.from, pair);
  if (initial) {
    const [incarnation, errors] = [source.info.text('run_id'), source.info.number('unexpected_error_replies')];
    results.push({ notes: initialStateNote(pair.from, { ...initial, incarnation, errors }) });
  }
  return findings(...results);
}
