import { expect, test } from 'vitest';
import { Redactor } from '../../../src/base/redaction.js';
import { objectDiff } from '../../../src/deploy/diff.js';
import { withoutValues } from '../../../src/deploy/secrets.js';

const stored = (values: Record<string, string>) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'login' },
  data: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, btoa(value)])),
});

test.each([
  ['p&ss "word"\n', 'p&ss "word"'],
  ['p&ss "word"', 'p\\u0026ss \\"word\\"'],
  ['p&ss word', 'p%26ss%20word'],
  ['hunter2', btoa('hunter2')],
  ['first line\nsecond line', 'second line'],
  ['redis://:hunter2@cache:6379', 'hunter2'],
  ['{"user": "app", "password": "hunter2"}', 'hunter2'],
])('the value %j is redacted where it is quoted as %s', (value, quoted) => {
  const redactor = new Redactor();
  redactor.add([btoa(value)], '');
  expect(redactor.text(`app saw ${quoted} here`)).toBe('app saw [redacted] here');
});

test("a complaint about a Secret loses even the shortest value, and none of its own words' letters", () => {
  expect(withoutValues('denied: the pin in is too short', [stored({ pin: 'in' })])).toBe(
    'denied: the pin [redacted] is too short',
  );
});

test('a diff shows which keys change, and no value', () => {
  const diff = objectDiff(stored({ a: '1', b: '2', c: '3' }), stored({ a: '1', b: '4', d: '5' }), {
    before: '',
    after: '',
  });
  expect(diff.split('\n').filter((line) => line.includes('***'))).toEqual([
    '   a: "***"',
    '-  b: "*** (before)"',
    '-  c: "***"',
    '+  b: "*** (after)"',
    '+  d: "***"',
  ]);
});
