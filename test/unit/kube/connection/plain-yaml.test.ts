import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { parsePlainYaml } from '../../../../src/kube/connection/plain-yaml.js';

const KUBECONFIG = `apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: LS0tLS1CRUdJTi+B/DRVJU==
    server: https://10.0.0.1:6443
  name: arn:aws:eks:eu-west-1:123456789012:cluster/shop
contexts: null
current-context: ""
kind: Config
preferences: {}
users:
- name: admin@shop
  user:
    exec:
      args:
      - --region
      - eu-west-1
      provideClusterInfo: false
    token: 3f048c1a
`;

const WORDS = ['a', 'b', 'x:y', 'x:', '-v', '--', '-', '1', '-1', '1e3', '0x1F', '0o7', '1_0', '.inf', '-.inf', '3f'];
const ODD = [
  'null',
  'Null',
  'TRUE',
  'true',
  '~',
  '""',
  '"a"',
  '{}',
  '[]',
  '*a',
  '&a',
  '#',
  'a #',
  '|',
  'a b',
  '...',
  '',
];
const word = fc.oneof(fc.constant('a'), fc.constantFrom(...WORDS, ...ODD));
const key = fc.oneof(fc.constant('b: '), fc.constantFrom('', 'a:', 'a: ', 'null: ', '<<: '));
const byLibrary = (text: string) => parse(text, { merge: true, uniqueKeys: false, logLevel: 'error' });

test('reads a kubeconfig as kubectl writes it', () => {
  expect(parsePlainYaml(KUBECONFIG)).toEqual(byLibrary(KUBECONFIG));
});

test('whatever it reads, the YAML library reads the same', () => {
  const { value } = fc.letrec((again) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom('a', 'x:y', '-v', null, true),
      fc.array(again('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('a', 'b', 'c'), again('value')),
    ),
  }));
  const line = fc
    .tuple(fc.constantFrom(0, 0, 1, 2, 2, 4), fc.constantFrom('', '', '- '), key, word)
    .map(([indent, ...parts]) => ' '.repeat(indent) + parts.join(''));
  let read = 0;
  fc.assert(
    fc.property(value, fc.boolean(), fc.array(fc.tuple(fc.nat(), line), { maxLength: 2 }), (a, indentSeq, strays) => {
      const lines = stringify({ a }, { indentSeq }).split('\n');
      for (const [at, stray] of strays) lines.splice(at % lines.length, 0, stray);
      const plain = parsePlainYaml(lines.join('\n'));
      if (plain === undefined) return;
      read += Number(strays.length > 0);
      expect(plain).toEqual(byLibrary(lines.join('\n')));
    }),
    { seed: 7, numRuns: 6000 },
  );
  expect(read).toBeGreaterThan(100);
}, 60_000);
