import { sameJson } from '../../../base/equality.js';
import type { Json, JsonMap } from '../../../base/json.js';
import { valueAt, withValue } from '../../../base/json.js';
import type { Unstructured } from '../../../kube/objects.js';
import { listAt, textAt } from '../../../verdict/health/conditions.js';
import type { Router, Split } from './router.js';

const RULES = ['spec', 'rules'];
const LARGEST_WEIGHT = 1_000_000;

const weightOf = (backend: Json) => Number(valueAt(backend, 'weight') ?? 1);

function serviceOf(backend: Json, route: Unstructured): string | undefined {
  const isService = !textAt(backend, 'group') && (textAt(backend, 'kind') || 'Service') === 'Service';
  const isNear = (textAt(backend, 'namespace') || route.metadata.namespace) === route.metadata.namespace;
  return isService && isNear ? textAt(backend, 'name') : undefined;
}

/** Weights are relative, so those of a rule's other backends grow with them. */
function divided(backends: readonly Json[], route: Unstructured, splits: readonly Split[], percent: number): Json[] {
  const scale = Math.min(1, LARGEST_WEIGHT / 100 / Math.max(...backends.map(weightOf)));
  return backends.flatMap((backend) => {
    const share = (part: number, name = textAt(backend, 'name')) => ({
      ...(backend as JsonMap),
      name,
      weight: Math.ceil(weightOf(backend) * scale * part),
    });
    const split = splits.find(({ service }) => service === serviceOf(backend, route));
    if (!split) return [share(100)];
    return [share(100 - percent, split.stable), ...(percent > 0 ? [share(percent, split.canary)] : [])];
  });
}

function joinedBackends(rule: Json, route: Unstructured, splits: readonly Split[], original: Unstructured): Json[] {
  const backends = listAt(rule, 'backendRefs');
  const splitAt = (i: number, side: 'stable' | 'canary') =>
    splits.find((split) => split[side] === serviceOf(backends[i] ?? null, route));
  const merged = backends.flatMap((backend, i) => {
    const split = splitAt(i, 'stable');
    if (!split) return splitAt(i, 'canary') ? [] : [backend];
    const canary = splitAt(i + 1, 'canary') ? weightOf(backends[i + 1] ?? null) : 0;
    return [{ ...(backend as JsonMap), name: split.service, weight: weightOf(backend) + canary }];
  });
  if (sameJson(merged, backends)) return merged;
  const unweighted = (some: readonly Json[]) => some.map((backend) => ({ ...(backend as JsonMap), weight: 0 }));
  const alike = listAt(original, ...RULES).filter((one) =>
    sameJson(unweighted(listAt(one, 'backendRefs')), unweighted(merged)),
  );
  const source = alike.find((one) => sameJson(valueAt(one, 'matches'), valueAt(rule, 'matches'))) ?? alike[0];
  return source ? [...listAt(source, 'backendRefs')] : merged;
}

export const HTTP_ROUTE: Router = {
  resource: { apiVersion: 'gateway.networking.k8s.io/v1', kind: 'HTTPRoute', plural: 'httproutes', namespaced: true },
  servicesOf(route) {
    const backends = listAt(route, ...RULES).flatMap((rule) => listAt(rule, 'backendRefs'));
    return [...new Set(backends.flatMap((backend) => serviceOf(backend, route) ?? []))];
  },
  withWeight(route, splits, percent) {
    const rules = listAt(route, ...RULES).map((rule) => {
      const backends = listAt(rule, 'backendRefs');
      const isSplit = backends.some((backend) => splits.some(({ service }) => service === serviceOf(backend, route)));
      return isSplit ? withValue(rule, ['backendRefs'], divided(backends, route, splits, percent)) : rule;
    });
    return withValue(route, RULES, rules);
  },
  joined(route, splits, original) {
    const rules = listAt(route, ...RULES).map((rule) =>
      valueAt(rule, 'backendRefs')
        ? withValue(rule, ['backendRefs'], joinedBackends(rule, route, splits, original))
        : rule,
    );
    return withValue(route, RULES, rules);
  },
  isAccepted(route) {
    const parents = listAt(route, 'status', 'parents').map((parent) => listAt(parent, 'conditions'));
    const isCurrent = (condition: Json) =>
      Number(valueAt(condition, 'observedGeneration')) >= (route.metadata.generation ?? 0);
    // The entry for a parent that the route has left can stay behind.
    const current = parents.filter((conditions) => conditions.some(isCurrent));
    const refuses = (condition: Json) =>
      ['Accepted', 'ResolvedRefs'].includes(textAt(condition, 'type') ?? '') && textAt(condition, 'status') !== 'True';
    return current.length >= Math.max(listAt(route, 'spec', 'parentRefs').length, 1) && !current.flat().some(refuses);
  },
};
