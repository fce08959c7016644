// A route to the Deployment's Service. Neither is in the files.

import { sameJson } from '../../src/base/equality.js';
import { valueAt } from '../../src/base/json.js';
import { HTTP_ROUTE } from '../../src/deploy/canary/traffic/gateway-api.js';
import { splitOf } from '../../src/deploy/canary/traffic/routers.js';
import type { Unstructured } from '../../src/kube/objects.js';
import { KNOWN, pathOf } from '../../src/kube/resources.js';
import { listAt } from '../../src/verdict/health/conditions.js';
import type { Store } from '../../test/fakes/api-server.js';
import { put } from '../../test/fakes/api-server.js';

const namespace = 'shop';

export const ROUTE = { resource: HTTP_ROUTE.resource, name: 'web' };
const servicePath = (name: string) => pathOf({ resource: KNOWN.Service, namespace, name });
export const ROUTE_PATHS = {
  route: pathOf({ ...ROUTE, namespace }),
  stable: servicePath(splitOf('web').stable),
  canary: servicePath(splitOf('web').canary),
};

const RULES = [{ backendRefs: [{ name: 'web', port: 80 }] }];

export const READY_ENDPOINTS: Unstructured = {
  apiVersion: 'discovery.k8s.io/v1',
  kind: 'EndpointSlice',
  metadata: { name: 'web' },
  endpoints: [{}],
};

/** The gateway takes the route as it is now. Its status keeps the backends that it serves from then on. */
export function withRouteAccepted(store: Store): Store {
  const route = store.objects[ROUTE_PATHS.route];
  const conditions = [{ type: 'Accepted', status: 'True', observedGeneration: route?.metadata.generation }];
  return route
    ? put(store, ROUTE_PATHS.route, {
        ...route,
        status: { parents: [{ conditions }], serves: HTTP_ROUTE.servicesOf(route) },
      })
    : store;
}

export function withRoute(store: Store): Store {
  const metadata = { name: 'web', namespace };
  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata,
    spec: { selector: { app: 'web' }, ports: [{ port: 80 }] },
  };
  const route = { apiVersion: ROUTE.resource.apiVersion, kind: ROUTE.resource.kind, metadata, spec: { rules: RULES } };
  return withRouteAccepted(put(put(store, servicePath('web'), service), ROUTE_PATHS.route, route));
}

export function isRouteWhole({ objects }: Store): boolean {
  const route = objects[ROUTE_PATHS.route];
  return (
    !objects[ROUTE_PATHS.stable] &&
    !objects[ROUTE_PATHS.canary] &&
    (!route || sameJson(valueAt(route, 'spec', 'rules'), RULES))
  );
}

/** Whether the route, or the gateway that has yet to follow it, sends requests where no pod answers. */
export function losesRequests({ objects }: Store, hasCanaryPod: boolean): boolean {
  const route = objects[ROUTE_PATHS.route];
  const services = route ? [...HTTP_ROUTE.servicesOf(route), ...listAt(route, 'status', 'serves').map(String)] : [];
  return services.map(servicePath).some((path) => !objects[path] || (path === ROUTE_PATHS.canary && !hasCanaryPod));
}
