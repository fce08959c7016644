import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';

/** A fault to plant in the shipped source. The text must stand in the file exactly once, so none can go stale unseen. */
export interface Mutation {
  file: string;
  replace: string;
  with: string;
}

function planting({ file, replace, with: faulty }: Mutation): Plugin {
  return {
    name: 'planting',
    setup({ onLoad }) {
      onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        if (path !== resolve(file)) return undefined;
        const parts = (await readFile(path, 'utf8')).split(replace);
        if (parts.length !== 2) throw new Error(`${file} has "${replace}" ${parts.length - 1} times, not once`);
        return { contents: parts.join(faulty), loader: 'ts' };
      });
    },
  };
}

/** Imports a module with a copy of all that it imports, in which the fault is planted. */
export async function importWithFault<Module>(entry: string, mutation: Mutation): Promise<Module> {
  const folder = await mkdtemp(join(tmpdir(), 'rollwright-verify-'));
  try {
    const outfile = join(folder, 'faulty.cjs');
    await build({
      entryPoints: [entry],
      outfile,
      bundle: true,
      platform: 'node',
      logLevel: 'error',
      plugins: [planting(mutation)],
    });
    return createRequire(import.meta.url)(outfile);
  } finally {
    await rm(folder, { recursive: true });
  }
}
