import { setTimeout as sleep } from 'node:timers/promises';

/** Resolves to the probe's first truthy answer. A probe that throws is tried again, and its last error is shown. */
export async function until<T>(what: string, probe: () => T | Promise<T>, seconds = 60, signal?: AbortSignal) {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    let detail = '';
    try {
      const answer = await probe();
      if (answer) return answer;
    } catch (error) {
      detail = `: ${(error as Error).message}`;
    }
    if (Date.now() >= deadline) throw new Error(`waited ${seconds} s for ${what}${detail}`);
    await sleep(200, undefined, { signal });
  }
}
