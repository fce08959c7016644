import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { metricCheck, queryFor, withinLifeOf } from '../../../src/deploy/checks/metric.js';
import { prometheusAt } from '../../../src/deploy/checks/prometheus.js';
import { memoryCluster } from '../../fakes/memory-cluster.js';

const pod = (name: string) => ({ metadata: { name, namespace: 'shop' } });
const scope = {
  release: { namespace: 'shop', name: 'web' },
  workloads: [],
  pods: [{ pod: pod('web.a-1') }, { pod: pod('web.a-2') }],
  stablePods: [pod('old')],
};

test('names go into a query as patterns that match only themselves', () => {
  expect(queryFor('up{pod=~"$pods",namespace="$namespace"} / up{pod=~"$stablePods"}', scope)).toBe(
    'up{pod=~"(?:web[.]a-1|web[.]a-2)",namespace="shop"} / up{pod=~"old"}',
  );
});

test("a range reaches back no further than a StatefulSet's youngest pod, whose name an old one had", () => {
  const born = (kind: string, creationTimestamp: string) => ({
    metadata: { creationTimestamp, ownerReferences: [{ kind, controller: true }] },
  });
  const [query, now] = ['rate(a[1h5m]) + rate(b[30s]) + max_over_time(c[5m:10s])', Date.parse('2030-01-01T00:02:00Z')];
  const pods = (kind: string) => [born(kind, '2030-01-01T00:00:00Z'), born(kind, '2030-01-01T00:01:00Z')];
  expect(withinLifeOf(pods('StatefulSet'), query, now)).toBe('rate(a[60s]) + rate(b[30s]) + max_over_time(c[60s:10s])');
  expect(withinLifeOf(pods('ReplicaSet'), query, now)).toBe(query);
});

test.each([
  ['x < 1', [0, 0.5], undefined],
  ['x < 1', [0, 1], 'CheckFailed'],
  ['(x > 5) >= -1e-2', [-0.01], undefined],
  ['x <= 1', [Number.POSITIVE_INFINITY], 'CheckFailed'],
  ['x < 1', [], 'CheckInconclusive'],
  ['x < 1', [0, Number.NaN], 'CheckInconclusive'],
  ['x < 1', [2, Number.NaN], 'CheckFailed'],
])('%s on %j gives %s', async (check, values, code) => {
  const failure = await metricCheck(check, async () => ({ values }), 1000).run(memoryCluster().run, scope);
  expect(failure?.cause.code).toBe(code);
});

test.each(['x', 'x == 1', '< 1', 'x < y'])('"%s" is no metric check', (check) => {
  expect(() => metricCheck(check, async () => ({ values: [] }), 1000)).toThrow(/is not a metric check/);
});

test('a URL is asked with the token, which is then redacted, and an error is no reading', async () => {
  const asked = [];
  const server = createServer(async (request, response) => {
    asked.push([request.url, request.headers.authorization, await text(request)]);
    response.statusCode = asked.length > 1 ? 503 : 200;
    response.end(asked.length > 1 ? 'busy' : '{"status":"success","data":{"resultType":"scalar","result":[1,"+Inf"]}}');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  vi.stubEnv('ROLLWRIGHT_PROMETHEUS_TOKEN', 'a-long-token');
  onTestFinished(() => void [server.close(), vi.unstubAllEnvs()]);
  const { client } = memoryCluster().run;
  const prometheus = prometheusAt(`http://127.0.0.1:${server.address().port}/prom/`, client.redactor);
  expect(await prometheus(client, 'a&b')).toEqual({ values: [Number.POSITIVE_INFINITY] });
  expect(await prometheus(client, 'up')).toEqual({ problem: expect.stringContaining('503') });
  expect(asked[0]).toEqual(['/prom/api/v1/query', 'Bearer a-long-token', 'query=a%26b']);
  expect(client.redactor.text('a-long-token')).toBe('[redacted]');
});
