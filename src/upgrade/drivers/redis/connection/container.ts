import type { Container, Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import type { DriverContext } from '../../driver.js';
import { EngineError, podName } from '../../driver.js';
import { PodConfig } from '../../pod-config.js';

export const DEFAULT_PORT = 6379;

export const ENGINE_NAME = /redis|valkey/i;

const SIDECAR = /exporter|metrics|sentinel/i;

export function imageName({ image = '' }: Container): string {
  return image.replace(/^.*\//, '').replace(/[:@].*/, '');
}

export function engineContainer({ containers }: PodSpec = { containers: [] }): Container | undefined {
  if (containers.length === 1) return containers[0];
  const candidates = containers.filter((container) => !SIDECAR.test(`${container.name} ${imageName(container)}`));
  const heuristics: ((container: Container) => boolean)[] = [
    ({ command = [], args = [] }) => /(redis|valkey)-server/.test([...command, ...args].join(' ')),
    ({ ports = [] }) =>
      ports.some(({ containerPort, name = '' }) => containerPort === DEFAULT_PORT || ENGINE_NAME.test(name)),
    ({ name }) => /^(redis|valkey)$/.test(name),
    (container) => ENGINE_NAME.test(imageName(container)),
    () => true,
  ];
  return heuristics.map((sign) => candidates.filter(sign)).find(({ length }) => length === 1)?.[0];
}

export function podConfigOf({ client, namespace }: DriverContext, pod: Pod): PodConfig {
  const container = engineContainer(pod.spec);
  if (!container)
    throw new EngineError(`cannot tell which container of ${podName(pod)} runs the server; name it "redis"`);
  return new PodConfig(client, namespace, pod, container);
}

export function memoryLimit({ resources }: Container): number {
  const [, digits, unit = '', binary] = resources?.limits?.memory?.match(/^([\d.]+(?:e\d+)?)([kKMGTPE]?)(i?)$/) ?? [];
  const power = unit ? 'KMGTPE'.indexOf(unit.toUpperCase()) + 1 : 0;
  return Number(digits) * (binary ? 1024 : 1000) ** power || Infinity;
}
