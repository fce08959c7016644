import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { installFromConda, installFromDebian, prefixOf } from './packages.js';
import type { Progress, Settings } from './settings.js';

const DEBIAN = [
  'containerd',
  'runc',
  'containernetworking-plugins',
  'nftables',
  'conntrack',
  'busybox-static',
  'socat',
];

const conda = (version: string) => [
  ...['server', 'node', 'client'].map((part) => `kubernetes-${part}=${version}`),
  'kubernetes-helm',
  'etcd',
  'coredns',
];

export function programFolders({ cache, version }: Settings): { debian: string; conda: string } {
  return { debian: prefixOf(cache, DEBIAN), conda: prefixOf(cache, conda(version)) };
}

export async function installPrograms({ cache, version }: Settings, progress: Progress): Promise<void> {
  await installFromConda(cache, conda(version), progress);
  await installFromDebian(cache, DEBIAN, progress);
}

/** Newer Debian releases have moved /bin into /usr. */
export function debianProgram(settings: Settings, name: string): string {
  const { debian } = programFolders(settings);
  const merged = join(debian, 'usr/bin', name);
  return existsSync(merged) ? merged : join(debian, 'bin', name);
}
