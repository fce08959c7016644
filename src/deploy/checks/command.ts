import { spawn } from 'node:child_process';
import { withKubeconfig } from '../../kube/child-kubeconfig.js';
import { InvalidError } from '../../kube/errors.js';
import { identify } from '../../verdict/judge.js';
import { causeOf, retryOnOutage, withinTimeLimit } from './attempt.js';
import type { Check, CheckResult } from './check.js';

const KEPT_OUTPUT = 64 * 1024;
/** Output may still be in the pipe when the shell has ended, but a process that it left behind may never close it. */
const LAST_OUTPUT = 200;

/** Removes the folder and ends the process group when descriptor 3 closes, which it does even if we are killed and can do nothing more. */
const WATCHED = '( (read _ <&3; rm -rf "$2"; kill -9 0) >/dev/null 2>&1 & ); exec /bin/sh -c "$1" 3<&-';

/** Runs a command in the shell. An abort ends it with all that it started, and rejects. */
export function runCommand(
  command: string,
  { variables, folder }: { variables: NodeJS.ProcessEnv; folder: string },
  signal: AbortSignal,
  onOutput: (all: string) => void,
): Promise<CheckResult> {
  signal.throwIfAborted();
  const hasGroups = process.platform !== 'win32';
  const env = { ...process.env, ...variables };
  const child = hasGroups
    ? spawn('/bin/sh', ['-c', WATCHED, 'sh', command, folder], {
        env,
        stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
        detached: true,
      })
    : spawn(command, { shell: true, env, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding('utf8').on('data', (text: string) => {
      output = (output + text).slice(-KEPT_OUTPUT);
      onOutput(output);
    });
  }
  const endAll = () => {
    try {
      if (child.pid !== undefined) process.kill(hasGroups ? -child.pid : child.pid, 'SIGKILL');
    } catch {
      // All have ended already.
    }
  };
  const closePipes = () => {
    for (const pipe of child.stdio) pipe?.destroy();
  };
  signal.addEventListener('abort', endAll);
  return new Promise<CheckResult>((resolve, reject) => {
    child.on('error', (error) => resolve({ failure: `could not be started: ${error.message}`, output }));
    child.on('exit', () => {
      endAll();
      setTimeout(closePipes, LAST_OUTPUT).unref();
    });
    child.on('close', (code, killedBy) => {
      if (signal.aborted) reject(signal.reason);
      else if (code === null) resolve({ failure: `was ended by ${killedBy}`, output });
      else resolve(code === 0 ? { output } : { failure: `exited with code ${code}`, output, exitCode: code });
    });
  }).finally(() => signal.removeEventListener('abort', endAll));
}

/** `--check`: a shell command that must exit 0. */
export function commandCheck(command: string, timeLimit: number): Check {
  if (command.trim() === '') throw new InvalidError('--check got an empty command, which would always pass');
  return {
    note: `checking: ${command}`,
    name: '--check',
    runsCommand: true,
    async run(run, { release, pods }) {
      const ours = {
        ROLLWRIGHT_PODS: pods.map(({ pod }) => identify(pod).name).join(' '),
        ROLLWRIGHT_NAMESPACE: release.namespace,
        ROLLWRIGHT_RELEASE: release.name,
      };
      let output = '';
      const attempt = (signal: AbortSignal) =>
        withKubeconfig(run.client, (env, folder) =>
          runCommand(command, { variables: { ...ours, ...env }, folder }, signal, (all) => (output = all)),
        );
      const result = await retryOnOutage(run, () => withinTimeLimit(run, timeLimit, attempt, () => output));
      const cause = causeOf(run, `"${command}"`, result);
      return cause && { cause };
    },
  };
}
