import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'vitest';
import { decodeBody, decodeIndex, encodeIndex } from '../../../src/deploy/journal-format.js';
import { readRelease } from '../../../src/deploy/release.js';

const { namespace, objects } = JSON.parse(
  readFileSync(new URL('../../fixtures/formats/release-v1.json', import.meta.url), 'utf8'),
);
const named = (name: string) => objects.find(({ metadata }) => metadata.name === name);
const bytes = (name: string, key: string) => Buffer.from(named(name).data[key], 'base64');
const points = () => decodeIndex(String(bytes('rollwright.shop', 'index')), 'rollwright.shop');

test('a journal of format 1 opens, and a changed or missing chunk is named', () => {
  const point = points()[1];
  const chunk = bytes(`rollwright.shop.${point.bodyDigest}.0`, 'chunk');
  const { entries } = decodeBody([chunk], point, 'rollwright.shop');
  assert.deepEqual(entries.map(({ address }) => address.name).sort(), ['only-a', 'only-b', 'settings', 'web']);
  for (const chunks of [[], [chunk.subarray(1)]])
    assert.throws(() => decodeBody(chunks, point, 'rollwright.shop'), /secret\/rollwright.shop is damaged.*revision 2/);
});

test('an index opens whole, also with the workloads that a restore has noted', () => {
  const index = JSON.parse(String(bytes('rollwright.shop', 'index')));
  const resource = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments', namespaced: true };
  index.points[1].exposed = [{ resource, namespace, name: 'web' }];
  const opened = decodeIndex(JSON.stringify(index), 'rollwright.shop');
  assert.deepEqual(JSON.parse(encodeIndex(opened)), index);
});

test('an index that is garbled is named', () => {
  for (const text of ['', '[]', '{"version":1,"points":[{}]}'])
    assert.throws(() => decodeIndex(text, 'rollwright.shop'), /secret\/rollwright.shop is damaged/);
});

test('a release annotation of format 1 opens, and a newer one is refused', () => {
  const web = named('web');
  assert.deepEqual(readRelease(web), { namespace, name: 'shop' });
  const metadata = { ...web.metadata, annotations: { 'rollwright.dev/release': '{"version":2}' } };
  assert.throws(() => readRelease({ ...web, metadata }), /of format 2/);
});
