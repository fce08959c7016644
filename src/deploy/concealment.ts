import { allDone } from '../base/all-done.js';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { keyOf, nameOf, templateOf } from '../kube/identity.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { KNOWN } from '../kube/resources.js';
import type { JournalEntry } from '../release/journal/format.js';
import { encodedValuesOf } from '../release/secrets.js';
import { configurationOf } from '../rollout/pod-spec.js';
import type { FileObject } from './inputs/files.js';

/** Has the values of the files' Secrets redacted, and of those that their pods read, but not what is also a name or an image. */
export function concealFiles({ redactor }: Client, items: readonly FileObject[]): void {
  const images = items.flatMap(
    ({ object }) => JSON.stringify(templateOf(object) ?? {}).match(/"image":"[^"]*"/g) ?? [],
  );
  redactor.allow([...items.map(({ address }) => `${address.namespace} ${nameOf(address)}`), ...images]);
  redactor.add(encodedValuesOf(items.map(({ object }) => object)));
}

export function concealEntries({ redactor }: Client, entries: readonly JournalEntry[]): void {
  redactor.allow(entries.map(({ address }) => address.name));
  redactor.add(encodedValuesOf(entries.flatMap(({ before, after }) => [before, after])));
}

/** A check or a refusal may quote a Secret that the files do not hold. */
export async function concealSecretsReadBy(client: Client, items: readonly FileObject[]): Promise<void> {
  const addresses = new Map(
    items
      .flatMap(({ object, address: { namespace } }) =>
        configurationOf(object, 'Secret').map((name) => ({ resource: KNOWN.Secret, namespace, name })),
      )
      .filter(({ name }) => /^[a-z0-9][-.a-z0-9]*$/.test(name))
      .map((address) => [keyOf(address), address]),
  );
  for (const { address } of items) addresses.delete(keyOf(address));
  const read = (address: Address) =>
    client
      .get<Unstructured>(address)
      .catch((error: unknown) => (hasCode(error, 403) ? undefined : Promise.reject(error)));
  client.redactor.add(encodedValuesOf(await allDone([...addresses.values()].map(read))));
}
