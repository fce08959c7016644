// The sandbox is one tree of processes in a PID namespace. When its first process ends, the kernel ends the rest.
import { closeSync, existsSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { lastLines, SandboxError } from './errors.js';
import { programFolders } from './programs.js';
import type { Command } from './run.js';
import { type Settings, userId } from './settings.js';
import { type Child, spawnAsInnerRoot } from './user-namespace.js';

/** Starts node/init.sh, which ends with this process until it is released. */
export async function spawnNode(settings: Settings): Promise<Child> {
  const { dir, port } = settings;
  const { debian, conda } = programFolders(settings);
  const unshare: Command = ['unshare', '--pid', '--fork', '--kill-child', '--mount-proc'];
  const log = openSync(join(dir, 'log/init'), 'a');
  try {
    const child = await spawnAsInnerRoot([...unshare, 'bash', join(dir, 'init.sh'), debian, conda, `${port}`], log);
    writeFileSync(join(dir, 'process.json'), JSON.stringify({ pid: child.pid, birth: birthOf(Number(child.pid)) }));
    return child;
  } finally {
    closeSync(log);
  }
}

/** Lets this process exit. A temporary node is never told to stay, so it ends when its input closes. */
export async function release(child: Child, temporary = false): Promise<void> {
  if (temporary) (child.stdin as Socket).unref();
  else await new Promise<void>((resolve) => child.stdin.end('stay\n', resolve));
  child.stdout.destroy();
  child.unref();
}

/** The id of the `unshare` that waits for the first process, if it still runs. */
export function runningPid(dir: string): number | undefined {
  const record = readIfPresent(join(dir, 'process.json'));
  if (!record) return undefined;
  const { pid, birth } = JSON.parse(record) as { pid: number; birth?: string };
  return birth !== undefined && birthOf(pid) === birth ? pid : undefined;
}

export async function killNode(dir: string): Promise<void> {
  const pid = runningPid(dir);
  if (pid === undefined) return;
  // `unshare` outlives everything in the namespace, so its end means that all is over.
  try {
    process.kill(firstProcess(pid) ?? pid, 'SIGKILL');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
  for (const deadline = Date.now() + 60_000; runningPid(dir) !== undefined; await sleep(50)) {
    if (Date.now() > deadline) throw new SandboxError(`the sandbox's process ${pid} did not end when killed`);
  }
}

/** Wraps a command so that it sees the node's network, or its files. */
export function enter({ dir }: Settings, view: 'network' | 'files', command: string[]): Command {
  const pid = runningPid(dir);
  const target = pid && firstProcess(pid);
  if (!target) throw new SandboxError('the sandbox is not running; start it with: npm run sandbox -- up');
  const identity = userId() === 0 ? [] : ['--user', '--preserve-credentials'];
  return ['nsenter', `--target=${target}`, ...identity, view === 'network' ? '--net' : '--mount', '--', ...command];
}

/** Names the component that exited first, with the end of its log. */
export function describeExit(dir: string): string {
  const name = readIfPresent(join(dir, 'exited'))?.split('\n')[0] || 'init';
  return `${name} exited:\n${lastLines(readIfPresent(join(dir, 'log', name)) ?? '')}`;
}

function firstProcess(pid: number): number | undefined {
  return Number.parseInt(readIfPresent(`/proc/${pid}/task/${pid}/children`) ?? '', 10) || undefined;
}

/** Process ids are reused, but not within one clock tick of one boot. A zombie has no birth. */
function birthOf(pid: number): string | undefined {
  const fields = readIfPresent(`/proc/${pid}/stat`)?.split(') ').at(-1)?.split(' ');
  if (!fields || fields[0] === 'Z') return undefined;
  return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}/${fields[19]}`;
}

function readIfPresent(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (existsSync(path)) throw error;
    return undefined;
  }
}
