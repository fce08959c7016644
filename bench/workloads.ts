import type { Deployment } from 'kubernetes-types/apps/v1.js';
import type { Container } from 'kubernetes-types/core/v1.js';

/** No scheduler has this name, so the real node never sees such a pod. */
export const PLAYED = 'bench';

function container(image: string): Container {
  const probe = { httpGet: { path: '/', port: 8080 }, periodSeconds: 1 };
  return {
    name: 'app',
    image,
    ports: [{ name: 'http', containerPort: 8080 }],
    env: Array.from({ length: 8 }, (_, i) => ({ name: `SETTING_${i}`, value: `the value of setting ${i}` })),
    resources: { requests: { cpu: '10m', memory: '16Mi' }, limits: { memory: '256Mi' } },
    readinessProbe: probe,
    livenessProbe: { ...probe, periodSeconds: 30 },
  };
}

/** A Deployment of a usual size. `group` labels it and its pods; `schedulerName` is left out for real pods. */
export function deployment(name: string, group: string, image: string, replicas: number, schedulerName?: string) {
  const labels = { app: name, group };
  const spec = { schedulerName, terminationGracePeriodSeconds: 1, containers: [container(image)] };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, labels },
    spec: { replicas, selector: { matchLabels: { app: name } }, template: { metadata: { labels }, spec } },
  } satisfies Deployment;
}

export function isSettled({ metadata, spec, status = {} }: Deployment): boolean {
  const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
  return status.observedGeneration === metadata?.generation && counts.every((count) => count === spec?.replicas);
}
