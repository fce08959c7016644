import { expect } from 'vitest';
import { test } from '../../support/fixture.js';
import { deployment } from '../../support/objects.js';

test('many names cost one list, or a request each where listing is forbidden', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  const named = Array.from({ length: 25 }, (_, i) =>
    deployment(`app-${i}`, { replicas: 0, metadata: { labels: { half: String(i % 2) } } }),
  );
  await cluster.apply(...named, deployment('stranger', { replicas: 0, metadata: { labels: { half: '1' } } }));
  const file = files.manifest(...named);
  const namesIn = ({ workloads }) => workloads.map(({ name }) => name);
  const gets = () => proxy.seen({ method: 'GET', path: /\/deployments\/./ });

  const all = await rollwright.ends('complete', `status -f ${file}`, proxy.via);
  expect(namesIn(all)).toEqual(named.map(({ metadata }) => metadata.name));
  const odd = await rollwright.ends('complete', `status -f ${file} -l half=1`, proxy.via);
  expect(namesIn(odd)).toEqual(namesIn(all).filter((_, i) => i % 2));
  const missing = await rollwright.ends('invalid', `status deploy ${namesIn(all).join(' ')} app-99`, proxy.via);
  expect(missing.message).toContain('deployment/app-99 does not exist');
  expect(gets()).toEqual([]);

  proxy.inject({ path: /\/deployments$/ }, { status: 403 });
  expect((await rollwright.ends('complete', `pause -f ${file}`, proxy.via)).changes).toHaveLength(25);
  expect(gets()).toHaveLength(25);
});
