import { allDone } from '../kube/all-done.js';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import type { Unstructured } from '../kube/objects.js';
import { type Address, KNOWN } from '../kube/resources.js';
import type { Redactor } from '../rollout/redactor.js';
import { keyOf, nameOf, templateOf } from './identity.js';
import type { Item } from './items.js';
import type { Entry } from './journal-format.js';
import { configurationOf } from './references.js';
import { encodedValuesOf } from './secrets.js';

/** Hides the values of the Secrets among `objects`, but not what is also a name or an image in the files. */
export function conceal(
  redactor: Redactor,
  items: readonly Item[],
  objects: readonly (Unstructured | null | undefined)[],
): void {
  const images = items.flatMap(
    ({ object }) => JSON.stringify(templateOf(object) ?? {}).match(/"image":"[^"]*"/g) ?? [],
  );
  const names = items.map(({ address }) => `${address.namespace} ${nameOf(address)}`);
  redactor.add(encodedValuesOf(objects), [...names, ...images].join(' '));
}

export function concealEntries(redactor: Redactor, entries: readonly Entry[]): void {
  redactor.add(
    encodedValuesOf(entries.flatMap(({ before, after }) => [before, after])),
    entries.map(({ address }) => address.name).join(' '),
  );
}

/** A pod's log may quote a Secret that the files do not hold. */
export async function secretsReadBy(client: Client, items: readonly Item[]): Promise<(Unstructured | undefined)[]> {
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
  return allDone([...addresses.values()].map(read));
}
