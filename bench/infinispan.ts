import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DemoFailure, type Stage } from '../demo/stage.js';
import type { Report } from './figure.js';
import { AUDIT, type Audit, clientObjects, FIREWALL_IMAGE, NEW_GRID, OLD_GRID } from './grid-clients.js';
import { measureRounds } from './rounds.js';

const IDLE_ENTRIES = [3000, 150_000];

async function startClients(stage: Stage, idleEntries: number): Promise<void> {
  const file = join(stage.folder, 'clients.json');
  const items = clientObjects({ entries: 30_000, idleEntries, usesRest: false });
  await writeFile(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  await stage.kubectl('apply', '-f', file);
  await stage.kubectl('wait', 'pod/clients', '--for=condition=Ready', '--timeout=120s');
  for (let tries = 0; tries < 300; tries++) {
    if (/^writing$/m.test(await stage.kubectl('logs', 'clients'))) return;
    await sleep(1000);
  }
  throw new DemoFailure('the clients do not write');
}

async function audit(stage: Stage): Promise<Audit> {
  const found: Audit = JSON.parse(await stage.kubectl(...AUDIT));
  if (found.faultCount > 0) throw new DemoFailure(`${found.faultCount} entries are wrong: ${found.faults.join('; ')}`);
  return found;
}

export async function measureInfinispan(stage: Stage, report: Report): Promise<void> {
  await stage.sandbox.load(OLD_GRID, NEW_GRID, FIREWALL_IMAGE);
  await stage.kubectl('apply', '-f', 'examples/infinispan.yaml');
  await stage.kubectl('rollout', 'status', 'statefulset/grid', '--timeout=300s');
  for (const idleEntries of IDLE_ENTRIES) {
    await startClients(stage, idleEntries);
    await audit(stage);
    const figures = await measureRounds(stage, {
      engine: `Infinispan with ${idleEntries} idle entries`,
      host: 'command',
      name: 'grid',
      flags: ['--driver', 'infinispan', '--image', NEW_GRID],
      runs: 3,
      targets: { median: 1500 },
      tally: () => audit(stage),
    });
    report(...figures);
    await stage.kubectl('delete', 'pod/clients');
  }
  await stage.kubectl('delete', 'statefulsets,pods,persistentvolumeclaims', '--all');
}
