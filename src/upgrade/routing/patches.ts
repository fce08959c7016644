import type { Service } from 'kubernetes-types/core/v1.js';
import type { Client, JsonPatch } from '../../kube/client.js';
import { fieldsOf, storable, union, withoutFields } from '../../kube/managed-fields.js';
import { patchWithRetry, resourceVersionPrecondition } from '../../kube/patch-with-retry.js';
import { KNOWN } from '../../kube/resources.js';
import type { MovedService } from '../resource/schema.js';
import { WRITER } from '../resource/upgrade.js';
import type { Selector } from './selectors.js';
import { describeService, SELECTOR_FIELD } from './selectors.js';

const TOUCHED = 'rollwright.dev/touched';

/** Under a precondition, so that a former holder of the Lease cannot move a Service that has moved since. */
export function setSelector(client: Client, service: Service, selector: Selector): Promise<Service> {
  const { namespace, name = '', resourceVersion } = service.metadata ?? {};
  const body: JsonPatch = [
    { op: 'add', path: '/spec/selector', value: selector },
    resourceVersionPrecondition(resourceVersion),
  ];
  return client.patch<Service>({ resource: KNOWN.Service, namespace, name }, { type: 'json', body }, WRITER);
}

/** Gives the Service a new version, and leaves it as it was. A write that changes nothing would keep the old one. */
export async function bumpResourceVersion(client: Client, service: Service): Promise<Service> {
  const { namespace, name = '', resourceVersion } = service.metadata ?? {};
  const annotate = (value: string | null, precondition?: object) =>
    client.patch<Service>(
      { resource: KNOWN.Service, namespace, name },
      { type: 'merge', body: { metadata: { ...precondition, annotations: { [TOUCHED]: value } } } },
      WRITER,
    );
  await annotate(resourceVersion ?? '', { resourceVersion });
  return annotate(null);
}

/** Setting the selector and giving it back are two writes, and a kill may come between them. */
export function hasOriginalOwners(live: Service, before: MovedService): boolean {
  const isOurs = ({ owners }: MovedService) => owners.some(({ manager }) => manager === WRITER.fieldManager);
  return isOurs(before) || !isOurs(describeService(live));
}

/** Gives the selector back to whoever set it, so that their next apply can change it without a conflict. */
export async function restoreSelectorOwners(
  client: Client,
  service: Service,
  { owners, name }: MovedService,
): Promise<void> {
  const edit = ({ metadata }: Service): JsonPatch => {
    const entries = (metadata?.managedFields ?? []).map((entry) => {
      const isOwner =
        !entry.subresource &&
        owners.some(({ manager, operation }) => manager === entry.manager && operation === entry.operation);
      return {
        ...entry,
        fieldsV1: isOwner
          ? union(fieldsOf(entry), { 'f:spec': { 'f:selector': {} } })
          : withoutFields(fieldsOf(entry), SELECTOR_FIELD),
      };
    });
    return [{ op: 'add', path: '/metadata/managedFields', value: storable(entries) }];
  };
  await patchWithRetry(
    client,
    { resource: KNOWN.Service, namespace: service.metadata?.namespace, name },
    service,
    edit,
    WRITER,
  );
}
