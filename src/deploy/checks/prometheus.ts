import { type IncomingMessage, request } from 'node:http';
import { unescape as decodeUrlPart } from 'node:querystring';
import type { Readable } from 'node:stream';
import type { Pod, Service } from 'kubernetes-types/core/v1.js';
import * as z from 'zod/mini';
import { withChildSignal } from '../../base/abort.js';
import { parseJson } from '../../base/json.js';
import type { Redactor } from '../../base/redaction.js';
import type { Client } from '../../kube/client.js';
import { openChannel } from '../../kube/connection/network/channel.js';
import { InvalidError, messageOf } from '../../kube/errors.js';
import { nameOf } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { coveringSelector } from '../../kube/selectors.js';
import { collect } from '../../manifests/sources/stream.js';
import { identify } from '../../verdict/judge.js';
import { isReady } from '../../verdict/pods/pod.js';

/** `isInvalid` is for a query that no later try could mend. */
export type Reading = { values: number[] } | { problem: string; isInvalid?: boolean };

/** Sends one instant query. It rejects only when the client's signal aborts. */
export type Prometheus = (client: Client, query: string) => Promise<Reading>;

interface Post {
  path: string;
  headers: Record<string, string>;
  body: string;
}

type Send = (client: Client, post: Post) => Promise<{ status: number; body: Readable }>;

const LARGEST_ANSWER = 16 * 2 ** 20;

const sample = z.tuple([z.number(), z.string()]);
const answerSchema = z.union([
  z.object({ status: z.literal('error'), errorType: z.optional(z.string()), error: z.string() }),
  z.object({
    data: z.object({ resultType: z.literal('vector'), result: z.array(z.object({ value: z.optional(sample) })) }),
  }),
  z.object({ data: z.object({ resultType: z.literal('scalar'), result: sample }) }),
  z.object({ data: z.object({ resultType: z.enum(['matrix', 'string']) }) }),
]);

function readingOf(status: number, text: string): Reading {
  const answer = answerSchema.safeParse(parseJson(text)).data;
  if (!answer) return { problem: `the server answered ${status}, and not as Prometheus does` };
  if ('error' in answer)
    return { problem: answer.error, isInvalid: status === 400 || (status === 422 && /pars/i.test(answer.error)) };
  const { data } = answer;
  if (!('result' in data))
    return { problem: `the query gives a ${data.resultType}, and not a number for each series`, isInvalid: true };
  const samples = data.resultType === 'scalar' ? [data.result] : data.result.map(({ value }) => value);
  return { values: samples.map((one) => Number(one?.[1].replace('Inf', 'Infinity'))) };
}

function overUrl(url: URL): Send {
  return ({ signal }, { path, ...post }) =>
    openChannel({ url, name: url.host }, process.env, signal).then((channel) =>
      channel.exchange({ ...post, method: 'POST', path: url.pathname.replace(/\/$/, '') + path + url.search, signal }),
    );
}

/** As `kubectl port-forward service/NAME` does: to one ready pod that the Service selects. */
function overPortForward(service: Address, port: string, prefix: string): Send {
  return async (client, { path, headers, body }) => {
    const { spec } = (await client.get<Service>(service)) ?? {};
    const wanted = spec?.ports?.find((one) => one.name === port || String(one.port) === port);
    if (!wanted || !spec?.selector)
      throw new InvalidError(
        `namespace ${service.namespace} has no ${nameOf(service)} with a selector and a port ${port}`,
      );
    const labelSelector = coveringSelector([{ matchLabels: spec.selector }]);
    const pod = (
      await client.list<Pod>({ resource: KNOWN.Pod, namespace: service.namespace, labelSelector })
    ).items.find(isReady);
    const { targetPort = wanted.port } = wanted;
    const named = pod?.spec?.containers.flatMap(({ ports = [] }) => ports).find(({ name }) => name === targetPort);
    if (!pod) throw new Error(`${nameOf(service)} has no ready pod`);
    const { forwardPort } = await import('../../kube/port-forward.js');
    const connection = await forwardPort(
      client,
      { ...service, resource: KNOWN.Pod, name: identify(pod).name },
      named?.containerPort ?? Number(targetPort),
    );
    client.signal.addEventListener('abort', () => connection.destroy());
    const options = {
      createConnection: () => connection,
      method: 'POST',
      path: prefix + path,
      headers: { ...headers, host: 'localhost' },
      signal: client.signal,
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request(options, resolve).on('error', reject).end(body),
    );
    return { status: response.statusCode ?? 0, body: response };
  };
}

/** `where` is a URL, or `NAMESPACE/SERVICE:PORT` with perhaps a path. */
export function prometheusAt(where: string, redactor: Redactor): Prometheus {
  const url = /^https?:\/\//.test(where) && URL.canParse(where) ? new URL(where) : undefined;
  const [, namespace, name, port, prefix = ''] =
    /^([a-z0-9-]+)\/([a-z0-9-]+):([a-z0-9-]+)(\/[\w./-]*\w)?\/?$/.exec(where) ?? [];
  const send = url
    ? overUrl(url)
    : name && port && overPortForward({ resource: KNOWN.Service, namespace, name }, port, prefix);
  if (!send)
    throw new InvalidError('--prometheus takes a URL, or NAMESPACE/SERVICE:PORT, as in monitoring/prometheus:9090');
  const token = process.env.ROLLWRIGHT_PROMETHEUS_TOKEN?.trim();
  const login = url?.username ? decodeUrlPart(`${url.username}:${url.password}`) : undefined;
  redactor.add([token, url?.password].flatMap((secret) => (secret ? Buffer.from(secret).toString('base64') : [])));
  const authorization = token ? `Bearer ${token}` : login && `Basic ${Buffer.from(login).toString('base64')}`;
  const headers = { 'content-type': 'application/x-www-form-urlencoded', ...(authorization && { authorization }) };
  return (client, query) =>
    withChildSignal(client.signal, async (connection) => {
      try {
        const post = { path: '/api/v1/query', headers, body: new URLSearchParams({ query }).toString() };
        const { status, body } = await send(client.with({ signal: connection.signal }), post);
        return readingOf(status, (await collect(body, 'the answer', LARGEST_ANSWER)).toString());
      } catch (error) {
        client.signal.throwIfAborted();
        return { problem: messageOf(error), isInvalid: error instanceof InvalidError };
      } finally {
        connection.abort();
      }
    });
}
