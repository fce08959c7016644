import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import picocolors from 'picocolors';
import { readSettings, type Sandbox, SandboxError, startSandbox, stopSandbox } from '../sandbox/index.js';

/** The demo did not show what it claims. */
export class DemoFailure extends Error {}

const COMMAND = resolve('dist/rollwright.js');

/** Runs commands before an audience, in one namespace of the sandbox. */
export class Stage {
  readonly #env: NodeJS.ProcessEnv;

  constructor(
    readonly sandbox: Sandbox,
    readonly namespace: string,
    readonly folder: string,
  ) {
    const { TERM, NO_COLOR, PATH } = process.env;
    this.#env = {
      TERM,
      NO_COLOR,
      HOME: folder,
      KUBECONFIG: sandbox.kubeconfig,
      PATH: `${sandbox.bin}${delimiter}${PATH}`,
    };
  }

  say(remark: string): void {
    console.log(`\n${picocolors.bold(picocolors.cyan(`# ${remark}`))}`);
  }

  /** Shows a command and its output, and insists on its exit code. */
  async rollwright(words: string, expected = 0): Promise<void> {
    console.log(picocolors.bold(`$ rollwright ${words}`));
    const args = [COMMAND, ...words.split(' '), '-n', this.namespace];
    const [code] = await once(
      spawn(process.execPath, args, { cwd: this.folder, env: this.#env, stdio: 'inherit' }),
      'exit',
    );
    if (code !== expected) throw new DemoFailure(`rollwright ${words} ended with ${code}, not ${expected}`);
  }

  /** Runs a command on a terminal of its own, and gives all that this was sent. */
  async recorded(words: string, expected: number, columns: number): Promise<string> {
    const line = `stty cols ${columns} rows 40 && "$NODE" "$COMMAND" ${words} -n ${this.namespace}`;
    const env = { ...this.#env, TERM: 'xterm', NO_COLOR: undefined, NODE: process.execPath, COMMAND };
    const child = spawn('script', ['--quiet', '--return', '--command', line, '/dev/null'], { cwd: this.folder, env });
    const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'exit')]);
    if (code !== expected) throw new DemoFailure(`rollwright ${words} ended with ${code}, not ${expected}:\n${output}`);
    return output;
  }

  /** Runs a command with no audience. */
  async quietly(...args: string[]): Promise<string> {
    return (await promisify(execFile)(process.execPath, [COMMAND, ...args], { cwd: this.folder, env: this.#env }))
      .stdout;
  }

  async kubectl(...args: string[]): Promise<string> {
    const options = { env: this.#env, maxBuffer: 64 * 1024 * 1024 };
    return (await promisify(execFile)('kubectl', ['-n', this.namespace, ...args], options)).stdout;
  }
}

/** Builds the command, and puts on a show in a new namespace. A sandbox that was not up before is stopped afterwards. */
export async function onStage(name: string, show: (stage: Stage) => Promise<void>): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), `rollwright-${name}-`));
  let stage: Stage | undefined;
  let hasStarted = false;
  try {
    execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
    const onProgress = (message: string) => console.log(`sandbox: ${message}`);
    const sandbox = await startSandbox(readSettings(), { temporary: true, onProgress });
    hasStarted = sandbox.started;
    stage = new Stage(sandbox, `${name}-${Date.now().toString(36)}`, folder);
    await stage.kubectl('create', 'namespace', stage.namespace);
    await show(stage);
  } catch (error) {
    if (!(error instanceof SandboxError || error instanceof DemoFailure)) throw error;
    console.error(`${name}: ${error.message}`);
    process.exitCode = 1;
  } finally {
    if (hasStarted) await stopSandbox();
    else await stage?.kubectl('delete', 'namespace', stage.namespace, '--wait=false');
    await rm(folder, { recursive: true });
  }
}
