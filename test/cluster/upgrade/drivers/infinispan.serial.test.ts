import { expect } from 'vitest';
import { test } from '../../../support/fixture.js';
import {
  GRID_IMAGES,
  LARGE,
  NEW_GRID,
  READ_THROUGH_WARNING,
  START_GRID,
  singlePodGrid,
  startClients,
} from '../../../support/upgrade/infinispan.js';
import { needsImages } from '../../../support/upgrade/redis-upgrades.js';

// It runs alone because its three JVMs would starve the other tests. `npm run test:infinispan` has the long runs.

needsImages(...GRID_IMAGES);

test('a Java client with default settings follows a switch of Infinispan, and loses no write', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...singlePodGrid());
  const clients = await startClients(cluster, LARGE, { usesRest: false });
  const { upgrade, warnings } = await rollwright.ends('complete', START_GRID);
  expect([upgrade.rollbackAvailable, warnings.join()]).toEqual([true, expect.stringMatching(READ_THROUGH_WARNING)]);
  await clients.check(NEW_GRID);
}, 300_000);
