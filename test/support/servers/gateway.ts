import { join } from 'node:path';
import { installFromConda } from '../../../sandbox/packages.js';
import { toYaml } from '../files.js';

const GROUP = 'gateway.networking.k8s.io';

/** It takes any content, and fills in no defaults. */
function definition(kind: string, plural = `${kind.toLowerCase()}s`, scope = 'Namespaced') {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const names = kind === 'ReferenceGrant' ? ['v1', 'v1beta1'] : ['v1'];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${GROUP}`, annotations: { 'api-approved.kubernetes.io': 'unapproved, for tests' } },
    spec: {
      group: GROUP,
      scope,
      names: { kind, plural },
      versions: names.map((name) => ({
        name,
        served: true,
        storage: name === 'v1',
        subresources: { status: {} },
        schema,
      })),
    },
  };
}

const object = (kind: string, name: string, spec: object) => ({
  apiVersion: `${GROUP}/v1`,
  kind,
  metadata: { name },
  spec,
});

export const ROUTE = object('HTTPRoute', 'web', {
  parentRefs: [{ group: GROUP, kind: 'Gateway', name: 'edge' }],
  rules: [
    {
      matches: [{ path: { type: 'PathPrefix', value: '/' } }],
      backendRefs: [{ group: '', kind: 'Service', name: 'web', port: 80, weight: 1 }],
    },
  ],
});

/** Asks for at most ten minutes, and prints each answer. */
const CLIENT = `for (const end = Date.now() + 600_000; Date.now() < end; await new Promise((go) => setTimeout(go, Number(process.argv[1])))) {
  const answer = await fetch('http://127.0.0.1:' + process.argv[2], { signal: AbortSignal.timeout(10_000) }).catch(() => undefined);
  console.log(answer?.ok ? (await answer.text()).trim() : 'failed');
}`;

/** Runs Traefik on the node, as the gateway of the test's namespace. No two tests may have the same port. */
export async function startGateway({ cluster, sandbox, shell, signal }, port: number) {
  const prefix = await installFromConda(sandbox.settings.cache, ['traefik=3'], { signal });
  // Tests that run side by side share the cluster-wide objects, and a client-side apply would race to create them.
  const apply = (...objects: object[]) => cluster.kubectl(['apply', '--server-side', '-f', '-'], toYaml(objects));
  await apply(
    definition('GatewayClass', 'gatewayclasses', 'Cluster'),
    definition('BackendTLSPolicy', 'backendtlspolicies'),
    ...['Gateway', 'HTTPRoute', 'GRPCRoute', 'TLSRoute', 'ReferenceGrant'].map((kind) => definition(kind)),
  );
  await cluster.kubectl([
    'wait',
    '--for=condition=Established',
    `crd/gateways.${GROUP}`,
    `crd/gatewayclasses.${GROUP}`,
    `crd/httproutes.${GROUP}`,
  ]);
  const listeners = [{ name: 'web', port, protocol: 'HTTP', allowedRoutes: { namespaces: { from: 'Same' } } }];
  await apply(
    object('GatewayClass', 'traefik', { controllerName: 'traefik.io/gateway-controller' }),
    object('Gateway', 'edge', { gatewayClassName: 'traefik', listeners }),
  );
  const flags = [
    '--global.checknewversion=false',
    `--entrypoints.web.address=127.0.0.1:${port}`,
    `--providers.kubernetesgateway.namespaces=${cluster.namespace}`,
  ];
  shell.start(sandbox.inside(join(prefix, 'bin/traefik'), ...flags));
  return {
    rules: async () =>
      (await cluster.request('GET', `/apis/${GROUP}/v1/namespaces/${cluster.namespace}/httproutes/web`)).spec.rules,
    /** A client that goes on asking, with this pause in milliseconds. */
    ask(pause: number) {
      const client = shell.start(
        sandbox.inside(process.execPath, '--input-type=module', '-e', CLIENT, String(pause), String(port)),
      );
      return { answers: () => client.output.stdout.split('\n').slice(0, -1), stop: () => client.kill('SIGKILL') };
    },
  };
}
