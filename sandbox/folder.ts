import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { chmod, cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { writeCredentials } from './credentials.js';
import { SandboxError } from './errors.js';
import { run } from './run.js';
import { type Settings, userId } from './settings.js';
import { spawnAsInnerRoot, UNPRIVILEGED_ID } from './user-namespace.js';

const MARKER = 'rollwright-sandbox.json';

export async function createFolder(settings: Settings): Promise<void> {
  const { dir } = settings;
  await mkdir(dir, { recursive: true });
  await chmod(dir, 0o700);
  await writeFile(join(dir, MARKER), JSON.stringify(settings));
  await mkdir(join(dir, 'log'));
  await cp(fileURLToPath(new URL('node', import.meta.url)), dir, { recursive: true });
  await writeCredentials(settings);
  if (userId() === 0) await run(['chown', '-R', `${UNPRIVILEGED_ID}:${UNPRIVILEGED_ID}`, dir]);
}

/** The settings that the sandbox in this folder was started with. */
export function recordedSettings(dir: string): Settings {
  return JSON.parse(readFileSync(join(dir, MARKER), 'utf8')) as Settings;
}

export function refuseForeignFolder(dir: string): void {
  if (existsSync(dir) && !existsSync(join(dir, MARKER)) && readdirSync(dir).length > 0) {
    throw new SandboxError(
      `${dir} holds files that are not a sandbox's; set ROLLWRIGHT_SANDBOX_DIR to an empty folder`,
    );
  }
}

export async function removeFolder(dir: string): Promise<void> {
  if (!existsSync(join(dir, MARKER))) return;
  const written = join(dir, 'var');
  if (userId() !== 0 && existsSync(written)) {
    // Containers leave files of subordinate ids, which their owner can remove only from a user namespace.
    const child = await spawnAsInnerRoot(['rm', '-rf', written], 'inherit');
    await once(child, 'exit');
  }
  await rm(written, { recursive: true, force: true });
  await rm(dir, { recursive: true, force: true });
}
