import { groupBy } from '../../base/collections.js';
import { keyOf } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import type { JournalEntry } from './format.js';

/** All the writes to one object, oldest first. */
export interface ObjectHistory {
  address: Address;
  entries: JournalEntry[];
}

export function historiesOf(entries: readonly JournalEntry[]): ObjectHistory[] {
  const groups = groupBy(entries, ({ address }) => keyOf(address)).values();
  return [...groups].flatMap((group) => group.slice(-1).map(({ address }) => ({ address, entries: group })));
}
