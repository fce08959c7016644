import { Duplex } from 'node:stream';
import type { Client } from './client.js';
import { UnreachableError } from './errors.js';
import { type Address, pathOf } from './resources.js';

const DATA = 0;
const ERROR = 1;
const PORT_BYTES = 2;
/** The close code for a connection that ended without a word. */
const BROKEN = 1006;

/** The node reports its own faults on the same channel as the pod's. */
function errorFor(message: string, pod: Address, port: number): Error {
  if (/connection refused/i.test(message)) return new Error(`nothing listens on port ${port}`);
  if (/connection reset|broken pipe/i.test(message)) return new Error(`port ${port} dropped the connection`);
  return new UnreachableError(`the node cannot forward to pod/${pod.name}: ${message}`, true);
}

/**
 * One TCP connection to a port of a pod, through the API server. The stream fails with `UnreachableError` where the
 * way there breaks, and with a plain error where the pod does not take the connection.
 */
export async function forwardPort(client: Client, pod: Address, port: number): Promise<Duplex> {
  const socket = await client.openSocket(
    { path: `${pathOf(pod)}/portforward`, query: { ports: port } },
    'v4.channel.k8s.io',
  );
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (chunk: Buffer, _, done) => socket.send(Buffer.concat([Buffer.of(DATA), chunk]), () => done()),
    destroy(error, done) {
      socket.terminate();
      done(error);
    },
  });
  // Each channel's first message is only the port's number.
  const greeted = new Set<number | undefined>();
  socket.on('message', (message: Buffer) => {
    const [channel] = message;
    const payload = message.subarray(greeted.has(channel) ? 1 : 1 + PORT_BYTES);
    greeted.add(channel);
    if (payload.length === 0) return;
    if (channel === ERROR) stream.destroy(errorFor(String(payload), pod, port));
    else if (!stream.push(payload)) socket.pause();
  });
  socket.on('close', (code) => {
    if (code === BROKEN) stream.destroy(new UnreachableError(`the connection to pod/${pod.name} broke`, true));
    else stream.push(null);
  });
  return stream;
}
