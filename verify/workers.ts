import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import type { Check, Result } from './model.js';

/** The largest model takes over a gigabyte. */
const MOST_WORKERS = 3;

/** Runs the checks in some processes at once, and gives their results in the checks' order. */
export async function* runInWorkers(checks: readonly Check[]): AsyncGenerator<[Check, Result]> {
  const jobs = checks.map((check) => {
    let finish = (_: Result) => {};
    const result = new Promise<Result>((resolve) => {
      finish = resolve;
    });
    return { check, result, finish };
  });
  const waiting = [...jobs];
  async function work(): Promise<void> {
    const worker = fork(fileURLToPath(new URL('worker.ts', import.meta.url)));
    process.on('exit', () => worker.kill());
    // It has printed its error.
    worker.on('exit', (code) => code === 0 || process.exit(1));
    for (let job = waiting.shift(); job; job = waiting.shift()) {
      worker.send(job.check.name);
      job.finish((await once(worker, 'message'))[0]);
    }
    worker.disconnect();
  }
  for (let i = Math.min(availableParallelism(), MOST_WORKERS, jobs.length); i > 0; i--) void work();
  for (const { check, result } of jobs) yield [check, await result];
}
