import { expect, test } from 'vitest';
import { strategicMerge } from '../../../../src/upgrade/green/strategic-merge.js';

const containers = [
  { name: 'app', image: 'a', args: ['one', 'two'], env: [{ name: 'MODE', valueFrom: { fieldRef: {} } }] },
  { name: 'exporter', image: 'b' },
];

test('containers are merged by name, and a list with no key is replaced', () => {
  const merged = strategicMerge({ containers }, { containers: [{ name: 'app', args: ['three'] }, { name: 'new' }] });
  expect(merged.containers).toEqual([{ ...containers[0], args: ['three'] }, containers[1], { name: 'new' }]);
});

test('null and $patch remove or replace', () => {
  expect(strategicMerge({ a: 1, b: 2 }, { a: null })).toEqual({ b: 2 });
  expect(strategicMerge({ a: { b: 1 } }, { a: { $patch: 'replace', c: 2 } })).toEqual({ a: { c: 2 } });
  const patched = (...items: object[]) => strategicMerge({ containers }, { containers: items }).containers;
  expect(patched({ name: 'app', $patch: 'delete' })).toEqual([containers[1]]);
  expect(patched({ $patch: 'replace' }, { name: 'only' })).toEqual([{ name: 'only' }]);
});

test('a variable or volume with another source loses its old one', () => {
  const env = [{ name: 'MODE', value: 'plain' }];
  expect(strategicMerge(containers[0], { env }).env).toEqual(env);
  const volumes = [{ name: 'data', emptyDir: {} }];
  expect(strategicMerge({ volumes: [{ name: 'data', hostPath: { path: '/' } }] }, { volumes })).toEqual({ volumes });
});
