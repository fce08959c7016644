import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { findSandbox, readSettings, type Sandbox, SandboxError, startSandbox, stopSandbox } from './index.js';

const USAGE = 'usage: npm run sandbox -- up | down | env | load IMAGE... | exec COMMAND...';

const say = (message: string) => console.error(`sandbox: ${message}`);
const quote = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

function running(): Sandbox {
  const sandbox = findSandbox();
  if (!sandbox) throw new SandboxError('not running; start it with: npm run sandbox -- up');
  return sandbox;
}

async function up(): Promise<void> {
  const interrupt = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupt.abort());
  try {
    await startSandbox(readSettings(), { signal: interrupt.signal, onProgress: say });
  } catch (error) {
    throw interrupt.signal.aborted ? new SandboxError('interrupted; nothing is left running') : error;
  }
  say('up; point kubectl at it with: eval "$(npm run -s sandbox -- env)"');
}

function env(): void {
  const { kubeconfig, bin } = running();
  console.log(`export KUBECONFIG=${quote(kubeconfig)} PATH=${quote(bin)}:"$PATH"`);
}

async function exec(command: string[]): Promise<void> {
  const sandbox = running();
  const [file, ...args] = sandbox.inside(...command);
  const child = spawn(file, args, {
    stdio: 'inherit',
    // npm moves to the package's root, and records where it was called.
    cwd: process.env.INIT_CWD,
    env: { ...process.env, KUBECONFIG: sandbox.kubeconfig, PATH: `${sandbox.bin}:${process.env.PATH}` },
  });
  for (const name of ['SIGINT', 'SIGTERM'] as const) process.on(name, () => child.kill(name));
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
  process.exitCode = code ?? 128 + constants.signals[signal];
}

async function main([verb, ...words]: string[]): Promise<void> {
  if (verb === 'up' && words.length === 0) return up();
  if (verb === 'down' && words.length === 0) return stopSandbox();
  if (verb === 'env' && words.length === 0) return env();
  if (verb === 'load' && words.length > 0) return running().load(...words);
  if (verb === 'exec' && words.length > 0) return exec(words);
  console.error(USAGE);
  process.exitCode = 2;
}

try {
  await main(process.argv.slice(2));
} catch (error) {
  // A system error, such as a folder that may not be written, names its own cause.
  if (!(error instanceof SandboxError || (error instanceof Error && 'syscall' in error))) throw error;
  say(error.message);
  process.exitCode = 1;
}
