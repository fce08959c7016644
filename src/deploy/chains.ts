import type { Address } from '../kube/resources.js';
import { keyOf } from './identity.js';
import type { Entry } from './journal-format.js';

/** All the writes to one object, oldest first. */
export interface Chain {
  address: Address;
  entries: Entry[];
}

export function chainsOf(entries: readonly Entry[]): Chain[] {
  const chains = new Map<string, Chain>();
  for (const entry of entries) {
    const earlier = chains.get(keyOf(entry.address))?.entries ?? [];
    chains.set(keyOf(entry.address), { address: entry.address, entries: [...earlier, entry] });
  }
  return [...chains.values()];
}
