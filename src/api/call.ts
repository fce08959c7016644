import { withChildSignal } from '../base/abort.js';
import { SYSTEM_CLOCK } from '../base/clock.js';
import { toMilliseconds } from '../base/duration.js';
import { Redactor } from '../base/redaction.js';
import { Client } from '../kube/client.js';
import type { ConnectionOptions } from '../kube/connection/options.js';
import { openTransport, type Transport } from '../kube/connection/transport.js';
import { InvalidError } from '../kube/errors.js';
import { Requester } from '../kube/http/requester.js';
import type { KubeObject } from '../kube/objects.js';
import type { CommandResult } from '../rollout/reports.js';
import type { Change, ProgressEvent, Run } from '../rollout/run.js';
import { isServerError, serverErrorCause, unknownVerdict } from '../rollout/server-errors.js';
import { resolveLimits } from '../verdict/limits.js';
import { asResource } from '../verdict/summary.js';
import type { AnyVerdict, Identified } from '../verdict/types.js';
import type { WaitOptions } from './options.js';
import type { Report } from './reports.js';

/** For the command line alone, whose `-o` prints objects as kubectl does. */
export interface ObjectSink {
  onObject?: ((object: KubeObject) => void) | undefined;
}

/** For the command line alone, where a person is there to be asked. */
export interface Confirmation {
  confirm?: ((question: string) => Promise<boolean>) | undefined;
}

export interface Call extends Run {
  /** Milliseconds; infinite where none was given. */
  timeout: number;
  /** What the call is about, as far as is known. If the API server fails it, these are reported as unknown. */
  targets: Identified[];
  /** Those reported so far. */
  changes: readonly Change[];
}

export type VerbResult<Own> = CommandResult & Partial<Own>;

const NAMESPACE = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

export function checkNamespace(namespace: string): void {
  if (!NAMESPACE.test(namespace)) {
    throw new InvalidError(`"${namespace}" is not a namespace name, which has only a-z, 0-9 and "-"`);
  }
}

export function checkCount(option: string, count: number | undefined): number | undefined {
  if (count === undefined || (Number.isSafeInteger(count) && count >= 0)) return count;
  throw new TypeError(`${option} must be a whole number from 0 up, not ${count}`);
}

/** As in kubectl, 0 stands for the default. */
export function checkRevision(option: string, revision: number | undefined): number | undefined {
  return checkCount(option, revision) || undefined;
}

function redacted(error: unknown, redactor: Redactor): unknown {
  if (!(error instanceof Error) || redactor.text(error.message) === error.message) return error;
  return Object.assign(error, { message: redactor.text(error.message), stack: redactor.text(error.stack ?? '') });
}

/** Runs one verb on a connection of its own, and turns whatever the user or the cluster did wrong into a report. */
export async function runVerb<Own extends object>(
  connection: ConnectionOptions,
  options: WaitOptions,
  blank: (changes: Change[]) => Own,
  verb: (call: Call) => Promise<VerbResult<Own>>,
): Promise<Report & Own> {
  const limits = resolveLimits(options);
  const timeout = toMilliseconds('timeout', options.timeout) || Number.POSITIVE_INFINITY;
  const requestTimeout = toMilliseconds('requestTimeout', connection.requestTimeout);
  const deadline = SYSTEM_CLOCK.monotonic() + timeout;
  const changes: Change[] = [];
  const warnings = new Set<string>();
  const targets: Identified[] = [];
  const found: Pick<Report, 'drift'> = {};
  // Every event, the report and an unexpected error leave through this, whatever the verb.
  let redactor = new Redactor();
  const emit = (told: ProgressEvent) => {
    const event = redactor.deep(told);
    if (event.type === 'change') changes.push(event.change);
    if (event.type === 'drift') found.drift = event.drift;
    if (event.type === 'warning' && warnings.size === warnings.add(event.message).size) return;
    options.onProgress?.(event);
  };

  const find = async (lifetime: AbortController): Promise<VerbResult<Own> | VerbResult<object>> => {
    let transport: Transport | undefined;
    try {
      transport = await openTransport({ ...connection, namespace: options.namespace ?? connection.namespace });
      checkNamespace(transport.namespace);
      const requester = new Requester(transport, {
        requestTimeout,
        onWarning: (message) => emit({ type: 'warning', message }),
      });
      const client = new Client(requester, { signal: lifetime.signal, retryTimeout: Math.min(limits.grace, timeout) });
      redactor = client.redactor;
      return await verb({ client, limits, deadline, timeout, emit, targets, changes });
    } catch (error) {
      lifetime.signal.throwIfAborted();
      if (error instanceof InvalidError) return { outcome: 'invalid', message: error.message };
      if (!isServerError(error)) throw redacted(error, redactor);
      const workloads = targets.map((object) => unknownVerdict(object, error));
      return { outcome: 'unknown', message: serverErrorCause(error).message, workloads };
    } finally {
      lifetime.abort();
      transport?.close();
    }
  };

  const {
    outcome,
    message,
    workloads = [],
    ...own
  } = await withChildSignal(options.signal ?? new AbortController().signal, find);
  const verdicts = {
    workloads: workloads.filter(({ apiVersion }: AnyVerdict) => !apiVersion),
    resources: workloads.filter(({ apiVersion }: AnyVerdict) => apiVersion).map(asResource),
  };
  return redactor.deep({ outcome, message, ...verdicts, ...blank(changes), ...own, ...found, warnings: [...warnings] });
}

export function listOption<T>(option: string, list: readonly T[] | undefined): readonly T[] {
  if (list === undefined || Array.isArray(list)) return list ?? [];
  throw new TypeError(`${option} must be an array`);
}
