import type { Client, JsonPatch, WriteOptions } from './client.js';
import { hasCode, UnreachableError } from './errors.js';
import { backoff } from './http/retry.js';
import type { KubeObject } from './objects.js';
import type { Address } from './resources.js';

export const MOST_CONFLICTS = 20;

/** The step of a JSON patch that makes it fail with a conflict, unless the object still has this version. */
export function resourceVersionPrecondition(resourceVersion: string | undefined): JsonPatch[number] {
  return { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion };
}

/**
 * Patches an object under a precondition on its version. On a conflict, which is also how a lost reply shows, it is
 * read again and `edit` decides anew; it gives undefined for "leave it". Resolves to the object as it then is.
 */
export async function patchWithRetry<T extends KubeObject>(
  client: Client,
  address: Address,
  known: T | undefined,
  edit: (live: T) => JsonPatch | undefined,
  options: WriteOptions,
): Promise<T | undefined> {
  let live = known ?? (await client.get<T>(address));
  for (let conflicts = 0; live; conflicts++) {
    const patch = edit(live);
    if (!patch) return live;
    try {
      return await client.patch<T>(
        address,
        { type: 'json', body: [...patch, resourceVersionPrecondition(live.metadata?.resourceVersion)] },
        options,
      );
    } catch (error) {
      if (!hasCode(error, 404, 409)) throw error;
    }
    if (conflicts >= MOST_CONFLICTS) {
      throw new UnreachableError(`something else keeps changing ${address.name}, so no write gets through`, false);
    }
    if (conflicts > 1) await client.clock.sleep(backoff(conflicts - 2), client.signal);
    live = await client.get<T>(address);
  }
  return undefined;
}
