import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
const LEGAL_FILE = /^(licen[cs]e|copying|notice)/i;
const RULE = `\n\n${'-'.repeat(80)}\n\n`;

async function licenceIn(folder: string): Promise<string> {
  const names = (await readdir(folder)).sort();
  const read = (name: string) => readFile(join(folder, name), 'utf8');
  const texts = await Promise.all(names.filter((name) => LEGAL_FILE.test(name)).map(read));
  if (texts.length > 0) return texts.join('\n');
  // Some packages have theirs only at the end of the README.
  const readme = names.find((name) => /^readme/i.test(name));
  const section = readme && /^#+ licen[cs]e\s([\s\S]*copyright[\s\S]*)/im.exec(await read(readme))?.[1];
  if (!section) throw new Error(`${folder} is bundled, but has no licence text to ship with it`);
  return section;
}

async function noticeOf(folder: string): Promise<string> {
  const manifest: Record<string, string> = JSON.parse(await readFile(join(folder, 'package.json'), 'utf8'));
  return `${manifest.name} ${manifest.version}\n\n${(await licenceIn(folder)).trim()}`;
}

/** Writes the licence of each library that has code in the bundles. */
export async function writeNotices(outdir: string, ...bundles: Metafile[]): Promise<void> {
  const inputs = bundles.flatMap(({ outputs }) => Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs)));
  const folders = new Set(inputs.flatMap((path) => PACKAGE_FOLDER.exec(path)?.[0] ?? []));
  const notices = new Set(await Promise.all([...folders].map(noticeOf)));
  const heading = 'rollwright includes code from these libraries, under these terms.';
  await writeFile(join(outdir, 'THIRD-PARTY-NOTICES.txt'), `${[heading, ...[...notices].sort()].join(RULE)}\n`);
}
