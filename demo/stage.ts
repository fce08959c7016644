import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { delimiter, resolve } from 'node:path';
import { promisify } from 'node:util';
import picocolors from 'picocolors';
import type { Sandbox } from '../sandbox/index.js';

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

  say(text: string): void {
    console.log(`\n${picocolors.bold(picocolors.cyan(`# ${text}`))}`);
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

  async kubectl(...args: string[]): Promise<string> {
    const options = { env: this.#env, maxBuffer: 64 * 1024 * 1024 };
    return (await promisify(execFile)('kubectl', ['-n', this.namespace, ...args], options)).stdout;
  }
}
