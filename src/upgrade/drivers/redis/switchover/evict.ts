import type { Container } from 'kubernetes-types/core/v1.js';
import { type Client, clientsOf, endClients, OUR_PREFIX } from '../connection/clients.js';
import type { Server } from '../connection/server.js';
import { LINK_USER } from '../replication/overrides.js';

/** `unsure`: it may be a probe, and time will tell. */
type Fate = 'stays' | 'unsure' | 'goes';

/** An age is in ticks of the clock, so a connection can have this one a moment after it was made. */
const YOUNG = 1;

/** For how many seconds an exec probe can be connected. */
function probeLifetime({ livenessProbe, readinessProbe, startupProbe }: Container): number {
  const probes = [livenessProbe, readinessProbe, startupProbe];
  return Math.max(-1, ...probes.map((probe) => (probe?.exec ? (probe.timeoutSeconds ?? 1) : -1)));
}

export function fateOf(client: Client, { container, commands }: Pick<Server, 'container' | 'commands'>): Fate {
  const { name, user, flags, command, age, isLocal } = client;
  const isReplication = /[SM]/.test(flags) || user === LINK_USER || /^(replconf|psync|sync)$/.test(command);
  if (isReplication || name.startsWith(OUR_PREFIX)) return 'stays';
  // The kubelet's TCP probe says nothing.
  if (command === 'NULL' && age <= YOUNG) return 'unsure';
  // Behind a service mesh every client is local. One that writes, waits or listens is no probe.
  const isAtWork = commands.writes.has(command) || /[bP]/.test(flags);
  return isLocal && !isAtWork && age <= probeLifetime(container) ? 'unsure' : 'goes';
}

/** One that is spared but lingers counts too, so that the rounds go on until it has left or is known for a client. */
export async function evict(server: Server): Promise<number> {
  const clients = clientsOf(await server.connection.send('CLIENT', 'LIST'));
  const going = clients.filter((client) => fateOf(client, server) === 'goes');
  const lingering = clients.filter((client) => fateOf(client, server) === 'unsure' && client.age > YOUNG);
  await endClients(server.connection, going);
  return going.length + lingering.length;
}
