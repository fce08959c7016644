import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { boot, type StartOptions } from './boot.js';
import { type KeyPair, signClientCertificate } from './credentials.js';
import { SandboxError } from './errors.js';
import { recordedSettings, refuseForeignFolder, removeFolder } from './folder.js';
import { loadImages } from './images/load.js';
import { withLock } from './lock.js';
import { enter, killNode, runningPid } from './node-process.js';
import { installPrograms, programFolders } from './programs.js';
import { checkRequirements } from './requirements.js';
import type { Command } from './run.js';
import { claimDefaultParent, readSettings, type Settings } from './settings.js';

export { readSettings, SandboxError, type Settings };

export interface Sandbox {
  settings: Settings;
  server: string;
  /** The path of an administrator's kubeconfig. */
  kubeconfig: string;
  /** The folder that holds kubectl and helm. */
  bin: string;
  /** Paths of the authority that signed the API server's certificate, and whose client certificates it accepts. */
  ca: { cert: string; key: string };
  load(...images: string[]): Promise<void>;
  /** The command line that runs this one where pod and Service addresses can be reached. */
  inside(...command: string[]): Command;
  clientCertificate(user: string, groups?: string[]): Promise<KeyPair>;
}

/** Starts the sandbox unless it is up. A start that fails, is aborted or is killed leaves nothing running. */
export async function startSandbox(
  settings: Settings = readSettings(),
  options: StartOptions = {},
): Promise<Sandbox & { started: boolean }> {
  if (process.platform !== 'linux') throw new SandboxError(`the sandbox needs Linux, and this is ${process.platform}`);
  const { dir } = settings;
  claimDefaultParent(settings);
  return withLock(dir, options, async () => {
    const running = findSandbox(settings);
    if (running) {
      refuseOtherSettings(running.settings, settings);
      return { ...running, started: false };
    }
    refuseForeignFolder(dir);
    await clear(dir);
    await checkRequirements(settings.port);
    await installPrograms(settings, options);
    try {
      await boot(settings, options);
      await writeFile(join(dir, 'ready'), '');
    } catch (error) {
      await clear(dir);
      throw error;
    }
    return { ...describe(settings), started: true };
  });
}

/** The sandbox that runs in the settings' folder, if any. */
export function findSandbox(settings: Settings = readSettings()): Sandbox | undefined {
  const { dir } = settings;
  claimDefaultParent(settings);
  return existsSync(join(dir, 'ready')) && runningPid(dir) ? describe(recordedSettings(dir)) : undefined;
}

/** Ends every process of the sandbox and removes its folder. The cache stays. */
export async function stopSandbox(settings: Settings = readSettings()): Promise<void> {
  claimDefaultParent(settings);
  await withLock(settings.dir, {}, () => clear(settings.dir));
}

async function clear(dir: string): Promise<void> {
  await killNode(dir);
  await removeFolder(dir);
}

function refuseOtherSettings(running: Settings, wanted: Settings): void {
  if (running.version === wanted.version && running.port === wanted.port) return;
  throw new SandboxError(
    `${running.dir} already runs Kubernetes ${running.version} on port ${running.port}; ` +
      'stop it with "npm run sandbox -- down", or set ROLLWRIGHT_SANDBOX_DIR and ROLLWRIGHT_SANDBOX_PORT for a second one',
  );
}

function describe(settings: Settings): Sandbox {
  const { dir, port } = settings;
  return {
    settings,
    server: `https://127.0.0.1:${port}`,
    kubeconfig: join(dir, 'kubeconfig'),
    bin: join(programFolders(settings).conda, 'bin'),
    ca: { cert: join(dir, 'ca.crt'), key: join(dir, 'ca.key') },
    load: (...images) => loadImages(settings, images),
    inside: (...command) => enter(settings, 'network', command),
    clientCertificate: (user, groups = []) => signClientCertificate(dir, user, groups),
  };
}
