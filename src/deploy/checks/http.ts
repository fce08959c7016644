import { type IncomingMessage, request } from 'node:http';
import type { Duplex } from 'node:stream';
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { InvalidError, messageOf, UnreachableError } from '../../kube/errors.js';
import type { CheckResult } from './command.js';

export interface HttpCheck {
  text: string;
  /** A number, or the name of a container's port. */
  port: number | string;
  path: string;
}

const KEPT_BODY = 2048;

export function parseHttpCheck(text: string): HttpCheck {
  const [, port = '', path = '/'] = /^(\d+|[a-z][-a-z0-9]*)(\/.*)?$/s.exec(text) ?? [];
  const number = /^\d/.test(port) ? Number(port) : undefined;
  if (port === '' || (number !== undefined && (number < 1 || number > 65535))) {
    throw new InvalidError(`"${text}" is not an HTTP check; write it as PORT/PATH, such as 8080/healthz`);
  }
  return { text, port: number ?? port, path: path.replace(/[^\x21-\x7e]+|#/gu, encodeURIComponent) };
}

/** The number under which a pod declares the check's port, if it does. */
export function declaredPort({ port }: HttpCheck, spec: PodSpec | undefined): number | undefined {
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
export async function askPod(
  connection: Duplex,
  port: number,
  path: string,
  signal: AbortSignal,
): Promise<CheckResult> {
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
