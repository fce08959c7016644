import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Redactor } from '../../../src/base/redaction.js';
import { objectDiff } from '../../../src/release/diff.js';
import { withoutValues } from '../../../src/release/secrets.js';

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
  redactor.add([btoa(value)]);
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

const TOKEN = createHash('shake256', { outputLength: 400 }).update('seed').digest('hex');

function knowing(...values: string[]) {
  const redactor = new Redactor();
  redactor.add(values.map((value) => Buffer.from(value).toString('base64')));
  return redactor;
}

test('a log line is redacted before it is cut, wherever the value stands', () => {
  for (const column of [0, 470, 495, 600]) {
    const [line] = knowing(TOKEN).lastLines(`${'.'.repeat(column)}${TOKEN}`, 10);
    expect(line).not.toContain(TOKEN.slice(0, 4));
    expect(line.length).toBeLessThanOrEqual(501);
  }
});

test('a long value that something else has cut at either end is still redacted', () => {
  expect(knowing(TOKEN).text(`got ${TOKEN.slice(0, 100)}... and ${TOKEN.slice(-40)}!`)).toBe(
    'got [redacted]... and [redacted]!',
  );
});

test('no value survives in any text, also where values overlap', () => {
  const word = fc.stringMatching(/^[a-c]{4,40}$/);
  const property = fc.property(fc.array(word, { minLength: 1 }), fc.array(fc.nat()), (values, picks) => {
    const text = knowing(...values).text(
      picks.map((pick) => values[pick % values.length] + 'a '.slice(pick % 3)).join(''),
    );
    for (const value of values) expect(text).not.toContain(value);
  });
  fc.assert(property, { seed: 1 });
});

test("all of a report's text is redacted, but not the names that programs go by", () => {
  const report = {
    outcome: 'failed',
    message: 'it failed',
    workloads: [{ name: 'failed', causes: [{ hint: 'failed' }] }],
  };
  expect(knowing('failed').deep(report)).toEqual({
    outcome: 'failed',
    message: 'it [redacted]',
    workloads: [{ name: 'failed', causes: [{ hint: '[redacted]' }] }],
  });
});
