import type { Secret } from 'kubernetes-types/core/v1.js';
import { allDone } from '../kube/all-done.js';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { LeaseLostError } from '../kube/lease.js';
import { type Address, KNOWN, pathOf } from '../kube/resources.js';
import {
  type Body,
  decodeBody,
  decodeIndex,
  digest,
  type Entry,
  encodeBody,
  encodeIndex,
  type Point,
} from './journal-format.js';
import { type Release, recordName } from './release.js';

const LABEL = 'rollwright.dev/journal';
const SWEPT = 'rollwright.dev/swept';
const POINTS_KEPT = 10;
const WRITER = { fieldManager: 'rollwright' };

export type PointFields = Omit<Point, 'bodyDigest' | 'chunks'>;

export function isUnfinished({ state }: Pick<Point, 'state'>): boolean {
  return state === 'open' || state === 'failed' || state === 'restoring';
}

/** A deploy that was restored, or may yet be, must not push out the points that one can still go back to. */
function recent(points: readonly Point[]): Point[] {
  const standing = points.filter((point) => point.state !== 'restored' && !isUnfinished(point));
  const oldest = standing.length >= POINTS_KEPT ? (standing.at(-POINTS_KEPT)?.revision ?? 0) : 0;
  const kept = points.filter(({ revision }) => revision >= oldest);
  // Only the oldest knows the revision at which the journal begins.
  const surplus = kept
    .filter(({ state, base }, i) => state === 'restored' && !(i === 0 && base))
    .slice(0, -POINTS_KEPT);
  return kept.filter((point) => !surplus.includes(point));
}

/** A release's restore points, in Secrets: one index, and chunks that never change. */
export class Journal {
  #index: Secret | undefined;
  #openedAt: string | undefined;
  #points: Point[] = [];
  /** Every index that we have sent, since one whose reply never came may have landed. */
  readonly #sent = new Set<string | undefined>();

  private constructor(
    private readonly client: Client,
    readonly release: Release,
  ) {}

  static async open(client: Client, release: Release): Promise<Journal> {
    const journal = new Journal(client, release);
    const address = journal.#address();
    journal.#index = await client.get<Secret>(address);
    journal.#openedAt = journal.#index?.metadata?.resourceVersion;
    if (journal.#index)
      journal.#points = decodeIndex(Buffer.from(journal.#index.data?.index ?? '', 'base64').toString(), address.name);
    return journal;
  }

  /** Oldest first. */
  get points(): readonly Point[] {
    return this.#points;
  }

  /** The deploy that the cluster reflects, in whole or in part. */
  get standing(): Point | undefined {
    return this.#points.findLast(({ state }) => state !== 'restored');
  }

  /** The revision that the next point gets. */
  get nextRevision(): number {
    return (this.#points.at(-1)?.revision ?? 0) + 1;
  }

  async read(point: Point): Promise<Body> {
    const secrets = await Promise.all(this.#chunkAddresses(point).map((address) => this.client.get<Secret>(address)));
    if (secrets.includes(undefined)) {
      // A reader holds no Lease, so a deploy may have rewritten the point and swept its old chunks.
      const { points } = await Journal.open(this.client, this.release);
      const newer = points.find(({ revision }) => revision === point.revision);
      if (newer && newer.bodyDigest !== point.bodyDigest) return this.read(newer);
    }
    const chunks = secrets.map((secret) => Buffer.from(secret?.data?.chunk ?? '', 'base64'));
    return decodeBody(chunks, point, this.#address().name);
  }

  /** The writes of some points, in their order. */
  async entriesOf(points: readonly Point[]): Promise<Entry[]> {
    return (await Promise.all(points.map((point) => this.read(point)))).flatMap((body) => body.entries);
  }

  /** Adds or rewrites a point. The index is written last, so a kill at any moment leaves the old point or the new. */
  async save(fields: PointFields, body: Body): Promise<void> {
    const { chunks, bodyDigest } = encodeBody(body);
    const point = { ...fields, bodyDigest, chunks: chunks.length };
    const isStored = this.#points.some((other) => other.bodyDigest === bodyDigest);
    const create = async (address: Address, i: number) => {
      const chunk = { ...this.#secret(address, { chunk: chunks[i]?.toString('base64') ?? '' }), immutable: true };
      await this.#create(chunk).catch((error: unknown) => {
        if (!hasCode(error, 409)) throw error;
      });
    };
    if (!isStored) await allDone(this.#chunkAddresses(point).map(create));
    // An undo of several deploys that was cut short is over, once a new deploy has built on the newest of them.
    const others = this.#points
      .filter(({ revision }) => revision !== point.revision)
      .map(
        (other): Point => (isUnfinished(other) ? { ...other, state: other.failed ? 'superseded' : 'complete' } : other),
      );
    await this.#writeIndex(recent([...others, point].sort((a, b) => a.revision - b.revision)));
  }

  async mark(revisions: readonly number[], change: Partial<Pick<Point, 'state' | 'exposed'>>): Promise<void> {
    await this.#writeIndex(
      recent(this.#points.map((point) => (revisions.includes(point.revision) ? { ...point, ...change } : point))),
    );
  }

  /** Deletes the chunks that no point uses, also those that a killed deploy left. */
  async sweep(): Promise<void> {
    const used = new Set(
      [this.#address(), ...this.#points.flatMap((point) => this.#chunkAddresses(point))].map(({ name }) => name),
    );
    const { items } = await this.client.request<{ items: Secret[] | null }>({
      path: pathOf({ resource: KNOWN.Secret, namespace: this.release.namespace }),
      query: { labelSelector: `${LABEL}=${digest(this.release.name)}` },
      accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json',
    });
    const unused = (items ?? []).filter(({ metadata }) => !used.has(metadata?.name ?? ''));
    if (unused.length > 0) await this.#shutOutLateWrites();
    await allDone(
      unused.map(({ metadata }) =>
        this.client.delete({ ...this.#address(), name: metadata?.name ?? '' }, { uid: metadata?.uid }),
      ),
    );
  }

  /** An earlier holder's index may still be on its way, and name a chunk that looks unused. A new version refuses it. */
  async #shutOutLateWrites(): Promise<void> {
    const resourceVersion = this.#index?.metadata?.resourceVersion;
    if (!resourceVersion || resourceVersion !== this.#openedAt) return;
    const body = { metadata: { resourceVersion, annotations: { [SWEPT]: resourceVersion } } };
    this.#index = await this.client.patch<Secret>(this.#address(), { type: 'merge', body }, WRITER);
  }

  /** The precondition keeps a deploy that has lost its Lease from writing over its successor's journal. */
  async #writeIndex(points: Point[]): Promise<void> {
    const data = { index: Buffer.from(encodeIndex(points)).toString('base64') };
    const body = { metadata: { resourceVersion: this.#index?.metadata?.resourceVersion }, data };
    this.#sent.add(this.#index?.data?.index).add(data.index);
    try {
      this.#index = this.#index
        ? await this.client.patch<Secret>(this.#address(), { type: 'merge', body }, WRITER)
        : await this.#create(this.#secret(this.#address(), data));
    } catch (error) {
      if (!hasCode(error, 409) && !(this.#index && hasCode(error, 404))) throw error;
      const live = await this.client.get<Secret>(this.#address());
      if (live && !this.#sent.has(live.data?.index))
        throw new LeaseLostError('another deploy of this release wrote to its journal');
      this.#index = live;
      // Either the reply to our write was lost, or only the Secret's metadata changed, or it is gone.
      if (live?.data?.index !== data.index) return this.#writeIndex(points);
    }
    this.#points = points;
  }

  #create(secret: Secret): Promise<Secret> {
    return this.client.create({ resource: KNOWN.Secret, namespace: this.release.namespace }, secret, WRITER);
  }

  #secret({ name }: Address, data: Record<string, string>): Secret {
    const labels = { [LABEL]: digest(this.release.name), 'app.kubernetes.io/managed-by': 'rollwright' };
    return { apiVersion: 'v1', kind: 'Secret', type: LABEL, metadata: { name, labels }, data };
  }

  #address(): Address {
    return { ...recordName(this.release), resource: KNOWN.Secret };
  }

  #chunkAddresses({ bodyDigest, chunks }: Pick<Point, 'bodyDigest' | 'chunks'>): Address[] {
    const index = this.#address();
    return Array.from({ length: chunks }, (_, i) => ({ ...index, name: `${index.name}.${bodyDigest}.${i}` }));
  }
}
