// Reads the manual: the README, the pages under docs/ and the examples.
import { readdirSync, readFileSync } from 'node:fs';

const FENCE = /^```(\w*)\n(.*?)^```/gms;

const filesUnder = (folder: string, ending: RegExp) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => ending.test(name))
    .map((name) => `${folder}/${name}`);

export const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...filesUnder('docs', /\.md$/),
  ...filesUnder('examples', /\.md$/),
];

export const YAML_EXAMPLES = filesUnder('examples', /\.ya?ml$/);

export const textOf = (page: string) => readFileSync(page, 'utf8');

export const proseOf = (page: string) => textOf(page).replace(FENCE, '');

export const blocksOf = (page: string, language: string) =>
  [...textOf(page).matchAll(FENCE)].filter((block) => block[1] === language).map((block) => block[2]);

export const codeSpansOf = (page: string) =>
  [...proseOf(page).matchAll(/`([^`]+)`/g)].map(([, code]) => code.replace(/\s+/g, ' ').replaceAll('\\|', '|'));

/** The lines of a page's shell blocks, without their comments. */
export function shellLinesOf(page: string): string[] {
  const typed = blocksOf(page, 'console').flatMap((block) => block.match(/(?<=^\$ ).*/gm) ?? []);
  const scripts = ['sh', 'bash', 'shell'].flatMap((language) => blocksOf(page, language));
  return [...scripts.flatMap((block) => block.replace(/\s*\\\n\s*/g, ' ').split('\n')), ...typed]
    .map((line) => line.replace(/(^|\s)#.*/, '').trim())
    .filter(Boolean);
}

/** The arguments of each `rollwright` in a shell line. */
export function invocationsIn(line: string): string[][] {
  const commands: string[][] = [[]];
  for (const word of line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []) {
    if (/^(\|\|?|&&|;|>)$/.test(word)) commands.push([]);
    else commands.at(-1).push(word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'));
  }
  return commands.flatMap((words) => {
    const [program, ...args] = words.slice(words.findIndex((word) => !/^(npx|kubectl|\w+=.*)$/.test(word)));
    return program === 'rollwright' && args.length > 0 ? [args] : [];
  });
}
