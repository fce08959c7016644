import type { Cluster } from './cluster.js';

/** A custom kind of the test's own, whose controller the test plays. */
export function widgetsIn(cluster: Cluster) {
  const group = `${cluster.namespace}.example.com`;
  const path = `/apis/${group}/v1/namespaces/${cluster.namespace}/widgets/one`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const definition = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `widgets.${group}` },
    spec: {
      ...{ group, scope: 'Namespaced', names: { kind: 'Widget', plural: 'widgets', shortNames: ['wd'] } },
      versions: [{ name: 'v1', served: true, storage: true, subresources: { status: {} }, schema }],
    },
  };
  const live = () => cluster.request('GET', path);
  return {
    group,
    definition,
    live,
    widget: (size: number, annotations?: object) => ({
      apiVersion: `${group}/v1`,
      kind: 'Widget',
      metadata: { name: 'one', annotations },
      spec: { size },
    }),
    /** Waits for the Widget to have this size, and then reports on it. */
    async report(size: number, status: object) {
      const { metadata } = await cluster.until(`size ${size}`, async () => {
        const found = await live();
        return found?.spec.size === size && found;
      });
      await cluster.request('PATCH', `${path}/status`, {
        status: { observedGeneration: metadata.generation, ...status },
      });
    },
    remove: () =>
      cluster.request('DELETE', `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${definition.metadata.name}`),
  };
}

export const holding = (type: string, reason = type) => ({ conditions: [{ type, status: 'True', reason }] });
