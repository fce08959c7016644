import type { Container, Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import type { DriverContext } from '../../driver.js';
import { EngineError, podName } from '../../driver.js';
import { PodConfig } from '../../pod-config.js';

const DEFAULT_PORT = 5432;

export function engineContainer({ containers }: PodSpec = { containers: [] }): Container | undefined {
  const servers = containers.filter(({ name, image }) => !/exporter|metrics|bouncer/.test(`${name} ${image}`));
  const isEngine = ({ name, image, ports = [] }: Container) =>
    /postgres|postgis|pgvector/.test(`${name} ${image}`) ||
    ports.some(({ containerPort }) => containerPort === DEFAULT_PORT);
  return servers.length === 1 ? servers[0] : servers.find(isEngine);
}

export function podConfigOf({ client, namespace }: DriverContext, pod: Pod): PodConfig {
  const container = engineContainer(pod.spec);
  if (container) return new PodConfig(client, namespace, pod, container);
  throw new EngineError(`it is not clear which container of ${podName(pod)} runs PostgreSQL`);
}

/** The first of these variables that is set, itself or as a file. Bitnami's images also know them with POSTGRESQL. */
export async function imageVariable(config: PodConfig, ...endings: string[]): Promise<string | undefined> {
  for (const name of endings.flatMap((ending) => [`POSTGRES_${ending}`, `POSTGRESQL_${ending}`])) {
    const path = await config.variable(`${name}_FILE`);
    const value = path ? await config.valueIn(path) : await config.variable(name);
    if (value) return value;
  }
  return undefined;
}

export async function portOf(config: PodConfig): Promise<number> {
  const line = (await config.commandLine()).join(' ');
  const given = /(?:^|\s)(?:-p\s*|(?:-c\s*|--)port=)(\d+)/.exec(line)?.[1];
  const named = config.container.ports?.find(({ name = '' }) => /postgres/.test(name))?.containerPort;
  return Number(
    given ?? (await config.variable('PGPORT')) ?? (await imageVariable(config, 'PORT_NUMBER')) ?? named ?? DEFAULT_PORT,
  );
}
