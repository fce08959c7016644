import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { COMMANDS } from '../../../src/cli/commands.js';
import { helpText } from '../../../src/cli/help.js';
import { toYaml } from '../../../src/cli/output/yaml.js';
import { statusLines } from '../../../src/cli/render/status.js';
import { escapeLines, toSafeJson } from '../../../src/cli/terminal/escape.js';
import { line, styled } from '../../../src/cli/terminal/line.js';
import { cause, printed, report, verdict } from './builders.js';

const PIECES = [
  '\x1b[2J',
  '\r',
  '\n',
  '\t',
  '\0',
  '\x7f',
  '\x85',
  '\x9b',
  '\u202e',
  '\u2066',
  '\u2028',
  ':',
  '::',
  ' ',
  '#',
  '##[',
  '##vso[',
  'word',
  'on',
  '\\',
  '"',
];
const hostile = fc.array(fc.constantFrom(...PIECES), { maxLength: 30 }).map((pieces) => pieces.join(''));
const SEEDED = { seed: 1, numRuns: 300 };

function expectHarmless(output: string) {
  expect(output.replace(/[\n\t]/g, '')).not.toMatch(/[\p{Cc}\u202e\u2066\u2028]/u);
  expect(output).not.toMatch(/^\s*::|##(vso)?\[/m);
}

const failure = (text: string) => {
  const causes = [cause({ message: text, hint: text, pod: text, logs: [text] })];
  return statusLines(
    report('failed', { message: text, workloads: [verdict('web', 'failed', { message: text, causes })] }),
  );
};

test('no text from the cluster steers a terminal or a CI runner', async () => {
  const property = fc.asyncProperty(hostile, async (text) => {
    expectHarmless(await printed(failure(text)));
    expectHarmless(await printed(failure(text), { columns: 20 }, { NO_COLOR: '1' }));
    expectHarmless(escapeLines(text));
  });
  await fc.assert(property, SEEDED);
});

test('JSON and YAML are harmless too, and keep every value', () => {
  const property = fc.property(hostile, (text) => {
    const value = { text, nested: [{ [text]: text }] };
    expectHarmless(toSafeJson(value, 2));
    expectHarmless(toYaml(value));
    expect(JSON.parse(toSafeJson(value, 2))).toEqual(value);
    expect(parse(toYaml(value), { version: '1.1' })).toEqual(value);
  });
  fc.assert(property, SEEDED);
});

test('escaped text stays readable', async () => {
  expect(await printed([line(0, '::error::a\x1b[0m\u202eb')])).toBe('\\x3a:error::a\\x1b[0m\\u202eb\n');
});

test.each([
  ['a terminal', { columns: 80 }, {}, true],
  ['a pipe', undefined, {}, false],
  ['a pipe with FORCE_COLOR', undefined, { FORCE_COLOR: '1' }, true],
  ['NO_COLOR', { columns: 80 }, { NO_COLOR: '1' }, false],
  ['TERM=dumb', { columns: 80 }, { TERM: 'dumb' }, false],
])('colour for %s', async (_, size, env, isColoured) => {
  expect(await printed([line(0, styled('red', 'x'))], size, env)).toBe(isColoured ? '\x1b[31mx\x1b[39m\n' : 'x\n');
});

test('a narrow terminal gets sentences wrapped between words', async () => {
  const workloads = [verdict('web', 'failed', { causes: [cause()] })];
  const text = await printed(statusLines(report('failed', { workloads })), { columns: 30 }, { NO_COLOR: '1' });
  expect(text).not.toMatch(/.{31}/);
  expect(text.replace(/\s+/g, ' ')).toContain('CrashLoop: exited with code 1, 3 times');
});

test('help fits a narrow terminal, but for the examples, and hides the flags that do nothing', () => {
  const program = { name: 'rollwright', version: '', commands: COMMANDS };
  for (const topic of [undefined, ...COMMANDS, ...COMMANDS.flatMap(({ group }) => group ?? [])]) {
    const help = helpText(program, topic, 40);
    expect(help.replace(/^ {2}rollwright .*/gm, '')).not.toMatch(/.{41}/);
    expect(help).not.toContain('--cache-dir');
  }
});
