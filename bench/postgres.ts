import type { Stage } from '../demo/stage.js';
import type { Report } from './figure.js';
import { NEW_POSTGRES, OLD_POSTGRES, startOrders, tallyOrders } from './orders.js';
import { measureRounds } from './rounds.js';

const SCALE = 10;

export async function measurePostgres(stage: Stage, report: Report): Promise<void> {
  const kubectl = (...words: string[]) => stage.kubectl(...words);
  await stage.sandbox.load(OLD_POSTGRES, NEW_POSTGRES);
  await kubectl('apply', '-f', 'examples/postgres.yaml');
  await kubectl('rollout', 'status', 'statefulset/db', '--timeout=120s');
  await startOrders(kubectl, SCALE);
  const figures = await measureRounds(stage, {
    engine: 'PostgreSQL',
    host: 'command',
    name: 'db',
    flags: ['--driver', 'postgres', '--image', NEW_POSTGRES],
    runs: 5,
    targets: { median: 1000 },
    tally: (since) => tallyOrders(kubectl, since),
  });
  await kubectl('delete', 'pod/orders', 'statefulset/db');
  report(...figures);
}
