import { expect } from 'vitest';
import { test } from '../support/fixture.js';
import {
  GRID_IMAGES,
  KEYSTORE_PASSWORD,
  LARGE,
  NEW_GRID,
  OLD_GRID,
  PASSWORD,
  READ_THROUGH_WARNING,
  START_GRID,
  startClients,
  tlsGrid,
} from '../support/upgrade/infinispan.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';
import { refusalOf } from '../support/upgrade/scenes.js';

needsImages(...GRID_IMAGES);

test('an endpoint with a PKCS#12 keystore is switched and rolled back, and no password shows', async ({
  cluster,
  rollwright,
  shell,
  files,
}) => {
  await cluster.settle(...(await tlsGrid('pkcs12', shell, files)));
  const clients = await startClients(cluster, LARGE, { usesRest: false, tlsSecret: 'grid-tls' });
  const { report, stdout, stderr } = await rollwright.json(`${START_GRID} -v 9`);
  expect(report.outcome, stdout).toBe('complete');
  expect(report.warnings.join()).toMatch(READ_THROUGH_WARNING);
  const shown = stdout + stderr + (await cluster.kubectl(['get', 'upgrades,events', '-o', 'yaml']));
  for (const password of [PASSWORD, KEYSTORE_PASSWORD]) expect(shown).not.toContain(password);
  await clients.check(NEW_GRID);
  await rollwright.ends('complete', 'upgrade rollback grid');
  await clients.check(OLD_GRID);
});

test('an endpoint with a PEM file is switched and committed, but not while it shows another certificate', async ({
  cluster,
  rollwright,
  shell,
  files,
}) => {
  const [secret, ...objects] = await tlsGrid('pem', shell, files);
  // The server reloads a keystore that changes, and the kubelet never updates the mount of an immutable Secret.
  await cluster.settle({ ...secret, immutable: true }, ...objects);
  const [other] = await tlsGrid('pem', shell, files);
  await cluster.kubectl(['delete', 'secret', 'grid-tls']);
  await cluster.apply(other);
  expect(await refusalOf({ cluster, rollwright }, START_GRID)).toContain('shows a TLS certificate that is in none of');
  await cluster.apply(secret);

  const clients = await startClients(cluster, LARGE, { usesRest: false, image: NEW_GRID, tlsSecret: 'grid-tls' });
  expect((await rollwright.ends('complete', START_GRID)).warnings.join()).toMatch(READ_THROUGH_WARNING);
  await rollwright.ends('complete', 'upgrade commit grid');
  await clients.check(NEW_GRID);
});
