import type { Container, Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import { type DriverContext, EngineError, podName } from '../../driver.js';
import { PodConfig } from '../../pod-config.js';

const DEFAULT_PORT = 11222;

export function engineContainer({ containers }: PodSpec = { containers: [] }): Container | undefined {
  const isEngine = ({ name, image, ports = [] }: Container) =>
    /infinispan|datagrid/.test(`${name} ${image}`) || ports.some(({ containerPort }) => containerPort === DEFAULT_PORT);
  return containers.length === 1 ? containers[0] : containers.find(isEngine);
}

export function portOf({ ports = [] }: Container): number {
  return ports.find(({ name }) => name === 'infinispan' || name === 'hotrod')?.containerPort ?? DEFAULT_PORT;
}

export function engineConfig({ client, namespace }: DriverContext, pod: Pod): PodConfig {
  const container = engineContainer(pod.spec);
  if (!container) throw new EngineError(`it is not clear which container of ${podName(pod)} runs Infinispan`);
  return new PodConfig(client, namespace, pod, container);
}
