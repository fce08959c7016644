import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import pLimit from 'p-limit';
import { allDone } from '../base/all-done.js';
import { withKubeconfig } from '../kube/child-kubeconfig.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import { isRetriable } from '../kube/http/retry.js';
import { KNOWN } from '../kube/resources.js';
import type { Release } from '../release/release.js';
import { withinDeadline } from '../rollout/deadline.js';
import { snapshot } from '../rollout/follow/snapshot.js';
import type { Run } from '../rollout/run.js';
import { identify } from '../verdict/judge.js';
import { classifyPods } from '../verdict/pods/classify.js';
import { isReady } from '../verdict/pods/pod.js';
import { formatDuration } from '../verdict/time.js';
import type { Cause, Workload } from '../verdict/types.js';
import { type CheckResult, runCommand } from './checks/command.js';
import { askPod, declaredPort, type HttpCheck } from './checks/http.js';

export interface Checks {
  commands: readonly string[];
  http: readonly HttpCheck[];
  timeLimit: number;
}

/** What the checks of one deploy are about. */
export interface CheckScope {
  release: Release;
  /** All that the files hold. */
  workloads: readonly Workload[];
}

export interface CheckFailure {
  cause: Cause;
  /** None for a command, which is about all of them. */
  workload?: Workload;
  /** A pod was not ready to be asked, or has gone since, so the failure may be no fault of the release. */
  podsChanged: boolean;
}

interface Updated {
  workload: Workload;
  pod: Pod;
}

const SHOWN_LINES = 20;
const MOST_OUTAGES = 3;
/** Each is a connection of its own to the API server. */
const PARALLEL_PODS = 32;

export function hasChecks({ commands, http }: Checks): boolean {
  return commands.length + http.length > 0;
}

function specOf(workload: Workload): PodSpec | undefined {
  return workload.spec?.template?.spec;
}

/** Where some workloads of the release declare the port, the check is about those; else about all. */
function portFor(check: HttpCheck, workload: Workload, release: readonly Workload[]): number | undefined {
  if (release.some((other) => declaredPort(check, specOf(other)))) return declaredPort(check, specOf(workload));
  return typeof check.port === 'number' ? check.port : undefined;
}

/** The HTTP checks that none of these workloads would be asked. */
export function httpChecksMissing(
  { http }: Checks,
  workloads: readonly Workload[],
  release: readonly Workload[],
): HttpCheck[] {
  return http.filter((check) => workloads.every((workload) => portFor(check, workload, release) === undefined));
}

/** A check that no pod can answer would pass whatever is shipped. */
export function refuseIdleChecks(checks: Checks, release: readonly Workload[]): void {
  const [idle] = httpChecksMissing(checks, release, release);
  if (idle) throw new InvalidError(`--check-http ${idle.text}: no workload in the files has a port ${idle.port}`);
}

function causeOf(
  { client }: Run,
  name: string,
  { failure, output, exitCode }: CheckResult,
  pod?: Pod,
): Cause | undefined {
  if (failure === undefined) return undefined;
  return {
    code: 'CheckFailed',
    message: `the check ${name} ${failure}`,
    hint: 'Its output usually says why. If it only needs more time, raise --check-timeout.',
    fatal: true,
    ...(pod && { pod: pod.metadata?.name, count: 1 }),
    ...(exitCode !== undefined && { exitCode }),
    logs: client.redactor.lastLines(output, SHOWN_LINES),
  };
}

async function limited(
  run: Run,
  timeLimit: number,
  check: (signal: AbortSignal) => Promise<CheckResult>,
  output = () => '',
): Promise<CheckResult> {
  const began = performance.now();
  const endsAt = Math.min(run.deadline, began + timeLimit);
  let result: CheckResult | undefined;
  await withinDeadline({ ...run, deadline }, async ({ signal }) => {
    result = await check(signal);
  });
  return (
    result ?? { failure: `did not finish within ${formatDuration(Math.max(endsAt - began, 0))}`, output: output() }
  );
}

/**
 * Most checks reach their pods through the API server, so one that fails while that is away is no evidence. It is run
 * again once the server is back; if that stays away, this rejects as any request would.
 */
async function despiteOutages(run: Run, check: () => Promise<CheckResult>): Promise<CheckResult> {
  const ping = { path: '/version' };
  for (let outages = 1; ; outages++) {
    const result = await check();
    if (result.failure === undefined) return result;
    try {
      await run.client.with({ retryTimeout: 0 }).text(ping);
      return result;
    } catch (error) {
      if (!isRetriable(error)) return result;
      if (outages === MOST_OUTAGES || performance.now() >= run.deadline) throw error;
    }
    run.emit({ type: 'note', message: 'a check failed while the API server was away, so it waits to be run again' });
    await run.client.text(ping);
  }
}

async function checkPod(run: Run, pod: Pod, port: number, path: string, timeLimit: number): Promise<CheckResult> {
  const { forwardPort } = await import('../kube/port-forward.js');
  const { namespace, name } = identify(pod);
  // The time limit is the pod's, so it runs only while the way there is open.
  const ask = async () => {
    const connection = await forwardPort(run.client, { resource: KNOWN.Pod, namespace, name }, port);
    return limited(run, timeLimit, (signal) => askPod(connection, port, path, signal));
  };
  return despiteOutages(run, () => run.client.retry(ask)).catch((error: unknown): CheckResult => {
    if (hasCode(error, 404)) return { failure: 'found the pod gone', output: '' };
    throw error;
  });
}

async function updatedPods(run: Run, workloads: readonly Workload[]): Promise<Updated[]> {
  const observations = await snapshot(run, workloads, { pods: true });
  return observations.flatMap((one) => classifyPods(one).updated.map((pod) => ({ workload: one.workload, pod })));
}

async function firstFailure(
  run: Run,
  checks: Checks,
  updated: readonly Updated[],
  { release, workloads }: CheckScope,
): Promise<Omit<CheckFailure, 'podsChanged'> | undefined> {
  for (const check of checks.http) {
    run.emit({ type: 'note', message: `checking ${check.text}` });
    const ask = async ({ workload, pod }: Updated) => {
      const port = portFor(check, workload, workloads);
      const cause = port && causeOf(run, check.text, await checkPod(run, pod, port, check.path, checks.timeLimit), pod);
      return cause ? [{ cause, workload }] : [];
    };
    const inTurn = pLimit(PARALLEL_PODS);
    const failures = (await allDone(updated.map((one) => inTurn(() => ask(one))))).flat();
    const [first] = failures;
    const count = failures.filter(({ workload }) => workload === first?.workload).length;
    if (first) return { ...first, cause: { ...first.cause, count } };
  }
  const variables = {
    ROLLWRIGHT_PODS: updated.map(({ pod }) => identify(pod).name).join(' '),
    ROLLWRIGHT_NAMESPACE: release.namespace,
    ROLLWRIGHT_RELEASE: release.name,
  };
  for (const command of checks.commands) {
    run.emit({ type: 'note', message: `checking: ${command}` });
    let output = '';
    const check = (signal: AbortSignal) =>
      withKubeconfig(run.client, (env, folder) =>
        runCommand(command, { variables: { ...variables, ...env }, folder }, signal, (all) => (output = all)),
      );
    const result = await despiteOutages(run, () => limited(run, checks.timeLimit, check, () => output));
    const cause = causeOf(run, `"${command}"`, result);
    if (cause) return { cause };
  }
  return undefined;
}

/** Runs the checks on the updated pods of some workloads, and stops at the first that fails. */
export async function runChecks(
  run: Run,
  checks: Checks,
  workloads: readonly Workload[],
  scope: CheckScope,
): Promise<CheckFailure | undefined> {
  if (!hasChecks(checks)) return undefined;
  const asked = await updatedPods(run, workloads);
  const failure = await firstFailure(run, checks, asked, scope);
  if (!failure) return undefined;
  const present = new Set((await updatedPods(run, workloads)).map(({ pod }) => pod.metadata?.uid));
  return { ...failure, podsChanged: asked.some(({ pod }) => !isReady(pod) || !present.has(pod.metadata?.uid)) };
}
