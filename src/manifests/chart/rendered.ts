import { InputLimits } from '../limits.js';
import type { Manifest } from '../objects.js';
import { parseManifests } from '../parse.js';

/** What one template has rendered, or one file of `crds/`. */
export interface RenderedFile {
  path: string;
  manifest: string;
}

/** Helm joins them with a comment that names each. */
export function splitRendered(manifest: string): RenderedFile[] {
  const [, ...parts] = `---\n# Source: the chart\n${manifest}`.split(/^---\n# Source: (.*)\n/m);
  return parts.flatMap((path, i) => (i % 2 === 0 ? [{ path, manifest: parts[i + 1] ?? '' }] : []));
}

export function isInCrdsFolder({ path }: RenderedFile): boolean {
  return /^[^/]+(\/charts\/[^/]+)*\/crds\//.test(path);
}

export function parseRendered(files: readonly RenderedFile[]): Manifest[] {
  const budget = new InputLimits();
  return files.flatMap(({ path, manifest }) => [
    ...parseManifests(Buffer.from(manifest), (line) => `${path} (rendered):${line}`, budget, true),
  ]);
}
