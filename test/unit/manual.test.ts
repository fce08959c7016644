import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { COMMANDS } from '../../src/cli/commands.js';
import { flagsOf, interpret, split } from '../../src/cli/parse.js';
import {
  codeSpansOf,
  invocationsIn,
  PAGES,
  proseOf,
  shellLinesOf,
  textOf,
  YAML_EXAMPLES,
} from '../support/manual/pages.js';

const program = { name: 'rollwright', version: '1.0.0', commands: COMMANDS };

/** Asserts of each find in the files, after asserting that the search is not blind. */
function eachOf<T>(files: string[], find: (file: string) => T[], check: (found: T, file: string) => void) {
  const finds = files.flatMap((file) => find(file).map((found) => ({ found, file })));
  expect(finds).not.toEqual([]);
  for (const { found, file } of finds) check(found, file);
}

test('docs/verdict.md explains exactly the causes that the source has', () => {
  const [union] = /(?<=type CauseCode =)[^;]+/.exec(textOf('src/verdict/types.ts'));
  const [section] = /(?<=^## Causes$)(\n(?!## ).*)*/m.exec(textOf('docs/verdict.md'));
  const explained = section.match(/(?<=^\| `)\w+(?=` +(\| +[^|\s][^|]*){3}\|$)/gm);
  expect(explained.toSorted()).toEqual(union.match(/\w+/g).toSorted());
});

describe('the parser accepts every command line', () => {
  const accepted = (args: string[], file: string) =>
    expect.soft(() => interpret(program, split(program, args)), `${file}: ${args.join(' ')}`).not.toThrow();

  test('in a shell block', () => eachOf(PAGES, (page) => shellLinesOf(page).flatMap(invocationsIn), accepted));

  test('in running text', () => {
    const isUsage = (code: string) => code.endsWith('[flags]');
    eachOf(PAGES, (page) => codeSpansOf(page).flatMap((code) => (isUsage(code) ? [] : invocationsIn(code))), accepted);
  });

  test('in an example pipeline', () => {
    const steps = (file: string) => textOf(file).match(/(?<=^ +(run: |- )?)rollwright .*/gm) ?? [];
    eachOf(YAML_EXAMPLES, (file) => steps(file).flatMap(invocationsIn), accepted);
  });
});

test('every flag that the text names by itself exists', () => {
  const ours = COMMANDS.flatMap(flagsOf).map(({ name }) => `--${name}`);
  const helmsAndNpms = ['--atomic', '--rollback-on-failure', '--global'];
  const flags = (page: string) => codeSpansOf(page).flatMap((code) => /^--[a-z][\w-]*/.exec(code) ?? []);
  eachOf(PAGES, flags, (flag, page) => expect.soft([...ours, ...helmsAndNpms, '--flag'], page).toContain(flag));
});

test('every npm script that is named exists', () => {
  const { scripts } = JSON.parse(textOf('package.json'));
  const named = (file: string) => textOf(file).match(/(?<=npm\s+run\s+(-\S+\s+)*)\w[\w:-]*/g) ?? [];
  eachOf([...PAGES, ...YAML_EXAMPLES], named, (name, file) => expect.soft(Object.keys(scripts), file).toContain(name));
});

describe('links', () => {
  const linksOf = (page: string) =>
    (proseOf(page).match(/(?<=\]\()[^)\s]+|(?<=(src|href)=")[^"]+/g) ?? []).filter((link) => !/^https?:/.test(link));
  const anchorsOf = (page: string) =>
    proseOf(page)
      .match(/(?<=^#+ ).*/gm)
      .map((title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );

  test('each leads to a file, and to a heading that it has', () =>
    eachOf(PAGES, linksOf, (link, page) => {
      const [path, anchor] = link.split('#');
      const target = path ? join(dirname(page), path) : page;
      expect(existsSync(target), `${page} links to ${link}`).toBe(true);
      if (anchor) expect.soft(anchorsOf(target), `${page} links to ${link}`).toContain(anchor);
    }));

  test('the README leads to every page under docs/', () => {
    const linked = linksOf('README.md');
    expect(PAGES.filter((page) => page.startsWith('docs/') && !linked.includes(page))).toEqual([]);
  });
});
