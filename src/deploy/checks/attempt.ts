import type { Pod } from 'kubernetes-types/core/v1.js';
import { formatDuration } from '../../base/duration.js';
import { isRetriable } from '../../kube/http/retry.js';
import { withinDeadline } from '../../rollout/deadline.js';
import type { Run } from '../../rollout/run.js';
import type { Cause } from '../../verdict/types.js';
import type { CheckResult } from './check.js';

const SHOWN_LINES = 20;
const MOST_OUTAGES = 3;

export function causeOf(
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

export async function withinTimeLimit(
  run: Run,
  timeLimit: number,
  check: (signal: AbortSignal) => Promise<CheckResult>,
  output = () => '',
): Promise<CheckResult> {
  const began = run.client.clock.monotonic();
  const deadline = Math.min(run.deadline, began + timeLimit);
  let result: CheckResult | undefined;
  await withinDeadline({ ...run, deadline }, async ({ signal }) => {
    result = await check(signal);
  });
  return (
    result ?? { failure: `did not finish within ${formatDuration(Math.max(deadline - began, 0))}`, output: output() }
  );
}

/**
 * Most checks reach their pods through the API server, so one that fails while that is away is no evidence. It is run
 * again once the server is back; if that stays away, this rejects as any request would.
 */
export async function retryOnOutage(run: Run, check: () => Promise<CheckResult>): Promise<CheckResult> {
  const ping = { path: '/version' };
  for (let outages = 1; ; outages++) {
    const result = await check();
    if (result.failure === undefined) return result;
    try {
      await run.client.with({ retryTimeout: 0 }).text(ping);
      return result;
    } catch (error) {
      if (!isRetriable(error)) return result;
      if (outages === MOST_OUTAGES || run.client.clock.monotonic() >= run.deadline) throw error;
    }
    run.emit({ type: 'note', message: 'a check failed while the API server was away, so it waits to be run again' });
    await run.client.text(ping);
  }
}
