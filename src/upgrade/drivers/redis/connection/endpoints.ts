import type { PodConfig } from '../../pod-config.js';
import { DEFAULT_PORT, ENGINE } from './container.js';
import { directive, variables } from './directives.js';

export interface Entrance {
  port: number;
  isTls: boolean;
}

/** Where the server may listen, likeliest first. TLS comes first, since the data will travel the same way. */
export async function entrances(config: PodConfig): Promise<Entrance[]> {
  const valid = (ports: (string | number)[]) =>
    [...new Set(ports.map(Number))].filter((port) => Number.isInteger(port) && port > 0 && port < 65_536);
  const named = (config.container.ports ?? []).filter(({ name = '' }) => ENGINE.test(name));
  const secured = valid([
    ...(await directive(config, 'tls-port')),
    ...(await variables(config, 'TLS_PORT', 'TLS_PORT_NUMBER')),
  ]);
  const others = valid([
    ...(await directive(config, 'port')),
    ...(await variables(config, 'PORT', 'PORT_NUMBER')),
    ...named.map(({ containerPort }) => containerPort),
    DEFAULT_PORT,
  ]);
  return [
    ...secured.map((port) => ({ port, isTls: true })),
    ...others.map((port) => ({ port, isTls: false })),
    ...others.filter((port) => !secured.includes(port)).map((port) => ({ port, isTls: true })),
  ];
}
