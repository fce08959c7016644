import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import type { Readable, Writable } from 'node:stream';
import { SandboxError } from './errors.js';
import { type Command, run } from './run.js';
import { userId } from './settings.js';

export const ID_COUNT = 65536;

/** When root starts the sandbox, root inside is this id outside, which owns nothing on the host. */
export const UNPRIVILEGED_ID = 1_900_000_000;

// Only a process outside can write the id maps, so the child says when it is inside, then waits for them.
const AWAIT_MAPS = 'echo; read -r _ && exec setpriv --reuid 0 --regid 0 --clear-groups "$@"';

export type Child = ChildProcessByStdio<Writable, Readable, null>;

/** The first of the ids that the administrator has delegated to this user. */
export function subordinateRange(kind: 'uid' | 'gid'): string | undefined {
  const path = `/etc/sub${kind}`;
  const { username, uid } = userInfo();
  return (existsSync(path) ? readFileSync(path, 'utf8') : '')
    .split('\n')
    .map((line) => line.split(':'))
    .find(([owner, , count]) => (owner === username || owner === String(uid)) && Number(count) >= ID_COUNT)?.[1];
}

/** Starts a command as root of a new user namespace, in a session of its own. */
export async function spawnAsInnerRoot(command: Command, stderr: number | 'inherit'): Promise<Child> {
  const child = spawn('unshare', ['--user', '--keep-caps', 'sh', '-c', AWAIT_MAPS, 'sh', ...command], {
    cwd: '/',
    env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` },
    detached: true,
    stdio: ['pipe', 'pipe', stderr],
  }) as Child;
  // A child that has died is noticed by its exit, not by a write that fails.
  child.stdin.on('error', () => {});
  try {
    await Promise.race([once(child.stdout, 'data'), once(child, 'exit')]);
    if (child.exitCode !== null) throw new SandboxError('unshare could not make a user namespace');
    await mapIds(String(child.pid));
  } catch (error) {
    child.kill('SIGKILL');
    throw error;
  }
  child.stdin.write('\n');
  return child;
}

async function mapIds(pid: string): Promise<void> {
  for (const kind of ['uid', 'gid'] as const) {
    if (userId() === 0) {
      writeFileSync(`/proc/${pid}/${kind}_map`, `0 ${UNPRIVILEGED_ID} ${ID_COUNT}`);
    } else {
      const root = ['0', String(userInfo()[kind]), '1'];
      const others = ['1', String(subordinateRange(kind)), String(ID_COUNT - 1)];
      await run([`new${kind}map`, pid, ...root, ...others]);
    }
  }
}
