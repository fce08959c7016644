import { setTimeout as sleep } from 'node:timers/promises';
import { DemoFailure, type Stage } from './stage.js';

export const OLD_IMAGE = 'redis:7.0.12';
export const NEW_IMAGE = 'redis:8.6.2';
export const KEYS = 300_000;
const WRITERS = ['w0', 'w1', 'w2', 'w3'];
/** Each adds to a counter of its own every 5 ms, on one connection until that breaks, and logs each answer. */
const WRITE = 'for _ in $(seq 2000); do redis-cli -h cache -t 1 -r 100000 -i 0.005 incr "$0"; sleep 0.01; done';

export interface Tally {
  version: string;
  acknowledged: number;
  /** The longest that a writer went between two acknowledged writes, in milliseconds. */
  longestStall: number;
}

function redis(stage: Stage, ...words: string[]): Promise<string> {
  return stage.kubectl('exec', 'writers', '-c', 'w0', '--', 'redis-cli', '-h', 'cache', ...words);
}

/** A Redis with data, and clients in the cluster that keep writing to it. */
export async function startCache(stage: Stage, manifests = 'demo/cache.yaml'): Promise<void> {
  await stage.sandbox.load(OLD_IMAGE, NEW_IMAGE);
  await stage.kubectl('apply', '-f', manifests);
  await stage.kubectl('rollout', 'status', 'statefulsets', '--timeout=120s');
  const containers = WRITERS.map((name) => ({ name, image: NEW_IMAGE, command: ['sh', '-c', WRITE, name] }));
  const spec = { containers, restartPolicy: 'Never', terminationGracePeriodSeconds: 0, activeDeadlineSeconds: 1200 };
  await stage.kubectl('run', 'writers', `--image=${NEW_IMAGE}`, `--overrides=${JSON.stringify({ spec })}`);
  await stage.kubectl('wait', 'pod/writers', '--for=condition=Ready', '--timeout=120s');
  await redis(stage, 'eval', `for i = 1, ${KEYS} do redis.call('set', 'key:' .. i, i) end`, '0');
}

/** What the writers have seen since a time. It throws where the server lacks a write that one saw acknowledged. */
export async function tallyWrites(stage: Stage, since: number): Promise<Tally> {
  const asked = Date.now();
  await sleep(500);
  const tally = { acknowledged: 0, longestStall: 0 };
  for (const name of WRITERS) {
    const from = new Date(since - 2000).toISOString().replace(/\.\d+/, '');
    const log = await stage.kubectl('logs', 'writers', '-c', name, '--timestamps', `--since-time=${from}`);
    const writes = [...log.matchAll(/^(\S+) (\d+)$/gm)].map(([, at = '', value]) => ({
      at: Date.parse(at),
      value: Number(value),
    }));
    const last = writes.at(-1);
    if (!last || last.at < asked) throw new DemoFailure(`writer ${name} no longer writes`);
    if (Number(await redis(stage, 'get', name)) < last.value) throw new DemoFailure(`writes of ${name} were lost`);
    for (const [i, write] of writes.entries()) {
      const before = writes[i - 1];
      if (!before || write.at < since) continue;
      if (write.value <= before.value)
        throw new DemoFailure(`writes of ${name} were lost: ${write.value} came after ${before.value}`);
      tally.acknowledged++;
      tally.longestStall = Math.max(tally.longestStall, write.at - before.at);
    }
  }
  if (Number(await redis(stage, 'dbsize')) !== KEYS + WRITERS.length) throw new DemoFailure('keys were lost');
  return { ...tally, version: /redis_version:(\S+)/.exec(await redis(stage, 'info', 'server'))?.[1] ?? '' };
}
