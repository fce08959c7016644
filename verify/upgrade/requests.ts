// What a write to the API server is, in the model's terms.

import { sameJson } from '../../src/base/equality.js';
import { valueAt } from '../../src/base/json.js';
import type { JsonPatch } from '../../src/kube/client.js';
import type { Request as ApiRequest } from '../../src/kube/http/requester.js';
import { LOCKED_BY_UPGRADE } from '../../src/locks/upgrade-objects.js';
import { linkName } from '../../src/upgrade/names.js';
import type { UpgradeStatus } from '../../src/upgrade/resource/schema.js';
import { targetOf } from '../../test/fakes/api-server.js';
import { selectorsOf, serviceName } from './objects.js';
import type { Records, Request, Slot, State } from './state.js';
import { FOLLOWER_NAMES, NAMES, SLOTS } from './state.js';

/** Undefined for a write to what the model does not hold, such as field managers or green's headless Service. */
export function requestFor(sent: ApiRequest, state: State, records: Records): Request | undefined {
  const [, plural, name = '', subresource] =
    /namespaces\/[^/]+\/([^/]+)\/([^/]+)(\/status)?$/.exec(targetOf(sent)) ?? [];
  const operations: JsonPatch = Array.isArray(sent.body) ? sent.body : [];
  const setAt = (path: string) => operations.find((operation) => operation.path === path)?.value;
  const metadata = (...path: string[]) => valueAt(sent.body, 'metadata', ...path);
  const isGuarded = Boolean(
    setAt('/metadata/resourceVersion') ?? metadata('resourceVersion') ?? valueAt(sent.body, 'preconditions', 'uid'),
  );
  const slotNamed = (nameOf: (side: string) => string) => SLOTS.find((slot) => nameOf(NAMES[slot]) === name);
  const at = (type: string, slot: Slot | undefined) => (slot === undefined ? undefined : { type, slot, isGuarded });

  if (subresource) {
    const status = setAt('/status') as UpgradeStatus;
    const record = records.numberOf(status.record);
    return record === state.record
      ? undefined
      : { type: 'record', record, isFailure: status.failure !== undefined, isGuarded };
  }
  if (plural === 'upgrades')
    return { type: sameJson(metadata('finalizers'), []) ? 'remove finalizer' : 'add finalizer', isGuarded };
  if (plural === 'persistentvolumeclaims')
    return at(
      'delete claims',
      slotNamed((side) => `data-${side}-0`),
    );
  if (sent.method !== 'PATCH') {
    const isCreation = sent.method === 'POST';
    const follower = SLOTS.find((slot) => FOLLOWER_NAMES[slot] === name);
    if (plural === 'statefulsets' && follower !== undefined)
      return at(isCreation ? 'create follower' : 'delete follower', follower);
    if (plural === 'statefulsets') return at(isCreation ? 'create' : 'delete', slotNamed(String));
    return plural === 'services' ? at(isCreation ? 'create link' : 'delete link', slotNamed(linkName)) : undefined;
  }
  const lock = metadata('annotations', LOCKED_BY_UPGRADE);
  if (lock !== undefined) return { type: lock === null ? 'remove annotations' : 'annotate' };
  const service = state.services.findIndex((_, i) => serviceName(i) === name);
  const selector = setAt('/spec/selector');
  if (selector === undefined)
    return metadata('annotations') && isGuarded ? { type: 'bump', service, isGuarded } : undefined;
  const route = ([0, 1, 'original', 'primary'] as const).find((one) =>
    sameJson(selectorsOf(state, service)[one], selector),
  );
  if (route === undefined) throw new Error(`the model has no route for the selector ${JSON.stringify(selector)}`);
  return { type: 'route', service, route, isGuarded };
}
