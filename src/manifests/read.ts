import { setImmediate as yieldToEvents } from 'node:timers/promises';
import { InvalidError } from '../kube/errors.js';
import { invalidAt, type Place } from './document.js';
import { InputLimits } from './limits.js';
import { type Manifest, NOT_AN_OBJECT } from './objects.js';
import { parseManifests } from './parse.js';
import { listFiles, readBytes } from './sources/files.js';
import { buildKustomization, withoutCredentials } from './sources/kustomize.js';
import { collect } from './sources/stream.js';

export type { Manifest };

export interface ManifestSources {
  /** Files, folders, http(s) URLs, or `-` for standard input. */
  filenames?: readonly string[] | undefined;
  recursive?: boolean | undefined;
  kustomize?: string | undefined;
  /** Text or objects given to the library. */
  manifests?: string | readonly object[] | undefined;
}

interface Input {
  name: string;
  bytes: Buffer;
  place?: Place;
}

/** Reads every source, in order, into the objects that `kubectl apply` would send. One fault refuses them all. */
export async function readManifests(sources: ManifestSources, signal?: AbortSignal): Promise<Manifest[]> {
  checkSources(sources);
  const budget = new InputLimits();
  const manifests: Manifest[] = [];
  try {
    for await (const { name, bytes, place = linesOf(name) } of inputsOf(sources, budget, signal)) {
      signal?.throwIfAborted();
      budget.spendBytes(bytes.length, name);
      for (const manifest of parseManifests(bytes, place, budget)) {
        // Parsing blocks, and an interrupt is only seen between turns of the event loop.
        if (manifests.push(manifest) % 256 === 0) await yieldToEvents(undefined, { signal });
      }
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  }
  if (manifests.length > 0) return manifests;
  const { filenames = [], kustomize = 'manifests' } = sources;
  const names = filenames.length > 0 ? filenames.map(nameOf) : [nameOf(kustomize)];
  throw invalidAt(names.join(', '), 'no objects found; the input is empty, or holds only comments and empty lists');
}

function checkSources({ filenames = [], kustomize, manifests }: ManifestSources): void {
  if (filenames.length === 0 && kustomize === undefined && manifests === undefined) {
    throw new InvalidError('no manifests given; name them with -f or -k');
  }
  if (filenames.length > 0 && kustomize !== undefined) throw new InvalidError('give either -f or -k, not both');
  if (filenames.includes('') || kustomize === '') throw new InvalidError('-f or -k got an empty path; name a path');
  if (filenames.indexOf('-') !== filenames.lastIndexOf('-')) {
    throw new InvalidError('standard input can be read only once; give "-f -" once');
  }
  if (manifests !== undefined && typeof manifests !== 'string' && !Array.isArray(manifests)) {
    throw new InvalidError('manifests must be text or an array of objects');
  }
}

function nameOf(source: string): string {
  return source === '-' ? 'stdin' : withoutCredentials(source);
}

function linesOf(name: string): Place {
  return (line) => `${name}:${line}`;
}

async function* inputsOf(sources: ManifestSources, budget: InputLimits, signal?: AbortSignal): AsyncGenerator<Input> {
  const { filenames = [], recursive = false, kustomize, manifests = [] } = sources;
  for (const filename of filenames) {
    const name = nameOf(filename);
    if (filename === '-') {
      yield { name, bytes: await collect(process.stdin, name, budget.bytes, signal) };
    } else if (/^https?:\/\//.test(filename)) {
      const { download } = await import('./sources/download.js');
      yield { name, bytes: await download(filename, name, budget.bytes, signal) };
    } else {
      for (const file of await listFiles(filename, recursive)) {
        yield { name: file, bytes: await readBytes(file, budget.bytes, signal) };
      }
    }
  }
  if (kustomize !== undefined) {
    yield { name: `${nameOf(kustomize)} (built)`, bytes: await buildKustomization(kustomize, budget.bytes, signal) };
  }
  if (typeof manifests === 'string') yield { name: 'manifests', bytes: Buffer.from(manifests) };
  else for (const [index, object] of manifests.entries()) yield objectInput(object, `manifests[${index}]`);
}

/** Going through JSON gives objects the same checks and limits as files, and leaves the caller's own untouched. */
function objectInput(object: object, name: string): Input {
  try {
    const json = JSON.stringify(object, (_, value) => {
      if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError();
      return value;
    });
    if (json.startsWith('{')) return { name, bytes: Buffer.from(json), place: () => name };
  } catch {
    throw invalidAt(name, 'this cannot be sent as JSON; remove cycles, endless nesting, bigints, NaN and Infinity');
  }
  throw invalidAt(name, NOT_AN_OBJECT);
}
