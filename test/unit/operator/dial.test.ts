import { once } from 'node:events';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { dialerFor } from '../../../src/operator/dial.js';

const pod = (changes = {}) => ({
  metadata: { namespace: 'shop', name: 'cache-0', uid: 'one' },
  spec: {},
  status: { phase: 'Running', podIP: '127.0.0.1' },
  ...changes,
});

/** A dialer for the namespace shop, where that one pod is all there is, and a server at its address. */
async function setUp(live: object | undefined) {
  const server = createServer((socket) => socket.end('hello')).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const client = { namespace: 'shop', get: async ({ namespace }) => (namespace === 'shop' ? live : pod()) };
  return { server, port: server.address().port, dial: dialerFor(client, true) };
}

test('in the cluster it connects to the IP that the pod has now', async () => {
  const { dial, port } = await setUp(pod());
  expect(await text(await dial(pod({ status: {} }), port))).toBe('hello');
});

test.for([
  ['is on the host network', pod({ spec: { hostNetwork: true } }), "uses the node's network"],
  ['has ended', pod({ status: { phase: 'Failed', podIP: '127.0.0.1' } }), 'is not running'],
  ['has no IP', pod({ status: { phase: 'Running' } }), 'is not running'],
  ['was replaced', pod({ metadata: { uid: 'two' } }), 'is gone'],
])('it refuses a pod that %s', async ([, live, reason]) => {
  const { dial, port } = await setUp(live);
  await expect(dial(pod(), port)).rejects.toMatchObject({
    name: 'EngineError',
    message: expect.stringContaining(reason),
  });
});

test('it does not look for a pod in another namespace', async () => {
  const { dial, port } = await setUp(undefined);
  await expect(dial(pod({ metadata: { namespace: 'bank', name: 'cache-0', uid: 'one' } }), port)).rejects.toThrow(
    'is gone',
  );
});

test("a closed port is the engine's trouble", async () => {
  const { dial, port, server } = await setUp(pod());
  await once(server.close(), 'close');
  await expect(dial(pod(), port)).rejects.toMatchObject({
    name: 'EngineError',
    message: expect.stringContaining('ECONNREFUSED'),
  });
});
