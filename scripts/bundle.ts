import { readFile, writeFile } from 'node:fs/promises';
import { join, relative, resolve, sep } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { type BuildOptions, build, type Metafile, type OnResolveArgs, type Plugin } from 'esbuild';
import { bytecodeName, compile } from './bytecode.js';

/**
 * Node takes longer to link many small modules than to read one large one, so the source becomes two CommonJS files:
 * core.js with all that these import, and rest.js. Each exports its modules by their paths, and runs them on demand.
 */
const CORE = ['src/index.ts', 'src/cli/main.ts', 'src/cli/commands/status.ts'];

/** Large libraries, each in a file of its own. */
const APART: Record<string, string> = {
  ioredis: 'ioredis',
  'json-p3': 'json-p3',
  'node-forge': 'node-forge',
  pg: 'pg',
  pino: 'pino',
  'prom-client': 'prom-client',
  socks: 'socks',
  ws: 'ws',
  // Its Node build prints what it parses, Secrets too, when LOG_TOKENS is set, and is slower for looking.
  yaml: './node_modules/yaml/browser/index.js',
};

const LIBRARY = `import core from './core.js';
export const { connect, health, judge, podStatus } = core['src/index.ts']();
`;

const COMMON = { bundle: true, format: 'cjs', platform: 'node', target: 'node20', logLevel: 'warning' } as const;

async function bundleText(contents: string, options: BuildOptions): Promise<Metafile> {
  const stdin = { contents, resolveDir: process.cwd() };
  return (await build({ ...COMMON, ...options, stdin, supported: { 'dynamic-import': false }, metafile: true }))
    .metafile;
}

/** Takes the modules that `isThere` picks from the `other` file, and notes them in `taken`. */
function linking(
  other: string,
  isThere: (path: string, args: OnResolveArgs) => boolean,
  taken = new Set<string>(),
): Plugin {
  return {
    name: 'linking',
    setup({ onResolve, onLoad }) {
      onResolve({ filter: /./ }, (args) => {
        if (args.namespace === 'linked') return { external: true };
        if (Object.hasOwn(APART, args.path)) return { path: `./libraries/${args.path}.js`, external: true };
        const path = relative('.', resolve(args.resolveDir, args.path)).replaceAll(sep, '/').replace(/\.js$/, '.ts');
        if (!args.path.startsWith('.') || !path.startsWith('src/') || !isThere(path, args)) return undefined;
        taken.add(path);
        return { path, namespace: 'linked' };
      });
      onLoad({ filter: /./, namespace: 'linked' }, ({ path }) => ({
        contents: `module.exports = require('./${other}')['${path}']();`,
      }));
    },
  };
}

async function bundleSource(outdir: string): Promise<Metafile[]> {
  const { version }: { version: string } = JSON.parse(await readFile('package.json', 'utf8'));
  const part = (paths: Iterable<string>, plugin: Plugin, options: BuildOptions) =>
    bundleText(`module.exports = {${[...paths].map((path) => `'${path}': () => require('./${path}')`).join()}};`, {
      ...options,
      define: { ROLLWRIGHT_VERSION: JSON.stringify(version) },
      // The sources are modules, and so count on strict mode.
      banner: { js: '"use strict";' },
      plugins: [plugin],
    });
  const { inputs } = await part(
    CORE,
    linking('', (_, { kind }) => kind === 'dynamic-import'),
    { write: false },
  );
  const inCore = Object.keys(inputs).filter((path) => path.startsWith('src/'));
  const later = new Set<string>();
  return [
    await part(
      inCore,
      linking('rest.js', (path) => !inCore.includes(path), later),
      { outfile: join(outdir, 'core.js') },
    ),
    await part(
      [...later].sort(),
      linking('core.js', (path) => inCore.includes(path)),
      { outfile: join(outdir, 'rest.js') },
    ),
  ];
}

async function keepBytecode(outdir: string): Promise<void> {
  // Else only the functions that have run are compiled. V8 takes bytecode only under the flags that it was written with.
  setFlagsFromString('--no-lazy');
  const file = join(outdir, 'core.js');
  const script = compile(file);
  setFlagsFromString('--lazy');
  await writeFile(join(outdir, bytecodeName()), Buffer.concat([await readFile(file), script.createCachedData()]));
}

/** Writes the command and the library, which share all their code. */
export async function bundle(outdir: string): Promise<Metafile[]> {
  const libraries = Object.entries(APART).map(([name, source]) =>
    bundleText(`module.exports = require('${source}');`, { outfile: join(outdir, 'libraries', `${name}.js`) }),
  );
  const metafiles = (await Promise.all([bundleSource(outdir), ...libraries])).flat();
  await build({ ...COMMON, entryPoints: ['scripts/launcher.ts'], outfile: join(outdir, 'rollwright.js') });
  await writeFile(join(outdir, 'package.json'), '{ "type": "commonjs" }\n');
  await writeFile(join(outdir, 'index.mjs'), LIBRARY);
  await keepBytecode(outdir);
  return metafiles;
}
