import { expect } from 'vitest';
import { test } from '../support/fixture.js';
import { gridObjects, NEW_GRID, OLD_GRID, START_GRID, startClients } from '../support/infinispan.js';
import { needsImages } from '../support/redis-upgrades.js';
import { userObjects } from '../support/upgrade-scenes.js';

needsImages(OLD_GRID, NEW_GRID);

test('Infinispan 15 goes to 16 and back with every put and remove', async ({ cluster, rollwright }) => {
  await cluster.settle(...gridObjects());
  const clients = await startClients(cluster, 3000);
  const before = await userObjects(cluster);

  await rollwright.ends('complete', START_GRID);
  await clients.check(NEW_GRID);
  await rollwright.ends('complete', 'upgrade rollback grid');
  await clients.check(OLD_GRID);
  expect(await userObjects(cluster)).toEqual(before);
}, 400_000);
