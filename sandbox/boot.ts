import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SandboxError } from './errors.js';
import { createFolder } from './folder.js';
import { loadImages } from './images/load.js';
import { PRELOADED_IMAGES } from './images/recipes.js';
import { describeExit, release, runningPid, spawnNode } from './node-process.js';
import { programFolders } from './programs.js';
import { run } from './run.js';
import type { Progress, Settings } from './settings.js';

const PATIENCE_SECONDS = 180;

// The kubelet does not measure the host's disk, so it reports no such capacity, and leaves alone one that it is given.
const STORAGE = { 'ephemeral-storage': '1Ti' };
const OFFER_STORAGE = JSON.stringify({ status: { capacity: STORAGE, allocatable: STORAGE } });

export interface StartOptions extends Progress {
  /** Ends the sandbox with this process, even if that is killed. */
  temporary?: boolean;
}

/** Starts the node in an empty folder, and returns once it can run pods. */
export async function boot(settings: Settings, { signal, onProgress, temporary }: StartOptions): Promise<void> {
  const { dir } = settings;
  const program = join(programFolders(settings).conda, 'bin/kubectl');
  const connection = [`--kubeconfig=${dir}/kubeconfig`, `--cache-dir=${dir}/kubectl`, '--request-timeout=10s'];
  const kubectl = (...args: string[]) => run([program, ...connection, ...args], { signal });

  async function retry(what: string, attempt: () => Promise<unknown>): Promise<void> {
    for (const deadline = Date.now() + PATIENCE_SECONDS * 1000; ; await sleep(300, undefined, { signal })) {
      try {
        await attempt();
        return;
      } catch (error) {
        signal?.throwIfAborted();
        if (runningPid(dir) === undefined) throw new SandboxError(`the sandbox cannot start: ${describeExit(dir)}`);
        if (Date.now() > deadline) {
          throw new SandboxError(`waited ${PATIENCE_SECONDS} s for ${what}: ${(error as Error).message}`);
        }
      }
    }
  }

  onProgress?.(`starting Kubernetes ${settings.version} on port ${settings.port}`);
  await createFolder(settings);
  const child = await spawnNode(settings);
  await retry('the API server', () => kubectl('get', '--raw=/readyz'));
  await retry('the images', () => loadImages(settings, PRELOADED_IMAGES, signal));
  await retry('the storage class', () => kubectl('apply', '--filename', join(dir, 'storage-class.yaml')));
  await retry('the node', () => kubectl('wait', 'node/sandbox', '--for=condition=Ready', '--timeout=2s'));
  await retry('the storage', () => kubectl('patch', 'node/sandbox', '--subresource=status', '--patch', OFFER_STORAGE));
  await retry('the controllers', () => kubectl('get', 'serviceaccount/default'));
  await release(child, temporary);
}
