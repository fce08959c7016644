import { DemoFailure, type Stage } from '../demo/stage.js';
import type { Report } from './figure.js';
import { formatTime } from './figure.js';
import { NEW_POSTGRES, OLD_POSTGRES, startOrders, tallyOrders } from './orders.js';
import { measureRounds } from './rounds.js';

const SCALE = 10;

const FLAGS = ['--driver', 'postgres', '--image', NEW_POSTGRES];

async function withDatabase(stage: Stage, work: () => Promise<void>): Promise<void> {
  await stage.sandbox.load(OLD_POSTGRES, NEW_POSTGRES, 'pgbouncer:1');
  await stage.kubectl('apply', '-f', 'examples/postgres.yaml', '-f', 'examples/pgbouncer.yaml');
  await stage.kubectl('rollout', 'status', 'statefulset/db', 'deployment/pooler', '--timeout=120s');
  await work();
  await stage.kubectl('delete', 'deployments,statefulsets,pods,persistentvolumeclaims', '--all');
}

function measureStall(stage: Stage, report: Report, engine: string, service: string, median: number): Promise<void> {
  const kubectl = (...words: string[]) => stage.kubectl(...words);
  return withDatabase(stage, async () => {
    await startOrders(kubectl, SCALE, service);
    const tally = (since: number) => tallyOrders(kubectl, since);
    report(
      ...(await measureRounds(stage, {
        engine,
        host: 'command',
        name: 'db',
        flags: FLAGS,
        runs: 5,
        targets: { median },
        tally,
      })),
    );
  });
}

export function measurePostgres(stage: Stage, report: Report): Promise<void> {
  return measureStall(stage, report, 'PostgreSQL', 'db', 250);
}

export function measurePooler(stage: Stage, report: Report): Promise<void> {
  return measureStall(stage, report, 'PostgreSQL through PgBouncer', 'pooler', 1000);
}

/** Some 2 GB, in four tables with a key and two more indexes each. */
const FILL = [1, 2, 3, 4].map(
  (
    n,
  ) => `create table t${n} as select n::bigint as id, n % 1000 as shop, md5(n::text) as code, repeat(md5(n::text), 12) as body
    from generate_series(1, 1000000) n; alter table t${n} add primary key (id); create index on t${n} (shop); create index on t${n} (code)`,
);

async function timed(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** From the start of an upgrade until green is prepared, beside a dump into a server that is running already. */
export function measureCopy(stage: Stage, report: Report): Promise<void> {
  const psql = (pod: string, sql: string) =>
    stage.kubectl('exec', pod, '--', 'psql', '-U', 'postgres', 'shop', '-Atc', sql);
  return withDatabase(stage, async () => {
    for (const sql of [...FILL, 'vacuum (parallel 0)', 'checkpoint']) await psql('db-0', sql);
    const size = (await psql('db-0', "select pg_size_pretty(pg_database_size('shop'))")).trim();
    const ours = await timed(() =>
      stage.quietly(
        'upgrade',
        'start',
        'db',
        ...FLAGS,
        '--until',
        'prepared',
        '--stable-for',
        '0s',
        '-n',
        stage.namespace,
      ),
    );
    await stage.quietly('upgrade', 'rollback', 'db', '--delete-volumes', '-n', stage.namespace);

    await stage.kubectl(
      'run',
      'target',
      `--image=${NEW_POSTGRES}`,
      '--env=POSTGRES_PASSWORD=change-me',
      '--env=POSTGRES_DB=shop',
    );
    await stage.kubectl('wait', 'pod/target', '--for=condition=Ready', '--timeout=120s');
    const inTarget = (script: string) => stage.kubectl('exec', 'target', '--', 'sh', '-c', script);
    await inTarget('for _ in $(seq 60); do pg_isready -h 127.0.0.1 && exit; sleep 1; done; exit 1');
    const dump = await timed(() =>
      inTarget('PGPASSWORD=change-me pg_dump -h db -U postgres shop | psql -q -v ON_ERROR_STOP=1 -U postgres shop'),
    );
    if ((await psql('target', 'select count(*) from t4')).trim() !== '1000000')
      throw new DemoFailure('the dump is not whole');
    report({
      work: `a copy of ${size}`,
      measured: formatTime(ours),
      kubectl: `pg_dump and psql ${formatTime(dump)}`,
      target: '1.5 times',
      holds: ours <= 1.5 * dump,
    });
  });
}
