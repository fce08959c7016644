import { lstatSync, mkdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { SandboxError } from './errors.js';

export interface Settings {
  /** Holds one cluster's state, and is removed when it stops. */
  dir: string;
  /** Holds downloaded programs, and outlives the cluster. */
  cache: string;
  port: number;
  version: string;
}

/** What the slow operations need besides the settings. */
export interface Progress {
  signal?: AbortSignal;
  onProgress?: (message: string) => void;
}

export const userId = (): number => process.getuid?.() ?? -1;

// Not under HOME: root's sandbox runs as an unprivileged id, which cannot enter /root.
const defaultParent = () => `/var/tmp/rollwright-sandbox-${userId()}`;

export function readSettings(env: NodeJS.ProcessEnv = process.env): Settings {
  const port = Number(env.ROLLWRIGHT_SANDBOX_PORT || 17443 + (userId() % 10000));
  if (!Number.isInteger(port) || port < 1024 || port > 65535) {
    throw new SandboxError(`ROLLWRIGHT_SANDBOX_PORT must be from 1024 to 65535, not "${env.ROLLWRIGHT_SANDBOX_PORT}"`);
  }
  const version = env.ROLLWRIGHT_SANDBOX_VERSION || '1.34.3';
  if (!/^1\.\d+\.\d+$/.test(version)) {
    throw new SandboxError(`ROLLWRIGHT_SANDBOX_VERSION must look like 1.34.3, not "${version}"`);
  }
  const dir = resolve(env.ROLLWRIGHT_SANDBOX_DIR || `${defaultParent()}/cluster`);
  const cache = resolve(env.ROLLWRIGHT_SANDBOX_CACHE || `${defaultParent()}/cache`);
  if (`${cache}/`.startsWith(`${dir}/`)) {
    throw new SandboxError(`ROLLWRIGHT_SANDBOX_CACHE must be outside ${dir}, which is removed when the sandbox stops`);
  }
  for (const path of [dir, cache]) {
    if (`${path}/`.startsWith('/run/')) throw new SandboxError(`${path} cannot be used: the sandbox has its own /run`);
  }
  return { dir, cache, port, version };
}

/** Anyone can create the default folder's name first, and programs are run from it. */
export function claimDefaultParent({ dir, cache }: Settings): void {
  const parent = defaultParent();
  if (dirname(dir) !== parent && dirname(cache) !== parent) return;
  mkdirSync(parent, { recursive: true, mode: 0o755 });
  if (lstatSync(parent).uid !== userId()) {
    throw new SandboxError(`${parent} is another user's; set ROLLWRIGHT_SANDBOX_DIR and ROLLWRIGHT_SANDBOX_CACHE`);
  }
}
