import type { Container, PodSpec } from 'kubernetes-types/core/v1.js';
import { engineContainer } from './login.js';

const OLD_VOLUME = '/var/lib/postgresql/data';

/** From 18 on, the official image keeps its data under /var/lib/postgresql/18, beside a volume that is mounted as before. */
export function withDataOnVolume(pod: PodSpec): PodSpec {
  const engine = engineContainer(pod);
  const major = Number(/:(?:pg)?(\d+)[^:/]*$/.exec(engine?.image?.split('@')[0] ?? '')?.[1] ?? 18);
  const isMountedAsBefore = engine?.volumeMounts?.some(({ mountPath }) => mountPath.replace(/\/$/, '') === OLD_VOLUME);
  if (major < 18 || !isMountedAsBefore || engine?.env?.some(({ name }) => name === 'PGDATA')) return pod;
  // A PGDATA from envFrom is most likely below the volume's root, where initdb would stumble over lost+found.
  const value = engine?.envFrom ? `${OLD_VOLUME}/pgdata` : OLD_VOLUME;
  const adapt = (container: Container) =>
    container === engine ? { ...container, env: [...(container.env ?? []), { name: 'PGDATA', value }] } : container;
  return { ...pod, containers: pod.containers.map(adapt) };
}

/** Whether a folder of the engine's container outlasts its pod. */
export function isOnVolume(pod: PodSpec, folder: string): boolean {
  const [mount] = (engineContainer(pod)?.volumeMounts ?? [])
    .filter(({ mountPath }) => `${folder}/`.startsWith(`${mountPath.replace(/\/$/, '')}/`))
    .sort((a, b) => b.mountPath.length - a.mountPath.length);
  return mount !== undefined && !pod.volumes?.find(({ name }) => name === mount.name)?.emptyDir;
}
