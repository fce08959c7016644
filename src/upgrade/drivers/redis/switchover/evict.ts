import type { Container } from 'kubernetes-types/core/v1.js';
import { CLIENT_NAME_PREFIX, type Client, clientsOf, killClients } from '../connection/clients.js';
import type { Server } from '../connection/server.js';
import { REPLICATION_USER } from '../replication/overrides.js';

/** `unsure`: it may be a probe, and time will tell. */
type EvictionDecision = 'keep' | 'unsure' | 'kill';

/** An age is in ticks of the clock, so a connection can have this one a moment after it was made. */
const NEW_CONNECTION_AGE = 1;

/** For how many seconds an exec probe can be connected. */
function probeLifetime({ livenessProbe, readinessProbe, startupProbe }: Container): number {
  const probes = [livenessProbe, readinessProbe, startupProbe];
  return Math.max(-1, ...probes.map((probe) => (probe?.exec ? (probe.timeoutSeconds ?? 1) : -1)));
}

export function evictionDecision(
  client: Client,
  { container, commands }: Pick<Server, 'container' | 'commands'>,
): EvictionDecision {
  const { name, user, flags, command, age, isLocal } = client;
  const isReplication = /[SM]/.test(flags) || user === REPLICATION_USER || /^(replconf|psync|sync)$/.test(command);
  if (isReplication || name.startsWith(CLIENT_NAME_PREFIX)) return 'keep';
  // The kubelet's TCP probe says nothing.
  if (command === 'NULL' && age <= NEW_CONNECTION_AGE) return 'unsure';
  // Behind a service mesh every client is local. One that writes, waits or listens is no probe.
  const isActive = commands.writes.has(command) || /[bP]/.test(flags);
  return isLocal && !isActive && age <= probeLifetime(container) ? 'unsure' : 'kill';
}

/** One that is spared but lingers counts too, so that the rounds go on until it has left or is known for a client. */
export async function evict(server: Server): Promise<number> {
  const clients = clientsOf(await server.connection.send('CLIENT', 'LIST'));
  const going = clients.filter((client) => evictionDecision(client, server) === 'kill');
  const lingering = clients.filter(
    (client) => evictionDecision(client, server) === 'unsure' && client.age > NEW_CONNECTION_AGE,
  );
  await killClients(server.connection, going);
  return going.length + lingering.length;
}
