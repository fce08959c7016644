import { createHash } from 'node:crypto';
import { brotliCompressSync, brotliDecompressSync, constants, gunzipSync } from 'node:zlib';
import * as z from 'zod/mini';
import type { Json } from '../../base/json.js';
import { isMap, valueAt } from '../../base/json.js';
import { InvalidError } from '../../kube/errors.js';
import { groupKind, keyOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import type { Delta } from './delta.js';
import { applyDelta } from './delta.js';

// docs/formats.md describes what is stored. Any change here that an older reader would misread needs a new version.
const VERSION = 2;
/** A Secret holds at most 1 MiB. */
export const CHUNK_BYTES = 700 * 1024;
// Far above what the largest input can give, so only damage reaches them.
const MOST_CHUNKS = 1000;
const MOST_PARTS = 1000;
const LARGEST_PART = 500 * 2 ** 20;

/** One write: what an object was, and what it is to become. Null is "not there". */
export interface JournalEntry {
  address: Address;
  before: Unstructured | null;
  after: Unstructured | null;
  fieldManager: string;
  /** Whether `after` is what the write gave, and no longer only what its dry run did. */
  confirmed: boolean;
  /** It was deleted and made again. */
  replaced?: boolean | undefined;
  temporary?: boolean | undefined;
  /** For a Job that is deleted: it had succeeded. */
  succeeded?: boolean | undefined;
  /** For a ConfigMap or Secret whose data changes: the pods that read it beforehand. */
  readers?: ConfigConsumers | undefined;
}

/** By a pod's UID, a word that changes whenever one of its containers starts or ends. */
export type ConfigConsumers = Record<string, string>;

export interface InventoryItem {
  address: Address;
  /** The files no longer hold it. */
  dropped: boolean;
}

/** The bulk of a restore point. */
export interface JournalBody {
  /** In the order of writing. One object may have several. */
  entries: JournalEntry[];
  /** The release's objects after this deploy. */
  inventory: InventoryItem[];
  /** What the files gave, for the next deploy to compare its own with. Format 1 has none. */
  files?: readonly StoredFile[] | undefined;
}

export interface StoredFile {
  address: Address;
  object: Unstructured;
  fieldManager?: string | undefined;
  /** An autoscaler steers it, so its `replicas` was not applied. */
  autoscaled?: boolean | undefined;
  /** Until the deploy has finished, or if it was superseded before it wrote this object: what the files gave before it, where that differs. */
  last?: Unstructured | null | undefined;
}

const addressSchema = z.object({
  resource: z.object({ apiVersion: z.string(), kind: z.string(), plural: z.string(), namespaced: z.boolean() }),
  namespace: z.optional(z.string()),
  name: z.string(),
});

const partSchema = z.strictObject({
  /** Of its compressed bytes, which are stored under this name. */
  digest: z.string().check(z.regex(/^[0-9a-f]{20}$/)),
  /** With none, it is a key of the index's own Secret. */
  chunks: z.int().check(z.gte(0), z.lte(MOST_CHUNKS)),
  /** Where that is not the release's. */
  namespace: z.optional(z.string()),
  /** For a whole body as format 1 stored it. */
  format: z.optional(z.literal(1)),
});

export type Part = z.infer<typeof partSchema>;

const pointSchema = z.strictObject({
  revision: z.number(),
  /** `open` and `restoring` are unfinished; `failed` was left as it is. After these a deploy adds to the same point. */
  state: z.enum(['open', 'failed', 'restoring', 'complete', 'blocked', 'superseded', 'restored']),
  /** Whether it failed, where it is being or has been restored. */
  failed: z.boolean(),
  created: z.string(),
  /** The revision that stood before it. */
  base: z.optional(z.number()),
  /** The identity in the Lease of the last deploy that wrote to it. */
  holder: z.optional(z.string()),
  operation: z.enum(['install', 'upgrade', 'remove']),
  images: z.array(z.string()),
  changeCause: z.optional(z.string()),
  shipper: z.optional(
    z.strictObject({ name: z.string(), commit: z.optional(z.string()), runUrl: z.optional(z.string()) }),
  ),
  /** For a chart: the record that Helm gets if this deploy succeeds, and for an undo the revision that it goes to. */
  helm: z.optional(
    z.strictObject({
      revision: z.number(),
      chart: z.string(),
      deployedAt: z.string(),
      rollbackTo: z.optional(z.number()),
    }),
  ),
  /** Of the objects in the files. */
  filesDigest: z.string(),
  /** In each namespace, the first is the body as it began, and each later one says what has changed in it. */
  parts: z.array(partSchema).check(z.maxLength(MOST_PARTS)),
  /** While it is being restored: the UIDs of the pods that were there when its configuration had gone back. */
  exposedPods: z.optional(z.array(z.string())),
  /** While it is being restored: the workloads with data that were ready when that began. */
  serving: z.optional(z.array(z.string())),
  /** While an undo is taking it back, what its retry has to know. */
  undo: z.optional(
    z.strictObject({ keep: z.array(z.string()), followsFiles: z.boolean(), reverted: z.optional(z.array(z.string())) }),
  ),
});

/** What the index holds of one restore point. */
export type RestorePoint = z.infer<typeof pointSchema>;

const objectSchema = z.custom<Unstructured>((value) => isMap(value) && isMap(value.metadata));
const entrySchema = z.object({
  address: addressSchema,
  before: z.nullable(objectSchema),
  after: z.nullable(objectSchema),
  fieldManager: z.string(),
  confirmed: z.boolean(),
  replaced: z.optional(z.boolean()),
  temporary: z.optional(z.boolean()),
  succeeded: z.optional(z.boolean()),
  readers: z.optional(z.record(z.string(), z.string())),
});

const inventorySchema = z.array(z.object({ address: addressSchema, dropped: z.boolean() }));

/** What a body has in one namespace. Entries are keyed, so that a change to one is small however many there are. */
const namespaceBodySchema = z.object({
  entries: z.record(z.string(), entrySchema),
  inventory: z.optional(inventorySchema),
  files: z.optional(
    z.record(
      z.string(),
      z.object({
        address: addressSchema,
        object: objectSchema,
        fieldManager: z.optional(z.string()),
        autoscaled: z.optional(z.boolean()),
        last: z.optional(z.nullable(objectSchema)),
      }),
    ),
  ),
});

export type NamespaceBody = {
  entries: Record<string, JournalEntry>;
  inventory?: InventoryItem[] | undefined;
  files?: Record<string, StoredFile> | undefined;
};

export function digest(data: string | Buffer): string {
  return createHash('sha256').update(data).digest('hex').slice(0, 20);
}

export function damagedJournal(secret: string, problem: string): InvalidError {
  return new InvalidError(
    `the journal in secret/${secret} is damaged: ${problem}; to give up its restore points and start anew, delete that Secret`,
  );
}

export function encodeIndex(points: readonly RestorePoint[]): string {
  return JSON.stringify({ version: VERSION, points });
}

export function decodeIndex(text: string, secret: string): RestorePoint[] {
  let stored: unknown;
  try {
    stored = JSON.parse(text);
  } catch {
    throw damagedJournal(secret, 'its index is not JSON');
  }
  if (isMap(stored) && typeof stored.version === 'number' && stored.version > VERSION) {
    throw new InvalidError(
      `the journal in secret/${secret} has format version ${stored.version}, and this rollwright reads up to ${VERSION}; upgrade it`,
    );
  }
  const points = valueAt(stored, 'points');
  const migrated = valueAt(stored, 'version') === 1 &&
    Array.isArray(points) && { version: VERSION, points: points.map(fromFormat1) };
  const index = z.object({ version: z.literal(VERSION), points: z.array(pointSchema) }).safeParse(migrated || stored);
  if (!index.success) throw damagedJournal(secret, 'its index is not in a known form');
  return index.data.points;
}

/** Format 1 noted the workloads that a restore had yet to roll. A restore now finds their pods by itself. */
function fromFormat1(point: Json): unknown {
  if (!isMap(point)) return point;
  const { bodyDigest, chunks, occasion, exposed: _, ...rest } = point;
  return { ...rest, operation: occasion, parts: [{ digest: bodyDigest, chunks, format: 1 }] };
}

/** A Secret's content stays in its namespace, since those who may read the release's need not be allowed there. */
export function splitByNamespace(
  { entries, inventory, files = [] }: JournalBody,
  home: string,
): Map<string, NamespaceBody> {
  const bodies = new Map<string, NamespaceBody>([[home, { entries: {}, inventory }]]);
  const bodyFor = ({ resource, namespace = home }: Address) => {
    const place = groupKind(resource) === '/Secret' ? namespace : home;
    const local = bodies.get(place) ?? { entries: {} };
    bodies.set(place, local);
    return local;
  };
  const counts = new Map<string, number>();
  for (const entry of entries) {
    const key = keyOf(entry.address);
    counts.set(key, (counts.get(key) ?? 0) + 1);
    bodyFor(entry.address).entries[`${key}#${counts.get(key)}`] = { ...entry };
  }
  for (const file of files) {
    const local = bodyFor(file.address);
    local.files ??= {};
    local.files[keyOf(file.address)] = file;
  }
  return bodies;
}

export function joinBodies(bodies: readonly NamespaceBody[]): JournalBody {
  const files = bodies.flatMap((body) => Object.values(body.files ?? {}));
  return {
    entries: bodies.flatMap(({ entries }) => Object.values(entries).map((entry) => ({ ...entry }))),
    inventory: bodies.flatMap(({ inventory = [] }) => inventory),
    ...(files.length > 0 && { files }),
  };
}

/** Brotli's window spans an object's versions, which are mostly the same, where gzip's would not. */
export function encodePart(delta: Delta): Buffer {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_LGWIN]: 24 };
  return brotliCompressSync(JSON.stringify(delta), { params });
}

/** Gives undefined where the parts are not in a known form. */
export function decodeParts(parts: readonly { part: Part; bytes: Buffer }[]): NamespaceBody | undefined {
  const limit = { maxOutputLength: LARGEST_PART };
  try {
    const local = parts.reduce((before: unknown, { part, bytes }) => {
      if (part.format !== 1) return applyDelta(before, JSON.parse(brotliDecompressSync(bytes, limit).toString()));
      const { entries, members: inventory } = JSON.parse(gunzipSync(bytes, limit).toString());
      return { entries: { ...entries }, inventory };
    }, {});
    return namespaceBodySchema.parse(local);
  } catch {
    return undefined;
  }
}
