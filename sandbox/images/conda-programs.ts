import { copyFile, mkdir } from 'node:fs/promises';
import { machine } from 'node:os';
import { dirname, join, normalize } from 'node:path';
import { run } from '../run.js';

/**
 * Puts installed programs in an image's /bin with the libraries that they load, and nothing else of their package.
 * The C library is the host's.
 */
export async function addPrograms(root: string, prefix: string, names: string[]): Promise<void> {
  for (const name of names) {
    const program = join(prefix, 'bin', name);
    await copyFile(program, join(root, 'bin', name));
    await addLibraries(root, prefix, program);
  }
}

export async function addLibraries(root: string, prefix: string, file: string, searchPath?: string): Promise<void> {
  const env = searchPath ? { ...process.env, LD_LIBRARY_PATH: searchPath } : process.env;
  for (const library of (await run(['ldd', file], { env })).match(/\/\S+(?= \(0x)/g) ?? []) {
    // A conda program looks for its libraries in ../lib.
    const path = normalize(library);
    const target = join(root, path.startsWith(`${prefix}/`) ? path.slice(prefix.length) : path);
    await mkdir(dirname(target), { recursive: true });
    await copyFile(library, target);
  }
}

/** Where the libraries of unpacked Debian packages are. */
export function debianLibraryFolder(prefix: string): string {
  return join(prefix, 'usr/lib', `${machine()}-linux-gnu`);
}
