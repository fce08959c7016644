import type { PodConfig } from '../../pod-config.js';
import { directiveValues, envValues } from '../connection/directives.js';
import { candidatePasswords } from '../connection/login.js';

// What a pod's own arguments, variables and files say. The results are only for comparing one pod with another, and may
// hold passwords.

const ALIASES: Readonly<Record<string, string>> = {
  'busy-reply-threshold': 'lua-time-limit',
  masterauth: 'primaryauth',
  masteruser: 'primaryuser',
  'slowlog-log-slower-than': 'commandlog-execution-slower-than',
  'slowlog-max-len': 'commandlog-slow-execution-max-len',
};

/** A server answers CONFIG GET under each of a setting's names. */
export function isAlias(name: string): boolean {
  return Object.values(ALIASES).includes(name) || /(^|-)slaves?(-|$)|ziplist/.test(name);
}

function aliasesOf(name: string): string[] {
  const older = name.replace('replica', 'slave').replace('listpack', 'ziplist');
  return [...new Set([name, older, ALIASES[name] ?? name])].map((spelling) => spelling.replace(/[^\w-]/g, '.'));
}

const wordsOf = (text: string) =>
  text
    .replace(/["'\\]/g, '')
    .trim()
    .split(/\s+/);
const summaryOf = (values: string[]) => [...new Set(values.map((text) => `=${wordsOf(text).join(' ')}`))].sort().join();

/** All the words of each `--name` option, where `directiveValues` gives only the first. */
async function optionsOf(config: PodConfig, name: string): Promise<string[]> {
  const scripts = [...(await config.files())].flatMap(([path, text]) => (path.endsWith('.sh') ? [text] : []));
  const texts = [
    (await config.commandLine()).join(' '),
    ...(await envValues(config, 'ARGS', 'EXTRA_FLAGS')),
    ...scripts,
  ];
  const option = new RegExp(`--${name}["']?[ \\t](.*?)(?=\\s["']?--|[;)]|$)`, 'gm');
  return texts.flatMap((text) => [...text.matchAll(option)].map(([, value = '']) => value));
}

/** Empty where nothing that can be seen sets it. */
export async function declaredSetting(config: PodConfig, name: string): Promise<string> {
  const values: string[] = [];
  for (const spelling of aliasesOf(name))
    values.push(...(await directiveValues(config, spelling)), ...(await optionsOf(config, spelling)));
  return summaryOf(values);
}

/** Empty where nothing that can be seen defines the user. */
export async function declaredUser(config: PodConfig, name: string): Promise<string> {
  const lines = [...(await config.files()).values()].flatMap((text) =>
    [...text.matchAll(/^[ \t]*user[ \t]+(.*)$/gim)].map(([, rules = '']) => rules),
  );
  const own = [...lines, ...(await optionsOf(config, 'user'))].filter((rules) => wordsOf(rules)[0] === name);
  return summaryOf([...own, ...(name === 'default' ? await candidatePasswords(config, undefined) : [])]);
}
