// Bundles the command and the library into dist/, with type declarations. Given a folder, it bundles there, without.
import { rm, writeFile } from 'node:fs/promises';
import { bundle } from './bundle.js';
import { writeNotices } from './notices.js';

const [folder] = process.argv.slice(2);

if (!folder) await rm('dist', { recursive: true, force: true });
await writeNotices(folder ?? 'dist', ...(await bundle(folder ?? 'dist')));
if (!folder) {
  const { extractPublicTypes } = await import('./public-types.js');
  await writeFile('dist/index.d.mts', (await extractPublicTypes()).declarations);
}
