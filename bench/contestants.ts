import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { DemoFailure, type Stage } from '../demo/stage.js';
import { run } from '../sandbox/run.js';
import type { Usage } from './probe.js';

export interface Timed {
  milliseconds: number;
  /** On the scale of `performance.now()`. */
  endedAt: number;
  stdout: string;
}

/** The programs, started as a shell would start them. Each insists on its exit code. */
export interface Contestants {
  rollwright(words: string, code?: number): Promise<Timed>;
  /** rollwright as it was last released. */
  released(words: string): Promise<Timed>;
  kubectl(words: string, code?: number): Promise<Timed>;
  helm(words: string, code?: number): Promise<Timed>;
  /** rollwright, with the probe loaded. */
  probed(words: string): Promise<Timed & Usage>;
}

const LAST_RELEASE = '56e2d79';

async function buildRelease(folder: string): Promise<string> {
  const script = 'mkdir "$1" && git archive "$2" | tar -x -C "$1" && cd "$1" && npm ci --silent';
  await run(['sh', '-c', script, 'sh', join(folder, 'released'), LAST_RELEASE]);
  return join(folder, 'released/dist/rollwright.js');
}

async function unpack(folder: string): Promise<string> {
  const listing = await run(['npm', 'pack', '--silent', '--pack-destination', folder]);
  await run(['tar', '-xzf', listing.trim().split('\n').at(-1) ?? ''], { cwd: folder });
  const { bin }: { bin: { rollwright: string } } = JSON.parse(await readFile('package.json', 'utf8'));
  return join(folder, 'package', bin.rollwright);
}

export async function prepareContestants(stage: Stage): Promise<Contestants> {
  const { folder, sandbox, namespace } = stage;
  const [packed, probe, kubeconfig] = [await unpack(folder), join(folder, 'probe.cjs'), join(folder, 'kubeconfig')];
  await build({ entryPoints: ['bench/probe.ts'], outfile: probe, format: 'cjs' });
  // In YAML, as users have it. The sandbox's own is JSON, which is quicker to read.
  await writeFile(kubeconfig, await stage.kubectl('config', 'view', '--raw', '--flatten'), { mode: 0o600 });
  const env = { HOME: folder, KUBECONFIG: kubeconfig, PATH: [dirname(process.execPath), sandbox.bin].join(delimiter) };

  async function time(file: string, words: string, expected: number, more = {}): Promise<Timed & { usage: string }> {
    const began = performance.now();
    const child = spawn(file, words.split(' '), {
      env: { ...env, ...more },
      stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    });
    const outputs = Promise.all(child.stdio.slice(1).map((pipe) => (pipe instanceof Readable ? text(pipe) : '')));
    const [code] = await once(child, 'exit');
    const endedAt = performance.now();
    const [stdout = '', stderr = '', usage = ''] = await outputs;
    if (code !== expected)
      throw new DemoFailure(`${file} ${words} ended with ${code}:\n${`${stderr}${stdout}`.slice(-2000)}`);
    return { milliseconds: endedAt - began, endedAt, stdout, usage };
  }

  let released: string | undefined;
  const kubectl = join(sandbox.bin, 'kubectl');
  await time(kubectl, `config set-context --current --namespace ${namespace}`, 0);
  return {
    rollwright: (words, code = 0) => time(packed, words, code),
    async released(words) {
      released ??= await buildRelease(folder);
      return time(released, words, 0);
    },
    kubectl: (words, code = 0) => time(kubectl, words, code),
    helm: (words, code = 0) => time(join(sandbox.bin, 'helm'), words, code),
    async probed(words) {
      const { usage, ...timed } = await time(packed, words, 0, { NODE_OPTIONS: `--require ${JSON.stringify(probe)}` });
      return { ...timed, ...(JSON.parse(usage) as Usage) };
    },
  };
}

/** Times some pieces of work in turns, so that a busy moment falls on all alike. */
export async function inTurns(runs: number, ...works: (() => Promise<Timed>)[]): Promise<number[][]> {
  const samples = works.map((): number[] => []);
  for (let run = 0; run < runs; run++)
    for (const [i, work] of works.entries()) samples[i]?.push((await work()).milliseconds);
  return samples;
}
