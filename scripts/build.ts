// Bundles the command and the library into dist/, with type declarations. Given a folder, it bundles there, without.
import { execFileSync } from 'node:child_process';
import { readFile, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { build } from 'esbuild';

const [folder] = process.argv.slice(2);
const { version }: { version: string } = JSON.parse(await readFile('package.json', 'utf8'));

if (!folder) await rm('dist', { recursive: true, force: true });
await build({
  entryPoints: { rollwright: 'src/cli/main.ts', index: 'src/index.ts' },
  outdir: folder ?? 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // Its Node build prints what it parses, Secrets too, when LOG_TOKENS is set, and is slower for looking.
  alias: { yaml: './node_modules/yaml/browser/index.js' },
  define: { ROLLWRIGHT_VERSION: JSON.stringify(version) },
  // Bundled CommonJS libraries require Node's own modules.
  banner: {
    js: "import { createRequire as bundleRequire } from 'node:module'; const require = bundleRequire(import.meta.url);",
  },
  logLevel: 'warning',
});
if (!folder) {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  execFileSync(process.execPath, [tsc, '--project', 'tsconfig.types.json'], { stdio: 'inherit' });
}
