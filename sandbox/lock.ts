import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Progress } from './settings.js';

/** Keeps other processes off a path. The lock is an abstract socket, which the kernel frees however we end. */
export async function withLock<T>(path: string, progress: Progress, work: () => Promise<T>): Promise<T> {
  const name = `\0rollwright-sandbox-${createHash('sha256').update(path).digest('hex')}`;
  for (let attempt = 0; ; attempt++) {
    const lock = createServer().listen(name);
    try {
      await once(lock, 'listening');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
      if (attempt === 5) progress.onProgress?.(`waiting for another process that is working on ${path}`);
      await sleep(200, undefined, { signal: progress.signal });
      continue;
    }
    try {
      return await work();
    } finally {
      lock.close();
    }
  }
}
