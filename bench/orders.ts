import { setTimeout as sleep } from 'node:timers/promises';
import { DemoFailure, type Stage } from '../demo/stage.js';

export const OLD_POSTGRES = 'postgres:16.14';
export const NEW_POSTGRES = 'postgres:18.4';
const WRITERS = ['w0', 'w1'];
const ORDERS = 'create table orders (id bigint generated always as identity primary key)';

// Each holds its connection until that breaks. pgbench gives up at any error, so it is started again.
const INSERT = `for _ in $(seq 5000); do echo 'insert into orders default values returning id \\watch 0.01' | psql -Atq; sleep 0.01; done`;
const PGBENCH = 'for _ in $(seq 5000); do pgbench -n -c 2 -R 100 -T 1200 >/dev/null 2>&1; sleep 0.1; done';
const BALANCES = [
  'abalance from pgbench_accounts',
  'tbalance from pgbench_tellers',
  'bbalance from pgbench_branches',
  'delta from pgbench_history',
]
  .map((amount) => `(select coalesce(sum(${amount.replace(' from', '), 0) from')})`)
  .join(', ');

type Kubectl = Stage['kubectl'];

export interface DatabaseTally {
  version: string;
  acknowledged: number;
  /** The longest that a writer went between two acknowledged writes, in milliseconds. */
  longestStall: number;
}

/** Clients of a Service, as the superuser of examples/postgres.yaml. With a scale, pgbench is among them. */
export async function startOrders(kubectl: Kubectl, scale: number, host = 'db'): Promise<void> {
  const local = (...command: string[]) => kubectl('exec', 'db-0', '--', ...command, '-U', 'postgres', 'shop');
  await local('psql', '-c', ORDERS);
  if (scale > 0) await local('pgbench', '--initialize', '--quiet', `--scale=${scale}`);
  const variables = { PGHOST: host, PGUSER: 'postgres', PGDATABASE: 'shop', PGCONNECT_TIMEOUT: '2' };
  const env = [
    ...Object.entries(variables).map(([name, value]) => ({ name, value })),
    { name: 'PGPASSWORD', valueFrom: { secretKeyRef: { name: 'db', key: 'password' } } },
  ];
  const client = (name: string, script: string) => ({ name, image: NEW_POSTGRES, command: ['sh', '-c', script], env });
  const containers = [
    ...WRITERS.map((name) => client(name, INSERT)),
    ...(scale > 0 ? [client('pgbench', PGBENCH)] : []),
  ];
  const spec = { containers, restartPolicy: 'Never', terminationGracePeriodSeconds: 0, activeDeadlineSeconds: 1200 };
  await kubectl('run', 'orders', `--image=${NEW_POSTGRES}`, `--overrides=${JSON.stringify({ spec })}`);
  await kubectl('wait', 'pod/orders', '--for=condition=Ready', '--timeout=120s');
  await ordersSeenBy(kubectl, 'w0');
}

/** Through the Service. */
export async function query(kubectl: Kubectl, sql: string): Promise<string> {
  return (await kubectl('exec', 'orders', '-c', 'w0', '--', 'psql', '-Atq', '-v', 'ON_ERROR_STOP=1', '-c', sql)).trim();
}

async function ordersSeenBy(kubectl: Kubectl, writer: string): Promise<{ at: number; id: string }[]> {
  const asked = Date.now();
  for (let tries = 0; tries < 40; tries++) {
    await sleep(250);
    const log = await kubectl('logs', 'orders', '-c', writer, '--timestamps');
    const orders = [...log.matchAll(/^(\S+) (\d+)$/gm)].map(([, at = '', id = '']) => ({ at: Date.parse(at), id }));
    if ((orders.at(-1)?.at ?? 0) > asked) return orders;
  }
  throw new DemoFailure(`writer ${writer} no longer writes`);
}

/** It throws where an acknowledged order is missing, an id came twice, or pgbench's balances differ. Stalls count from a time. */
export async function tallyOrders(kubectl: Kubectl, since = 0): Promise<DatabaseTally> {
  const logs = await Promise.all(WRITERS.map((writer) => ordersSeenBy(kubectl, writer)));
  const ids = logs.flat().map(({ id }) => id);
  if (new Set(ids).size < ids.length) throw new DemoFailure('a sequence gave out an id twice');
  const kept = new Set((await query(kubectl, 'select id from orders')).split('\n'));
  const lost = ids.filter((id) => !kept.has(id));
  if (lost.length > 0) throw new DemoFailure(`${lost.length} acknowledged orders were lost`);
  if (await query(kubectl, "select to_regclass('pgbench_history')")) {
    const sums = (await query(kubectl, `select ${BALANCES}`)).split('|');
    if (new Set(sums).size > 1) throw new DemoFailure(`pgbench's balances differ: ${sums.join(', ')}`);
  }
  const gaps = logs.flatMap((log) => log.map(({ at }, i) => at - Math.max(log[i - 1]?.at ?? at, since)));
  const longestStall = gaps.reduce((longest, gap) => Math.max(longest, gap), 0);
  return { version: await query(kubectl, 'show server_version'), acknowledged: ids.length, longestStall };
}
