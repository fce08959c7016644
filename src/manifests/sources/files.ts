import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { InvalidError, messageOf } from '../../kube/errors.js';
import { invalidAt } from '../document.js';
import { collect } from './stream.js';

const CAUSES: Record<string, string> = {
  ENOENT: 'no such file or folder; check the path',
  ENOTDIR: 'no such file or folder; check the path',
  EACCES: 'permission denied; make it readable',
  EISDIR: 'this links to a folder, which is not followed; name the folder with its own -f',
};

/** A file, whatever its name, or the manifests in a folder in kubectl's order. */
export async function listFiles(path: string, recursive: boolean): Promise<string[]> {
  const stats = await stat(path).catch((error) => unreadable(path, error));
  if (!stats.isDirectory()) return [path];
  const files = await walk(path, recursive);
  if (files.length > 0) return files;
  throw invalidAt(
    path,
    `this folder has no .yaml, .yml or .json file${recursive ? '' : '; add -R to read subfolders'}`,
  );
}

async function walk(folder: string, recursive: boolean): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch((error) => unreadable(folder, error));
  const files: string[][] = [];
  for (const entry of entries.sort((a, b) => Buffer.compare(Buffer.from(a.name), Buffer.from(b.name)))) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) files.push(recursive ? await walk(path, true) : []);
    else if (/\.(json|ya?ml)$/.test(entry.name)) files.push([path]);
  }
  return files.flat();
}

export function readBytes(path: string, limit: number, signal?: AbortSignal): Promise<Buffer> {
  return collect(createReadStream(path), path, limit, signal).catch((error) => unreadable(path, error));
}

function unreadable(path: string, error: NodeJS.ErrnoException): never {
  if (error instanceof InvalidError) throw error;
  throw invalidAt(path, CAUSES[error.code ?? ''] ?? `cannot be read: ${messageOf(error)}`);
}
