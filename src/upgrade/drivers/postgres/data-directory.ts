import type { Container, PodSpec, VolumeMount } from 'kubernetes-types/core/v1.js';
import { engineContainer } from './connection/container.js';

const OLD_VOLUME = '/var/lib/postgresql/data';

/** The major version that an image's tag names, if it names one. */
export function majorOfImage(image = ''): number | undefined {
  const tag = /:([^:/]+)$/.exec(image.split('@')[0] ?? '')?.[1] ?? '';
  const digits = /pg(\d+)/.exec(tag)?.[1] ?? /^\d+/.exec(tag)?.[0];
  return digits === undefined ? undefined : Number(digits);
}

/** From 18 on, the official image keeps its data under /var/lib/postgresql/18, beside a volume that is mounted as before. */
export function withDataOnVolume(pod: PodSpec): PodSpec {
  const engine = engineContainer(pod);
  const major = majorOfImage(engine?.image) ?? 18;
  const isMountedAsBefore = engine?.volumeMounts?.some(({ mountPath }) => mountPath.replace(/\/$/, '') === OLD_VOLUME);
  if (major < 18 || !isMountedAsBefore || engine?.env?.some(({ name }) => name === 'PGDATA')) return pod;
  // A PGDATA from envFrom is most likely below the volume's root, where initdb would stumble over lost+found.
  const value = engine?.envFrom ? `${OLD_VOLUME}/pgdata` : OLD_VOLUME;
  const adapt = (container: Container) =>
    container === engine ? { ...container, env: [...(container.env ?? []), { name: 'PGDATA', value }] } : container;
  return { ...pod, containers: pod.containers.map(adapt) };
}

/** The mount that a path of the engine's container is on. */
export function mountOf(pod: PodSpec | undefined, path: string): VolumeMount | undefined {
  return (engineContainer(pod)?.volumeMounts ?? [])
    .filter(({ mountPath }) => `${path}/`.startsWith(`${mountPath.replace(/\/$/, '')}/`))
    .sort((a, b) => b.mountPath.length - a.mountPath.length)[0];
}

/** Whether a path of the engine's container outlasts its pod. */
export function isOnVolume(pod: PodSpec, path: string): boolean {
  const mount = mountOf(pod, path);
  return mount !== undefined && !pod.volumes?.find(({ name }) => name === mount.name)?.emptyDir;
}
