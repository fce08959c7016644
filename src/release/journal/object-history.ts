import { keyOf } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import type { JournalEntry } from './format.js';

/** All the writes to one object, oldest first. */
export interface ObjectHistory {
  address: Address;
  entries: JournalEntry[];
}

export function historiesOf(entries: readonly JournalEntry[]): ObjectHistory[] {
  const chains = new Map<string, ObjectHistory>();
  for (const entry of entries) {
    const earlier = chains.get(keyOf(entry.address))?.entries ?? [];
    chains.set(keyOf(entry.address), { address: entry.address, entries: [...earlier, entry] });
  }
  return [...chains.values()];
}
