import type { Pod } from 'kubernetes-types/core/v1.js';
import { ApiError, messageOf } from '../../../../kube/errors.js';
import { type Execution, exec } from '../../../../kube/exec.js';
import { type DriverContext, EngineError, podAddress, podName } from '../../driver.js';
import { withTimeout } from '../../timing.js';

const TIME_LIMIT = 10_000;

/** For a `catch`: what the API server refuses is a fault of the firewall, and not of the whole upgrade. */
export function asEngineError(error: unknown): never {
  throw error instanceof ApiError ? new EngineError(messageOf(error)) : error;
}

export function runIn(
  { client, clock }: DriverContext,
  pod: Pod,
  container: string,
  command: string[],
): Promise<Execution> {
  const running = exec(client, podAddress(pod), container, command, Buffer.of()).catch(asEngineError);
  return withTimeout(clock, TIME_LIMIT, running, podName(pod));
}
