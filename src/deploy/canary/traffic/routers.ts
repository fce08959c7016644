import { withEntries } from '../../../base/collections.js';
import { InvalidError } from '../../../kube/errors.js';
import { groupKind, keyOf } from '../../../kube/identity.js';
import type { Unstructured } from '../../../kube/objects.js';
import type { LiveObjects } from '../../../kube/read-objects.js';
import type { Address } from '../../../kube/resources.js';
import { temporaryName } from '../../../release/canary.js';
import type { JournalEntry } from '../../../release/journal/format.js';
import { HTTP_ROUTE } from './gateway-api.js';
import type { Router, Split } from './router.js';

const ROUTERS: readonly Router[] = [HTTP_ROUTE];

/** `--route`. The route is in the release's namespace. */
export function parseRoute(text: string): Omit<Address, 'namespace'> {
  const [, kind = '', name = ''] = /^([\w.]+)\/([a-z0-9][-a-z0-9.]*)$/i.exec(text) ?? [];
  const [word] = kind.toLowerCase().split('.');
  const router = ROUTERS.find(({ resource }) => word === resource.plural || word === resource.kind.toLowerCase());
  if (!router) throw new InvalidError(`--route takes a Gateway API route, as in httproute/web, and not "${text}"`);
  return { resource: router.resource, name };
}

export function routerOf({ resource }: Address): Router {
  const router = ROUTERS.find((one) => groupKind(one.resource) === groupKind(resource));
  if (!router)
    throw new InvalidError(
      `a deploy has divided the traffic of a ${resource.kind}, which this rollwright does not know; upgrade it`,
    );
  return router;
}

export function splitOf(service: string): Split {
  return { service, stable: temporaryName(service, 'stable'), canary: temporaryName(service, 'canary') };
}

/** The journal's note that a route was divided. Unlike any other temporary object, it was there before. */
export function isRouteEntry({ temporary, before }: JournalEntry): boolean {
  return Boolean(temporary && before);
}

/** The Services whose place a step's own have taken in the live route. */
export function splitsIn(live: Unstructured, { address, before }: JournalEntry): Split[] {
  const router = routerOf(address);
  const present = router.servicesOf(live);
  return (before ? router.servicesOf(before) : []).map(splitOf).filter(({ stable }) => present.includes(stable));
}

/** The live route without the step's own Services. */
export function joinedRoute(live: Unstructured, entry: JournalEntry): Unstructured {
  const splits = splitsIn(live, entry);
  return entry.before && splits.length > 0 ? routerOf(entry.address).joined(live, splits, entry.before) : live;
}

/** The live objects as they will be once the routes that a killed deploy has divided are whole again. */
export function withRoutesWhole(live: LiveObjects, entries: readonly JournalEntry[]): LiveObjects {
  const whole = entries.filter(isRouteEntry).flatMap((entry) => {
    const route = live.get(keyOf(entry.address));
    return route ? [[keyOf(entry.address), joinedRoute(route, entry)] as const] : [];
  });
  return whole.length > 0 ? withEntries(live, whole) : live;
}
