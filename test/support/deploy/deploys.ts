import { join } from 'node:path';
import type { Cluster } from '../cluster.js';
import { deployment, statefulSet } from '../objects.js';

/** The words of a deploy that does not wait for pods to prove stable. */
export const deploy = (file: string, ...flags: string[]) => ['deploy', '-f', file, '--stable-for', '0s', ...flags];

/** Makes a deploy fail at its very end, after all its writes. */
export const FAILING = ['--check', 'exit 1'];

/** Workloads without pods, for tests that are about their fields. */
export const idleDeployment = (name: string, options = {}) => deployment(name, { replicas: 0, ...options });
export const idleStatefulSet = (name: string, options = {}) => statefulSet(name, { replicas: 0, ...options });

export const annotated = (object, annotations: Record<string, string>) => ({
  ...object,
  metadata: { ...object.metadata, annotations },
});

/** Such as `created ConfigMap/a`, sorted. */
export const changesOf = ({ changes }): string[] =>
  changes.map(({ action, kind, name }) => `${action} ${kind}/${name}`).sort();

export const uidsOf = (objects): string[] => objects.map(({ metadata }) => metadata.uid).sort();

/** What the objects hold, without status and the annotations that only count on. */
export async function contentsOf(cluster: Cluster, ...references: string[]) {
  const read = async (reference: string) => {
    const [resource, name] = reference.split('/');
    const { status: _, metadata, ...content } = await cluster.get(resource, name);
    const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !/\/revisions?$/.test(key));
    return { ...content, labels: metadata.labels, annotations: Object.fromEntries(annotations) };
  };
  return Promise.all(references.map(read));
}

/** A check that keeps a deploy waiting until it is opened. */
export function gate(files, ending = 'true') {
  const open = join(files.dir, 'open');
  const script = `for i in $(seq 900); do [ -e ${open} ] && break; sleep 0.1; done; ${ending}`;
  return { flag: ['--check', script], begun: /checking: /, open: () => files.write('open', '') };
}
