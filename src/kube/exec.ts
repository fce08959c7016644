import { once } from 'node:events';
import type { Client } from './client.js';
import { UnreachableError } from './errors.js';
import { type Address, pathOf } from './resources.js';

const [STDIN, STDOUT, STDERR, STATUS] = [0, 1, 2, 3];
const CHUNK = 32 * 1024;

export interface Execution {
  hasSucceeded: boolean;
  stdout: Buffer;
  /** With the node's own word, where the program could not be started. */
  stderr: string;
}

/** Runs a program in a container. This protocol cannot close its input, so the program must stop reading by itself. */
export async function exec(
  client: Client,
  pod: Address,
  container: string,
  command: string[],
  input: Buffer,
): Promise<Execution> {
  const query = { container, command, stdin: true, stdout: true, stderr: true };
  const socket = await client.openSocket({ path: `${pathOf(pod)}/exec`, query }, 'v4.channel.k8s.io');
  const channels: Buffer[][] = [[], [], [], []];
  socket.on('message', (message: Buffer) => channels[message[0] ?? STDIN]?.push(message.subarray(1)));
  socket.resume();
  for (let start = 0; start < input.length; start += CHUNK)
    socket.send(Buffer.concat([Buffer.of(STDIN), input.subarray(start, start + CHUNK)]), () => {});
  await once(socket, 'close', { signal: client.signal })
    .catch(() => client.signal.throwIfAborted())
    .finally(() => socket.terminate());

  const read = (channel: number) => Buffer.concat(channels[channel] ?? []);
  if (read(STATUS).length === 0) throw new UnreachableError(`the connection to pod/${pod.name} broke`, true);
  const { status, message = '' }: { status?: string; message?: string } = JSON.parse(String(read(STATUS)));
  return { hasSucceeded: status === 'Success', stdout: read(STDOUT), stderr: String(read(STDERR)).trim() || message };
}
