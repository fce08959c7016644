import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { InvalidError } from '../errors.js';
import { Fields } from './fields.js';
import { codeOf, readText } from './files.js';
import { parsePlainYaml } from './plain-yaml.js';

export interface KubeconfigSource {
  text?: string | undefined;
  /** Files that must exist. Without these or a text, the environment says where to look. */
  paths?: string[] | undefined;
}

export interface Entry {
  name: string;
  fields: Fields;
  /** Absent for a kubeconfig given as text. */
  file: string | undefined;
}

export interface Kubeconfig {
  /** Where it came from, or was looked for. */
  origin: string;
  files: string[];
  currentContext: string | undefined;
  cluster: Map<string, Entry>;
  user: Map<string, Entry>;
  context: Map<string, Entry>;
}

/** Merges as kubectl does: the first file to define a name, or the current context, wins. */
export async function loadKubeconfig(source: KubeconfigSource, env: NodeJS.ProcessEnv): Promise<Kubeconfig> {
  const merged: Kubeconfig = {
    origin: 'the kubeconfig text',
    files: [],
    currentContext: undefined,
    cluster: new Map(),
    user: new Map(),
    context: new Map(),
  };
  if (source.text !== undefined) {
    await merge(merged, source.text, undefined);
    return merged;
  }
  const paths = [...new Set(source.paths ?? defaultPaths(env))];
  for (const path of paths) {
    if (source.paths || !isMissing(path)) await merge(merged, readText('kubeconfig', path), resolve(path));
  }
  return { ...merged, origin: paths.join(', ') };
}

function defaultPaths(env: NodeJS.ProcessEnv): string[] {
  if (env.KUBECONFIG) return env.KUBECONFIG.split(delimiter).filter(Boolean);
  const under = (home: string) => join(home, '.kube', 'config');
  if (process.platform !== 'win32') return [under(env.HOME || homedir())];
  const homes = [env.HOME, env.HOMEDRIVE && env.HOMEPATH && env.HOMEDRIVE + env.HOMEPATH, env.USERPROFILE];
  return [under(homes.find((home) => home && existsSync(under(home))) || env.USERPROFILE || homedir())];
}

/** Passing over a file that is there but unreadable would let a later one choose another cluster. */
function isMissing(path: string): boolean {
  try {
    statSync(path);
    return false;
  } catch (error) {
    return codeOf(error) === 'ENOENT' && !/\n|[A-Za-z0-9+]{80}/.test(path);
  }
}

async function merge(into: Kubeconfig, text: string, file: string | undefined): Promise<void> {
  const source = file ? `kubeconfig ${file}` : 'the kubeconfig text';
  const top = new Fields(await parse(text.replace(/^\uFEFF/, ''), source), source, file ? dirname(file) : '.');
  if ((top.text('kind') ?? 'Config') !== 'Config') throw top.invalid('kind', 'must be Config');
  if ((top.text('apiVersion') ?? 'v1') !== 'v1') throw top.invalid('apiVersion', 'must be v1');
  if (file) into.files.push(file);
  into.currentContext ??= top.text('current-context');
  for (const kind of ['cluster', 'user', 'context'] as const) {
    const seen = new Set<string>();
    for (const item of top.children(`${kind}s`)) {
      const name = item.text('name') ?? '';
      if (seen.has(name)) throw top.invalid(`${kind}s`, `has two entries named ${JSON.stringify(name)}`);
      seen.add(name);
      if (!into[kind].has(name)) into[kind].set(name, { name, fields: item.child(kind), file });
    }
  }
}

async function parse(text: string, source: string): Promise<unknown> {
  try {
    return JSON.parse(text);
  } catch {
    return parsePlainYaml(text) ?? parseYaml(text, source);
  }
}

async function parseYaml(text: string, source: string): Promise<unknown> {
  const { parseDocument } = await import('yaml');
  const document = parseDocument(text.replace(/\r\n?/g, '\n'), { merge: true, uniqueKeys: false, logLevel: 'silent' });
  // The parser's own messages quote the source, which holds secrets.
  const [error] = document.errors;
  if (error) {
    const at = error.linePos ? ` at line ${error.linePos[0].line}, column ${error.linePos[0].col}` : '';
    throw new InvalidError(`${source} is not valid YAML: ${error.code.toLowerCase().replaceAll('_', ' ')}${at}`);
  }
  try {
    return document.toJS();
  } catch {
    throw new InvalidError(`${source} is not valid YAML: an alias or merge key cannot be resolved`);
  }
}
