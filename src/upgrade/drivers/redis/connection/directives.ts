import type { PodConfig } from '../../pod-config.js';

const SHELL_WORD = String.raw`(?:"(?:\$\([^)]*\)|\\.|[^"\\])*"|'[^']*'|\$\([^)]*\)|\\.|[^\s"'\\;&|()])+`;
const QUOTED = /"((?:\$\([^)]*\)|\\.|[^"\\])*)"|'([^']*)'|([^"']+)/g;
const SUBSTITUTION = /\\(.)|\$\((?:cat\s+|<\s*)([^)]+)\)|\$\{(\w+)(?::?-([^}]*))?\}|\$(\w+)/g;
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t' };

async function substitute(config: PodConfig, text: string): Promise<string> {
  const values: string[] = [];
  for (const [, escaped, path, braced, fallback, bare] of text.matchAll(SUBSTITUTION)) {
    if (path) values.push((await config.valueIn(await shellValue(config, path.trim()))) ?? '');
    else values.push(escaped ?? ((await config.variable(braced ?? bare ?? '')) || fallback || ''));
  }
  return text.replace(SUBSTITUTION, () => values.shift() ?? '');
}

async function shellValue(config: PodConfig, word: string): Promise<string> {
  let value = '';
  for (const [, double, single, bare] of word.matchAll(QUOTED))
    value += single ?? (await substitute(config, double ?? bare ?? ''));
  return value;
}

function configValue(word: string): string {
  if (word.startsWith("'")) return word.slice(1, -1).replaceAll("\\'", "'");
  if (!word.startsWith('"')) return word;
  return word
    .slice(1, -1)
    .replace(/\\x([0-9a-f]{2})|\\(.)/gi, (_, hex: string | undefined, letter: string) =>
      hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (ESCAPES[letter] ?? letter),
    );
}

/**
 * The values that a container may give a server setting, likeliest first: from its arguments, from its scripts, and from
 * its configuration files. Nothing is run, so the caller must try them.
 */
export async function directiveValues(config: PodConfig, name: string): Promise<string[]> {
  const words = await config.commandLine();
  const files = [...(await config.files())].filter(([path]) => !/sentinel[^/]*$/.test(path));
  const isNamed = (path: string) => words.some((word) => word.includes(path));
  const textsOf = (ending: RegExp) =>
    files.filter(([path]) => ending.test(path) || isNamed(path)).map(([, text]) => text);

  const values = words.filter((_, i) => words[i - 1] === `--${name}`).reverse();
  const option = new RegExp(`--${name}["']?[ \\t]+(${SHELL_WORD})`, 'g');
  for (const script of [...words, ...textsOf(/\.sh$/)]) {
    for (const [, word = ''] of script.matchAll(option)) values.push(await shellValue(config, word));
  }
  const line = new RegExp(`^[ \\t]*${name}[ \\t]+(\\S.*?)\\s*$`, 'gim');
  for (const text of textsOf(/\.conf$/))
    values.push(...[...text.matchAll(line)].map(([, word = '']) => configValue(word)).reverse());
  return values;
}

/** The values of `REDIS_NAME` and `VALKEY_NAME`, for each name. */
export async function envValues(config: PodConfig, ...names: string[]): Promise<string[]> {
  const spellings = names.flatMap((name) => [`REDIS_${name}`, `VALKEY_${name}`]);
  return (await Promise.all(spellings.map((name) => config.variable(name)))).flatMap((value) => (value ? [value] : []));
}
