import type { Connection } from './connection.js';

/** Begins the name of each connection of ours. */
export const CLIENT_NAME_PREFIX = 'rollwright-driver:';

/** A line of CLIENT LIST. */
export interface Client {
  id: string;
  name: string;
  user: string;
  flags: string;
  /** In whole seconds. */
  age: number;
  /** The last one, or `NULL`. */
  command: string;
  /** Whether it comes from the server's own pod. */
  isLocal: boolean;
}

const hostOf = (address: string) => address.replace(/:\d+$/, '');

export function clientsOf(reply: unknown): Client[] {
  return String(reply)
    .split('\n')
    .filter(Boolean)
    .map((line) => {
      const fields = new Map([...line.matchAll(/([^\s=]+)=(\S*)/g)].map(([, name, value]) => [name, value]));
      const field = (name: string) => fields.get(name) ?? '';
      const host = hostOf(field('addr'));
      return {
        id: field('id'),
        name: field('name'),
        user: field('user'),
        flags: field('flags'),
        age: Number(field('age')),
        command: field('cmd'),
        isLocal: host.startsWith('127.') || host === hostOf(field('laddr')),
      };
    });
}

export async function killClients(connection: Connection, clients: Client[]): Promise<void> {
  await connection.pipelineOrThrow(clients.map(({ id }) => ['CLIENT', 'KILL', 'ID', id]));
}
