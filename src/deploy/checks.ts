import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import { KNOWN } from '../kube/resources.js';
import type { Run } from '../rollout/run.js';
import { snapshot } from '../rollout/snapshot.js';
import { withinTime } from '../rollout/time-limit.js';
import { takeCensus } from '../verdict/census.js';
import { identify } from '../verdict/judge.js';
import { isActive } from '../verdict/pod.js';
import { formatDuration } from '../verdict/time.js';
import type { Cause, Workload } from '../verdict/types.js';
import { type CheckResult, runCommand } from './command-check.js';
import { askPod, declaredPort, type HttpCheck } from './http-check.js';
import { allDone } from './order.js';

export interface Checks {
  commands: readonly string[];
  http: readonly HttpCheck[];
  timeLimit: number;
}

export interface CheckFailure {
  cause: Cause;
  /** None for a command, which is about all of them. */
  workload?: Workload;
}

interface Updated {
  workload: Workload;
  pod: Pod;
}

const SHOWN_LINES = 20;
const LONGEST_LINE = 500;

function specOf(workload: Workload): PodSpec | undefined {
  return workload.spec?.template?.spec;
}

/** Where some workloads of the release declare the port, the check is about those; else about all. */
function portFor(check: HttpCheck, workload: Workload, release: readonly Workload[]): number | undefined {
  if (release.some((other) => declaredPort(check, specOf(other)))) return declaredPort(check, specOf(workload));
  return typeof check.port === 'number' ? check.port : undefined;
}

/** A check that no pod can answer would pass whatever is shipped. */
export function refuseIdleChecks({ http }: Checks, release: readonly Workload[]): void {
  const idle = http.find((check) => release.every((workload) => portFor(check, workload, release) === undefined));
  if (idle) throw new InvalidError(`--check-http ${idle.text}: no workload in the files has a port ${idle.port}`);
}

function causeOf(name: string, { failure, output, exitCode }: CheckResult, pod?: Pod): Cause | undefined {
  if (failure === undefined) return undefined;
  const lines = output.trimEnd().split(/\r?\n/).slice(-SHOWN_LINES);
  return {
    code: 'CheckFailed',
    message: `the check ${name} ${failure}`,
    hint: 'Its output usually says why. If it only needs more time, raise --check-timeout.',
    fatal: true,
    ...(pod && { pod: pod.metadata?.name, count: 1 }),
    ...(exitCode !== undefined && { exitCode }),
    logs: output.trim() === '' ? [] : lines.map((line) => line.slice(0, LONGEST_LINE)),
  };
}

async function limited(
  run: Run,
  timeLimit: number,
  check: (signal: AbortSignal) => Promise<CheckResult>,
  output = () => '',
): Promise<CheckResult> {
  const began = performance.now();
  const endsAt = Math.min(run.endsAt, began + timeLimit);
  let result: CheckResult | undefined;
  await withinTime({ ...run, endsAt }, async ({ signal }) => {
    result = await check(signal);
  });
  return (
    result ?? { failure: `did not finish within ${formatDuration(Math.max(endsAt - began, 0))}`, output: output() }
  );
}

async function checkPod(run: Run, pod: Pod, port: number, path: string, timeLimit: number): Promise<CheckResult> {
  const { forwardPort } = await import('../kube/port-forward.js');
  const { namespace, name } = identify(pod);
  const address = { resource: KNOWN.Pod, namespace, name };
  // The time limit is the pod's, so it runs only while the way there is open.
  const result = await run.client
    .persist(async () => {
      const connection = await forwardPort(run.client, address, port);
      return limited(run, timeLimit, (signal) => askPod(connection, port, path, signal));
    })
    .catch((error: unknown): CheckResult => {
      if (hasCode(error, 404)) return { failure: 'found the pod gone', output: '' };
      throw error;
    });
  if (result.failure === undefined) return result;
  // A pod that was evicted meanwhile is no evidence, and its replacement is judged like any other.
  const live = await run.client.get<Pod>(address);
  return live && live.metadata?.uid === pod.metadata?.uid && isActive(live) ? result : { output: '' };
}

/** Runs the checks on the updated pods of some workloads, and stops at the first that fails. */
export async function runChecks(
  run: Run,
  checks: Checks,
  workloads: readonly Workload[],
  release: readonly Workload[],
): Promise<CheckFailure | undefined> {
  if (checks.commands.length + checks.http.length === 0) return undefined;
  const observations = await snapshot(run, workloads, { pods: true });
  const updated = observations.flatMap((one): Updated[] =>
    takeCensus(one).updated.map((pod) => ({ workload: one.workload, pod })),
  );

  for (const check of checks.http) {
    run.emit({ type: 'note', message: `checking ${check.text}` });
    const ask = async ({ workload, pod }: Updated) => {
      const port = portFor(check, workload, release);
      const cause = port && causeOf(check.text, await checkPod(run, pod, port, check.path, checks.timeLimit), pod);
      return cause ? [{ cause, workload }] : [];
    };
    const failures = (await allDone(updated.map(ask))).flat();
    const [first] = failures;
    if (first)
      return {
        ...first,
        cause: { ...first.cause, count: failures.filter(({ workload }) => workload === first.workload).length },
      };
  }
  const names = updated.map(({ pod }) => identify(pod).name);
  for (const command of checks.commands) {
    run.emit({ type: 'note', message: `checking: ${command}` });
    let output = '';
    const check = (signal: AbortSignal) => runCommand(command, names, signal, (all) => (output = all));
    const cause = causeOf(`"${command}"`, await limited(run, checks.timeLimit, check, () => output));
    if (cause) return { cause };
  }
  return undefined;
}
