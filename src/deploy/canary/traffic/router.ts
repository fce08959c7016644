import type { Unstructured } from '../../../kube/objects.js';
import type { Resource } from '../../../kube/resources.js';

/** One Service of a route, and the two that take its place during the steps. */
export interface Split {
  service: string;
  stable: string;
  canary: string;
}

/** One kind of route is one file in this folder, and a line in `routers.ts`. */
export interface Router {
  resource: Resource;
  /** The Services in its own namespace that it sends requests to. */
  servicesOf(route: Unstructured): string[];
  /** The route with this percentage of each split Service's requests on its canary side. At 0 it names no canary side. */
  withWeight(route: Unstructured, splits: readonly Split[], percent: number): Unstructured;
  /** The route with each split Service back in its place, and the weights that `original` has. Others' edits stay. */
  joined(route: Unstructured, splits: readonly Split[], original: Unstructured): Unstructured;
  /** Whether its gateways have taken it as it now is. */
  isAccepted(route: Unstructured): boolean;
}
