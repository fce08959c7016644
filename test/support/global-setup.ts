import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { readSettings, startSandbox, stopSandbox } from '../../sandbox/index.js';
import { run } from '../../sandbox/run.js';

declare module 'vitest' {
  interface ProvidedContext {
    executable: string;
    concurrent?: boolean;
  }
}

export default async function setup(project: TestProject) {
  // A folder for this run alone, so that runs in one work tree do not overwrite each other's build.
  const build = mkdtempSync(join(tmpdir(), 'rollwright-build-'));
  process.once('exit', () => rmSync(build, { recursive: true, force: true }));
  await run([process.execPath, '--import', 'tsx', 'scripts/build.ts', build], { cwd: project.config.root });
  project.provide('executable', join(build, 'rollwright.js'));

  const settings = readSettings();
  const onProgress = (message: string) => console.error(`sandbox: ${message}`);
  const { started } = await startSandbox(settings, { onProgress, temporary: true });
  return async () => {
    if (started) await stopSandbox(settings);
  };
}
