import type { PodConfig } from '../../pod-config.js';
import { DEFAULT_PORT, ENGINE_NAME } from './container.js';
import { directiveValues, envValues } from './directives.js';

export interface Endpoint {
  port: number;
  isTls: boolean;
}

/** Where the server may listen, likeliest first. TLS comes first, since the data will travel the same way. */
export async function candidateEndpoints(config: PodConfig): Promise<Endpoint[]> {
  const valid = (ports: (string | number)[]) =>
    [...new Set(ports.map(Number))].filter((port) => Number.isInteger(port) && port > 0 && port < 65_536);
  const named = (config.container.ports ?? []).filter(({ name = '' }) => ENGINE_NAME.test(name));
  const secured = valid([
    ...(await directiveValues(config, 'tls-port')),
    ...(await envValues(config, 'TLS_PORT', 'TLS_PORT_NUMBER')),
  ]);
  const others = valid([
    ...(await directiveValues(config, 'port')),
    ...(await envValues(config, 'PORT', 'PORT_NUMBER')),
    ...named.map(({ containerPort }) => containerPort),
    DEFAULT_PORT,
  ]);
  return [
    ...secured.map((port) => ({ port, isTls: true })),
    ...others.map((port) => ({ port, isTls: false })),
    ...others.filter((port) => !secured.includes(port)).map((port) => ({ port, isTls: true })),
  ];
}
