import { createHash } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import * as z from 'zod/mini';
import { InvalidError } from '../kube/errors.js';
import { isMap, type Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';

// docs/formats.md describes what is stored. Any change here that an older reader would misread needs a new version.
const VERSION = 1;
/** A Secret holds at most 1 MiB. */
const CHUNK_BYTES = 700 * 1024;

/** One write: what an object was, and what it is to become. Null is "not there". */
export interface Entry {
  address: Address;
  before: Unstructured | null;
  after: Unstructured | null;
  fieldManager: string;
  /** Whether `after` is what the write gave, and no longer only what its dry run did. */
  confirmed: boolean;
  /** A Job that was deleted and made again. */
  replaced?: boolean | undefined;
  temporary?: boolean | undefined;
}

export interface Member {
  address: Address;
  /** The files no longer hold it. */
  dropped: boolean;
}

/** The bulk of a restore point. */
export interface Body {
  /** In the order of writing. One object may have several. */
  entries: Entry[];
  /** The release's objects after this deploy. */
  members: Member[];
}

const addressSchema = z.object({
  resource: z.object({ apiVersion: z.string(), kind: z.string(), plural: z.string(), namespaced: z.boolean() }),
  namespace: z.optional(z.string()),
  name: z.string(),
});

const pointSchema = z.object({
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
  occasion: z.enum(['install', 'upgrade']),
  images: z.array(z.string()),
  /** Of the objects in the files. */
  filesDigest: z.string(),
  /** Of the compressed body, whose chunks are named after it. */
  bodyDigest: z.string(),
  chunks: z.number(),
  /** Workloads that a restore found on their old template while their configuration was not back yet. */
  exposed: z.optional(z.array(addressSchema)),
});

/** What the index holds of one restore point. */
export type Point = z.infer<typeof pointSchema>;

const objectSchema = z.nullable(z.custom<Unstructured>((value) => isMap(value) && isMap(value.metadata)));
const bodySchema = z.object({
  entries: z.array(
    z.object({
      address: addressSchema,
      before: objectSchema,
      after: objectSchema,
      fieldManager: z.string(),
      confirmed: z.boolean(),
      replaced: z.optional(z.boolean()),
      temporary: z.optional(z.boolean()),
    }),
  ),
  members: z.array(z.object({ address: addressSchema, dropped: z.boolean() })),
});

export function digest(data: string | Buffer): string {
  return createHash('sha256').update(data).digest('hex').slice(0, 20);
}

function damaged(secret: string, problem: string): InvalidError {
  return new InvalidError(
    `the journal in secret/${secret} is damaged: ${problem}; to give up its restore points and start anew, delete that Secret`,
  );
}

export function encodeIndex(points: readonly Point[]): string {
  return JSON.stringify({ version: VERSION, points });
}

export function decodeIndex(text: string, secret: string): Point[] {
  let stored: unknown;
  try {
    stored = JSON.parse(text);
  } catch {
    throw damaged(secret, 'its index is not JSON');
  }
  if (isMap(stored) && typeof stored.version === 'number' && stored.version > VERSION) {
    throw new InvalidError(
      `the journal in secret/${secret} has format version ${stored.version}, and this rollwright reads up to ${VERSION}; upgrade it`,
    );
  }
  const index = z.object({ version: z.literal(VERSION), points: z.array(pointSchema) }).safeParse(stored);
  if (!index.success) throw damaged(secret, 'its index is not in a known form');
  return index.data.points;
}

export function encodeBody(body: Body): { chunks: Buffer[]; bodyDigest: string } {
  const packed = gzipSync(JSON.stringify(body));
  const count = Math.ceil(packed.length / CHUNK_BYTES);
  const chunks = Array.from({ length: count }, (_, i) => packed.subarray(i * CHUNK_BYTES, (i + 1) * CHUNK_BYTES));
  return { chunks, bodyDigest: digest(packed) };
}

export function decodeBody(chunks: readonly Buffer[], { bodyDigest, revision }: Point, secret: string): Body {
  const packed = Buffer.concat(chunks);
  if (digest(packed) !== bodyDigest) throw damaged(secret, `a part of revision ${revision} is missing or changed`);
  const body = bodySchema.safeParse(JSON.parse(gunzipSync(packed).toString()));
  if (!body.success) throw damaged(secret, `revision ${revision} is not in a known form`);
  return body.data;
}
