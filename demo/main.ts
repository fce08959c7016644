import { execFileSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readSettings, SandboxError, startSandbox, stopSandbox } from '../sandbox/index.js';
import { showDeploy } from './deploy.js';
import { DemoFailure, Stage } from './stage.js';

async function perform(folder: string): Promise<void> {
  execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
  const onProgress = (message: string) => console.log(`sandbox: ${message}`);
  const sandbox = await startSandbox(readSettings(), { temporary: true, onProgress });
  const stage = new Stage(sandbox, `demo-${Date.now().toString(36)}`, folder);
  try {
    await stage.kubectl('create', 'namespace', stage.namespace);
    await showDeploy(stage);
  } finally {
    if (sandbox.started) await stopSandbox();
    else await stage.kubectl('delete', 'namespace', stage.namespace, '--wait=false');
  }
}

const folder = await mkdtemp(join(tmpdir(), 'rollwright-demo-'));
try {
  await perform(folder);
} catch (error) {
  if (!(error instanceof SandboxError || error instanceof DemoFailure)) throw error;
  console.error(`demo: ${error.message}`);
  process.exitCode = 1;
} finally {
  await rm(folder, { recursive: true });
}
