import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { until } from './until.js';

export interface RunOptions {
  /** Added to the clean environment; `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  stdin?: string;
  cwd?: string;
}

export type Shell = ReturnType<typeof shellIn>;
export type Finished = Awaited<ReturnType<Shell['run']>>;

/** Runs programs that inherit nothing from the developer's environment. */
export function shellIn(home: string, cleanEnv: NodeJS.ProcessEnv) {
  const started: { kill(signal: NodeJS.Signals): void; finished: Promise<unknown> }[] = [];
  const transcripts = new Set<() => string>();

  function start([file, ...args]: string[], { env, stdin, cwd = home }: RunOptions = {}) {
    const child = spawn(file, args, { cwd, env: { ...cleanEnv, ...env } });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (chunk) => {
        output[name] += chunk;
      });
    }
    const transcript = () => `${[file, ...args].join(' ')}\n${output.stderr}${output.stdout}`;
    transcripts.add(transcript);
    child.once('close', () => transcripts.delete(transcript));
    // A program may exit without reading its input.
    child.stdin.on('error', () => {}).end(stdin);
    const running = {
      pid: child.pid,
      /** What it has printed so far. */
      output,
      finished: once(child, 'close').then(([code, signal]) => ({ ...output, code, signal })),
      kill: (signal: NodeJS.Signals) => void child.kill(signal),
      async printed(pattern: RegExp, seconds = 60) {
        await until(
          `${pattern} in the output`,
          () => {
            if (pattern.test(output.stdout + output.stderr)) return true;
            throw new Error(`it has printed:\n${output.stdout}${output.stderr}`);
          },
          seconds,
        );
      },
    };
    started.push({
      ...running,
      kill(signal) {
        child.kill(signal);
        // Its own children may hold the pipes open.
        child.stdout.destroy();
        child.stderr.destroy();
      },
    });
    return running;
  }

  return {
    env: cleanEnv,
    start,
    run: (command: string[], options?: RunOptions) => start(command, options).finished,
    /** Each program that still runs, with what it has printed. */
    unfinished: () => [...transcripts].map((transcript) => transcript()),
    async close() {
      for (const program of started) program.kill('SIGKILL');
      await Promise.allSettled(started.map((program) => program.finished));
    },
  };
}
