import type { Secret } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../base/all-done.js';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { keyOf } from '../../kube/identity.js';
import { LeaseLostError } from '../../kube/lease.js';
import { listMetadata } from '../../kube/read-objects.js';
import type { Address } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import type { Release } from '../release.js';
import { leaseNameOf } from '../release.js';
import type { Part, RestorePoint } from './format.js';
import { CHUNK_BYTES, decodeIndex, digest, encodeIndex } from './format.js';

const LABEL = 'rollwright.dev/journal';
const SWEPT = 'rollwright.dev/swept';
const WRITER = { fieldManager: 'rollwright' };
/** How full the index's Secret may get. The rest is kept for a deploy under way, which must not need a new Secret. */
const INLINE_BYTES = { first: 512 * 1024, later: 900 * 1024 };

function isInline({ chunks }: Part): boolean {
  return chunks === 0;
}

/** The releases that have a journal in a namespace, or anywhere. */
export async function releasesWithJournal(client: Client, namespace: string | undefined): Promise<Release[]> {
  const secrets = await listMetadata(client, { resource: KNOWN.Secret, namespace }, LABEL);
  return secrets
    .map(({ name = '', namespace = '', labels }) => ({
      namespace,
      name: name.replace(/^rollwright\./, ''),
      label: labels?.[LABEL],
    }))
    .filter(({ name, label }) => digest(name) === label)
    .map(({ namespace, name }) => ({ namespace, name }));
}

/** The Secrets of one journal: the index, which also holds the parts that fit, and chunks that never change. */
export class JournalStore {
  points: RestorePoint[] = [];
  #index: Secret | undefined;
  #openedAt: string | undefined;
  /** In base64, by digest. */
  readonly #inline = new Map<string, string>();
  /** Stored, and not yet named by the index. */
  #pending: Part[] = [];
  readonly #namespaces = new Set<string>();
  /** Every index that we have sent, since one whose reply never came may have landed. */
  readonly #sent = new Set<string | undefined>();

  private constructor(
    private readonly client: Client,
    private readonly release: Release,
  ) {}

  static async open(client: Client, release: Release): Promise<JournalStore> {
    const store = new JournalStore(client, release);
    store.#index = await client.get<Secret>(store.#address());
    store.#openedAt = store.#index?.metadata?.resourceVersion;
    const { index = '', ...parts } = store.#index?.data ?? {};
    if (store.#index) store.points = decodeIndex(Buffer.from(index, 'base64').toString(), store.name);
    for (const [digest, encoded] of Object.entries(parts)) store.#inline.set(digest, encoded);
    for (const { namespace = release.namespace } of store.#parts) store.#namespaces.add(namespace);
    return store;
  }

  get name(): string {
    return this.#address().name;
  }

  get annotations(): Readonly<Record<string, string>> {
    return this.#index?.metadata?.annotations ?? {};
  }

  async isOutdated(): Promise<boolean> {
    const index = (await this.client.get<Secret>(this.#address()))?.data?.index;
    return index !== this.#index?.data?.index && !this.#sent.has(index);
  }

  /** Undefined where some of it is missing or changed. */
  async read(part: Part): Promise<Buffer | undefined> {
    const chunks = isInline(part) ? [this.#inline.get(part.digest) ?? ''] : [];
    for (const address of this.#chunkAddresses(part)) {
      const chunk = (await this.client.get<Secret>(address))?.data?.chunk;
      if (!chunk) return undefined;
      chunks.push(chunk);
    }
    const bytes = Buffer.concat(chunks.map((chunk) => Buffer.from(chunk, 'base64')));
    return digest(bytes) === part.digest ? bytes : undefined;
  }

  /** Stores a part, for the next `writeIndex` to name. */
  async add(bytes: Buffer, namespace: string, position: keyof typeof INLINE_BYTES): Promise<Part> {
    const isHome = namespace === this.release.namespace;
    const inline = new Set([...this.#parts, ...this.#pending].filter(isInline).map((part) => part.digest));
    const used = [...inline].reduce((sum, key) => sum + Buffer.byteLength(this.#inline.get(key) ?? '', 'base64'), 0);
    const fits = isHome && used + bytes.length <= INLINE_BYTES[position];
    const part = {
      digest: digest(bytes),
      chunks: fits ? 0 : Math.ceil(bytes.length / CHUNK_BYTES),
      ...(!isHome && { namespace }),
    };
    if (fits) this.#inline.set(part.digest, bytes.toString('base64'));
    this.#namespaces.add(namespace);
    this.#pending.push(part);
    const create = async (address: Address, i: number) => {
      const chunk = bytes.subarray(i * CHUNK_BYTES, (i + 1) * CHUNK_BYTES).toString('base64');
      await this.#create(address, { data: { chunk }, immutable: true }).catch((error: unknown) => {
        if (!hasCode(error, 409)) throw error;
      });
    };
    await allDone(this.#chunkAddresses(part).map(create));
    return part;
  }

  /** The precondition keeps a deploy that has lost its Lease from writing over its successor's journal. */
  async writeIndex(points: RestorePoint[]): Promise<void> {
    const index = Buffer.from(encodeIndex(points)).toString('base64');
    const parts = points.flatMap((point) => point.parts);
    const wanted = new Map(parts.filter(isInline).map((part) => [part.digest, this.#inline.get(part.digest) ?? '']));
    const { index: previous, ...present } = this.#index?.data ?? {};
    const added = Object.fromEntries([...wanted].filter(([key]) => !(key in present)));
    const removed = Object.fromEntries(Object.keys(present).flatMap((key) => (wanted.has(key) ? [] : [[key, null]])));
    const metadata = { resourceVersion: this.#index?.metadata?.resourceVersion };
    this.#sent.add(previous).add(index);
    try {
      this.#index = this.#index
        ? await this.#patch({ metadata, data: { ...removed, ...added, index } })
        : await this.#create(this.#address(), { data: { ...added, index } });
    } catch (error) {
      if (!hasCode(error, 409) && !(this.#index && hasCode(error, 404))) throw error;
      const live = await this.client.get<Secret>(this.#address());
      if (live && !this.#sent.has(live.data?.index))
        throw new LeaseLostError('another deploy of this release wrote to its journal');
      this.#index = live;
      // Either the reply to our write was lost, or only the Secret's metadata changed, or it is gone.
      if (live?.data?.index !== index) return this.writeIndex(points);
    }
    this.points = points;
    this.#pending = this.#pending.filter((part) => !parts.includes(part));
  }

  /** Gives up the parts that were stored for an index that will not be written. */
  abandon(): void {
    this.#pending = [];
  }

  /** Deletes the chunks that no point uses, also those that a killed deploy left. Resolves to their number. */
  async sweep(): Promise<number> {
    const addresses = [...this.#parts, ...this.#pending].flatMap((part) => this.#chunkAddresses(part));
    const used = new Set([this.#address(), ...addresses].map(keyOf));
    const unusedIn = async (namespace: string) => {
      const found = await listMetadata(
        this.client,
        { resource: KNOWN.Secret, namespace },
        `${LABEL}=${this.#label(namespace)}`,
      );
      return found
        .map(({ name = '', uid }) => ({ address: { resource: KNOWN.Secret, namespace, name }, uid }))
        .filter(({ address }) => !used.has(keyOf(address)));
    };
    const unused = (await allDone([...new Set([this.release.namespace, ...this.#namespaces])].map(unusedIn))).flat();
    if (unused.length > 0) await this.#shutOutLateWrites();
    await allDone(unused.map(({ address, uid }) => this.client.delete(address, { uid })));
    return unused.length;
  }

  get #parts(): Part[] {
    return this.points.flatMap(({ parts }) => parts);
  }

  /** An earlier holder's index may still be on its way, and name a chunk that looks unused. A new version refuses it. */
  async #shutOutLateWrites(): Promise<void> {
    const resourceVersion = this.#index?.metadata?.resourceVersion;
    if (!resourceVersion || resourceVersion !== this.#openedAt) return;
    this.#index = await this.#patch({ metadata: { resourceVersion, annotations: { [SWEPT]: resourceVersion } } });
  }

  #patch(body: object): Promise<Secret> {
    return this.client.patch<Secret>(this.#address(), { type: 'merge', body }, WRITER);
  }

  #create({ name, namespace }: Address, content: Pick<Secret, 'data' | 'immutable'>): Promise<Secret> {
    const labels = { [LABEL]: this.#label(namespace), 'app.kubernetes.io/managed-by': 'rollwright' };
    const secret: Secret = { apiVersion: 'v1', kind: 'Secret', type: LABEL, metadata: { name, labels }, ...content };
    return this.client.create({ resource: KNOWN.Secret, namespace }, secret, WRITER);
  }

  /** Another namespace may have a release of the same name, whose sweep must pass our chunks over. */
  #label(namespace: string | undefined): string {
    const { release } = this;
    return digest(namespace === release.namespace ? release.name : `${release.namespace}/${release.name}`);
  }

  #address(): Address {
    return { ...leaseNameOf(this.release), resource: KNOWN.Secret };
  }

  #chunkAddresses({ digest, chunks, namespace = this.release.namespace }: Part): Address[] {
    return Array.from({ length: chunks }, (_, i) => ({
      resource: KNOWN.Secret,
      namespace,
      name: `${this.name}.${digest}.${i}`,
    }));
  }
}
