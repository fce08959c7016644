import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { test } from 'vitest';
import { applyDelta, deltaOf } from '../../../src/release/journal/delta.js';
import { decodeIndex, decodeParts, encodeIndex, joinBodies } from '../../../src/release/journal/format.js';
import { releasesOf } from '../../../src/release/ownership.js';

const { namespace, objects } = JSON.parse(
  readFileSync(new URL('../../fixtures/formats/release-v1.json', import.meta.url), 'utf8'),
);
const named = (name: string) => objects.find(({ metadata }) => metadata.name === name);
const bytes = (name: string, key: string) => Buffer.from(named(name).data[key], 'base64');
const points = () => decodeIndex(String(bytes('rollwright.shop', 'index')), 'rollwright.shop');

test('a journal of format 1 opens whole, and a part that is cut off does not', () => {
  const [part] = points()[1].parts;
  const chunk = bytes(`rollwright.shop.${part.digest}.0`, 'chunk');
  const { entries, inventory } = joinBodies([decodeParts([{ part, bytes: chunk }])]);
  assert.deepEqual(entries.map(({ address }) => address.name).sort(), ['only-a', 'only-b', 'settings', 'web']);
  assert.deepEqual({ entries, members: inventory }, JSON.parse(gunzipSync(chunk)));
  assert.equal(decodeParts([{ part, bytes: chunk.subarray(1) }]), undefined);
});

test('an index of format 1 keeps its fields in format 2, and opens with the workloads that a restore has noted', () => {
  const index = JSON.parse(String(bytes('rollwright.shop', 'index')));
  const expected = index.points.map(({ bodyDigest, chunks, occasion, ...rest }) => ({
    ...rest,
    operation: occasion,
    parts: [{ digest: bodyDigest, chunks, format: 1 }],
  }));
  const resource = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments', namespaced: true };
  index.points[1].exposed = [{ resource, namespace, name: 'web' }];
  const opened = decodeIndex(JSON.stringify(index), 'rollwright.shop');
  assert.deepEqual(JSON.parse(encodeIndex(opened)), { version: 2, points: expected });
});

test('an index that claims 100 million chunks is damaged', () => {
  for (const text of [String(bytes('rollwright.shop', 'index')), encodeIndex(points())])
    assert.throws(() => decodeIndex(text.replace(/"chunks":\d+/, '"chunks":100000000'), 'rollwright.shop'), /damaged/);
});

test('a delta turns any map into any other', () => {
  const map = fc
    .dictionary(fc.constantFrom('a', 'b', '__proto__'), fc.jsonValue({ maxDepth: 3 }))
    .map((value) => JSON.parse(JSON.stringify(value)));
  const property = fc.property(map, map, (from, to) =>
    assert.deepEqual(applyDelta(from, JSON.parse(JSON.stringify(deltaOf(from, to)))), to),
  );
  fc.assert(property, { seed: 1 });
});

test('an index that is garbled is named', () => {
  for (const text of ['', '[]', '{"version":1,"points":[{}]}'])
    assert.throws(() => decodeIndex(text, 'rollwright.shop'), /secret\/rollwright.shop is damaged/);
});

test('a release annotation of format 1 opens, and a newer one is refused', () => {
  const web = named('web');
  assert.deepEqual(releasesOf(web), [{ namespace, name: 'shop' }]);
  const metadata = { ...web.metadata, annotations: { 'rollwright.dev/release': '{"version":3}' } };
  assert.throws(() => releasesOf({ ...web, metadata }), /of format 3/);
});
