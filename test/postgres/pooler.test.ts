import { expect } from 'vitest';
import { startOrders, tallyOrders } from '../../bench/orders.js';
import { test } from '../support/fixture.js';
import { databaseObjects, NEW_POSTGRES, OLD_POSTGRES, START_DB } from '../support/upgrade/postgres.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';
import { exampleObjects } from '../support/upgrade/scenes.js';

needsImages(OLD_POSTGRES, NEW_POSTGRES, 'pgbouncer:1');

test('no login of PgBouncer fails at a switch or a rollback, so it never waits to retry one', async ({
  cluster,
  rollwright,
}) => {
  const kubectl = (...words: string[]) => cluster.kubectl(words);
  await cluster.settle(...databaseObjects(), ...exampleObjects('pgbouncer'));
  await startOrders(kubectl, 1, 'pooler');
  await rollwright.ends('complete', `${START_DB} --max-pause 4s`);
  expect((await tallyOrders(kubectl)).version).toBe('18.4');
  await rollwright.ends('complete', 'upgrade rollback db');
  expect((await tallyOrders(kubectl)).version).toBe('16.14');
  const log = await kubectl('logs', 'deployment/pooler');
  expect(log).toMatch(/server conn crashed|unexpected data from server|idle server got dirty/);
  expect(log).not.toMatch(/login failed|fenced by rollwright/);
});
