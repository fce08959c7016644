import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PageReader } from '../../../src/kube/http/readers.js';

function read(text: string, size = text.length) {
  const reader = new PageReader((item) => ({ item }));
  for (let at = 0; at < text.length; at += size) reader.push(text.slice(at, at + size));
  return reader.end();
}

const word = fc.string({ unit: fc.constantFrom(...'"\\{}[],a\né') });
const { map } = fc.letrec((again) => ({
  map: fc.dictionary(word, again('value'), { maxKeys: 3 }),
  value: fc.oneof({ maxDepth: 3 }, word, fc.array(again('value'), { maxLength: 3 }), again('map')),
}));

test('a list gives the same items, wherever its text is cut', () => {
  fc.assert(
    fc.property(fc.array(map), map, fc.integer({ min: 1, max: 40 }), fc.nat(2), (items, metadata, size, indent) => {
      // A list of custom resources has its keys in this order.
      const text = JSON.stringify({ items, kind: 'List', metadata }, undefined, indent);
      expect(read(text, size)).toEqual({ items: items.map((item) => ({ item })), metadata });
    }),
    { seed: 3, numRuns: 300 },
  );
});

test('a list that ends early is never taken for a shorter one', () => {
  const text = JSON.stringify({ kind: 'PodList', metadata: {}, items: [{ a: '}]}' }, { b: [] }] });
  for (let length = 1; length < text.length; length++) expect(() => read(text.slice(0, length))).toThrow(SyntaxError);
});

test('a list may give null for no items', () => {
  expect(read('{"kind":"PodList","metadata":{},"items":null}').items).toEqual([]);
});
