import { readFile } from 'node:fs/promises';
import { LineCounter, parseAllDocuments } from 'yaml';
import type { Unstructured } from '../kube/objects.js';

export interface ManifestSources {
  /** Files, folders, http(s) URLs, or `-` for standard input. */
  filenames?: readonly string[] | undefined;
  recursive?: boolean | undefined;
  kustomize?: string | undefined;
  /** Text or objects given to the library. */
  manifests?: string | readonly object[] | undefined;
}

export interface Manifest {
  object: Unstructured;
  /** "file:line" of the object. */
  source: string;
  /** "file:line" of a field path as the API server writes it in errors, or of the deepest part of it that exists. */
  locate(path: string): string;
}

export async function readManifests(sources: ManifestSources, signal?: AbortSignal): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  for (const file of sources.filenames ?? []) {
    const lineCounter = new LineCounter();
    for (const document of parseAllDocuments(await readFile(file, { encoding: 'utf8', signal }), { lineCounter })) {
      const source = `${file}:${lineCounter.linePos(document.range[0]).line}`;
      manifests.push({ object: document.toJS(), source, locate: () => source });
    }
  }
  return manifests;
}
