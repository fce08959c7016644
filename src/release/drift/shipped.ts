import type { Json } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { ownedPart } from '../../kube/field-paths.js';
import { groupKind, keyOf } from '../../kube/identity.js';
import { fieldsOf, sameManager } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { isJobType } from '../../rollout/workloads.js';
import { userContentOf } from '../content.js';
import type { JournalBody, JournalEntry, RestorePoint, StoredFile } from '../journal/format.js';
import type { Journal } from '../journal/journal.js';
import { isUnfinished } from '../journal/journal.js';
import { encodedValuesOf } from '../secrets.js';
import type { StoredRelease } from '../stored.js';
import { bodyFromHelm, currentPoint, isChart } from '../stored.js';

/** An object as a revision gives it. */
export interface Shipped {
  address: Address;
  object: Unstructured;
  fieldManager: string;
  isAutoscaled?: boolean | undefined;
  /** What the API server made of it, where that revision wrote it. */
  applied?: Unstructured | undefined;
  /** Its deploy or restore was cut short, so only a change that bears another's name is certain to be drift. */
  isInFlux?: boolean;
}

export type ShippedObjects = ReadonlyMap<string, Shipped>;

const HOOK_ANNOTATIONS = ['helm.sh/hook', 'argocd.argoproj.io/hook'];

/** Hooks, Jobs and bare Pods come and go. */
export function isLasting(object: Unstructured): boolean {
  const isHook = HOOK_ANNOTATIONS.some((name) => object.metadata.annotations?.[name]);
  return !isHook && !isJobType(object) && groupKind(object) !== '/Pod';
}

/** Format 1 kept no files, but the field managers tell what a write has set. */
function filesOfWrite({ address, after, fieldManager }: JournalEntry): StoredFile[] {
  const applier = after?.metadata.managedFields?.find((entry) =>
    sameManager(entry, { manager: fieldManager, operation: 'Apply' }),
  );
  if (!after || !applier) return [];
  const {
    apiVersion,
    kind,
    metadata: { name, namespace },
  } = after;
  const owned = ownedPart(after as Json, fieldsOf(applier)) as Unstructured;
  const object = userContentOf({ ...owned, apiVersion, kind, metadata: { ...owned.metadata, name, namespace } });
  return [{ address, object, fieldManager }];
}

/** By key, the lasting objects of a revision. `earlier` are the writes of those that it was built on. */
export function shippedBy(
  isInFlux: boolean,
  { files, entries, inventory }: JournalBody,
  earlier: readonly JournalEntry[] = [],
): ShippedObjects {
  const writes = new Map(
    [...earlier, ...entries].filter(({ confirmed }) => confirmed).map((entry) => [keyOf(entry.address), entry]),
  );
  const written = new Set(entries.filter(({ confirmed }) => confirmed).map(({ address }) => keyOf(address)));
  const held = new Set(inventory.filter(({ dropped }) => !dropped).map(({ address }) => keyOf(address)));
  const shipped = (files ?? [...writes.values()].flatMap(filesOfWrite)).flatMap((file): [string, Shipped][] => {
    const { address, last = file.object, fieldManager = 'rollwright', autoscaled: isAutoscaled } = file;
    const key = keyOf(address);
    const applied = writes.get(key)?.after ?? undefined;
    const object = written.has(key) ? file.object : last;
    if (!object || !isLasting(object) || !held.has(key)) return [];
    return [[key, { address, object, fieldManager, isAutoscaled, applied, isInFlux }]];
  });
  return new Map(shipped);
}

/** A revision, and those that it was built on as far as they are kept, oldest first. */
export function lineOf(points: readonly RestorePoint[], revision: number | undefined): RestorePoint[] {
  const point = points.find((one) => one.revision === revision);
  const older = points.filter((one) => one.revision < (revision ?? 0));
  return point ? [...lineOf(older, point.base), point] : [];
}

/** Also has the values of its Secrets redacted. */
export async function readShipped(
  { redactor }: Client,
  journal: Journal,
  point: RestorePoint | undefined,
): Promise<ShippedObjects> {
  if (!point) return new Map();
  const body = await journal.read(point, 'readable');
  const earlier = await journal.entriesOf(lineOf(journal.points, point.base), 'readable');
  const shipped = shippedBy(isUnfinished(point), body, earlier);
  redactor.allow([...shipped.values()].map(({ address }) => address.name));
  redactor.add(encodedValuesOf([...shipped.values()].map(({ object }) => object)));
  return shipped;
}

/** The objects of the revision that the cluster reflects, whoever shipped it. */
export async function readCurrent(client: Client, stored: StoredRelease): Promise<ShippedObjects> {
  const point = currentPoint(stored);
  if (point || !isChart(stored)) return readShipped(client, stored.journal, point);
  return shippedBy(stored.latest?.info.status !== 'deployed', await bodyFromHelm(client, stored));
}
