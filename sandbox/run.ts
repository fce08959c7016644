import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { lastLines, SandboxError } from './errors.js';

export type Command = [file: string, ...args: string[]];

interface RunOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  stdinFile?: string;
  signal?: AbortSignal;
}

/** Runs a program to its end and returns its output. A failure carries the last lines that it printed. */
export async function run([file, ...args]: Command, { stdinFile, ...options }: RunOptions = {}): Promise<string> {
  const child = spawn(file, args, options);
  // A program that exits without reading its input is reported by its exit code.
  child.stdin.on('error', () => {});
  if (stdinFile) createReadStream(stdinFile).pipe(child.stdin);
  else child.stdin.end();
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  if (code !== 0) {
    throw new SandboxError(`${[basename(file), ...args].join(' ')} failed:\n${lastLines(stderr.trim() || stdout)}`);
  }
  return stdout;
}

export function isOnPath(program: string): boolean {
  return (process.env.PATH ?? '').split(':').some((folder) => existsSync(join(folder, program)));
}
