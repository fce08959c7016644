import { type IncomingMessage, request } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import pLimit from 'p-limit';
import { allDone } from '../../base/all-done.js';
import { hasCode, InvalidError, messageOf, UnreachableError } from '../../kube/errors.js';
import { KNOWN } from '../../kube/resources.js';
import type { Run } from '../../rollout/run.js';
import { identify } from '../../verdict/judge.js';
import type { Workload } from '../../verdict/types.js';
import { causeOf, retryOnOutage, withinTimeLimit } from './attempt.js';
import type { Check, CheckResult, UpdatedPod } from './check.js';

interface HttpTarget {
  text: string;
  /** A number, or the name of a container's port. */
  port: number | string;
  path: string;
}

const KEPT_BODY = 2048;
/** Each is a connection of its own to the API server. */
const PARALLEL_PODS = 32;

export function parseHttpTarget(text: string): HttpTarget {
  const [, port = '', path = '/'] = /^(\d+|[a-z][-a-z0-9]*)(\/.*)?$/s.exec(text) ?? [];
  const number = /^\d/.test(port) ? Number(port) : undefined;
  if (port === '' || (number !== undefined && (number < 1 || number > 65535))) {
    throw new InvalidError(`"${text}" is not an HTTP check; write it as PORT/PATH, such as 8080/healthz`);
  }
  return { text, port: number ?? port, path: path.replace(/[^\x21-\x7e]+|#/gu, encodeURIComponent) };
}

/** The number under which a pod declares the check's port, if it does. */
function declaredPort({ port }: HttpTarget, spec: PodSpec | undefined): number | undefined {
  const ports = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])].flatMap(
    (container) => container.ports ?? [],
  );
  return ports.find(({ name, containerPort }) => name === port || containerPort === port)?.containerPort;
}

async function startOf(response: IncomingMessage): Promise<string> {
  let body = '';
  for await (const text of response.setEncoding('utf8')) {
    body += text;
    if (body.length >= KEPT_BODY) break;
  }
  // The cut may leave so little of a Secret's value that it is no longer known for one.
  return body.length < KEPT_BODY ? body : body.slice(0, KEPT_BODY).replace(/\n[^\n]{0,500}$/, '');
}

/** Asks over a connection to the pod. It rejects where the way there broke, which says nothing about the pod. */
async function askPod(connection: Duplex, port: number, path: string, signal: AbortSignal): Promise<CheckResult> {
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const headers = { host: `localhost:${port}`, 'user-agent': 'rollwright' };
      request({ createConnection: () => connection, path, headers, signal }, resolve)
        .on('error', reject)
        .end();
    });
    const { statusCode = 0, statusMessage = '' } = response;
    if (statusCode >= 200 && statusCode < 300) return { output: '' };
    return { failure: `got ${statusCode} ${statusMessage}`.trim(), output: await startOf(response).catch(() => '') };
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof UnreachableError) throw error;
    return { failure: `got no answer: ${messageOf(error)}`, output: '' };
  } finally {
    connection.destroy();
  }
}

async function checkPod(run: Run, pod: Pod, port: number, path: string, timeLimit: number): Promise<CheckResult> {
  const { forwardPort } = await import('../../kube/port-forward.js');
  const { namespace, name } = identify(pod);
  // The time limit is the pod's, so it runs only while the way there is open.
  const ask = async () => {
    const connection = await forwardPort(run.client, { resource: KNOWN.Pod, namespace, name }, port);
    return withinTimeLimit(run, timeLimit, (signal) => askPod(connection, port, path, signal));
  };
  return retryOnOutage(run, () => run.client.retry(ask)).catch((error: unknown): CheckResult => {
    if (hasCode(error, 404)) return { failure: 'found the pod gone', output: '' };
    throw error;
  });
}

/** `--check-http`: each updated pod must answer 2xx. */
export function httpCheck(text: string, timeLimit: number): Check {
  const target = parseHttpTarget(text);
  const declaredBy = (workload: Workload) => declaredPort(target, workload.spec?.template?.spec);
  // Where some workloads of the release declare the port, the check is about those; else about all.
  const portOf = (workload: Workload, all: readonly Workload[]) =>
    all.some(declaredBy) ? declaredBy(workload) : typeof target.port === 'number' ? target.port : undefined;
  return {
    idleMessage: `--check-http ${text}: no workload in the files has a port ${target.port}`,
    note: `checking ${text}`,
    name: text,
    runsInHold: true,
    appliesTo: (workload, all) => portOf(workload, all) !== undefined,
    async run(run, { pods, workloads }) {
      const ask = async ({ workload, pod }: UpdatedPod) => {
        const port = portOf(workload, workloads);
        const cause = port && causeOf(run, text, await checkPod(run, pod, port, target.path, timeLimit), pod);
        return cause ? [{ cause, workload }] : [];
      };
      const inTurn = pLimit(PARALLEL_PODS);
      const failures = (await allDone(pods.map((one) => inTurn(() => ask(one))))).flat();
      const [first] = failures;
      const count = failures.filter(({ workload }) => workload === first?.workload).length;
      return first && { ...first, cause: { ...first.cause, count } };
    },
  };
}
