import { sameJson } from '../../base/equality.js';
import type { Client } from '../../kube/client.js';
import { hasCode, InvalidError, messageOf } from '../../kube/errors.js';
import { KNOWN } from '../../kube/resources.js';
import type { Release } from '../release.js';
import { deltaOf } from './delta.js';
import type { JournalBody, JournalEntry, NamespaceBody, Part, RestorePoint } from './format.js';
import { damagedJournal, decodeParts, encodePart, joinBodies, splitByNamespace } from './format.js';
import { JournalStore } from './store.js';

const POINTS_KEPT = 10;
/** A point that has been added to this often is stored afresh. */
const MOST_PARTS = 64;
/** A quota learns of a deletion from its controller, which takes a moment. */
const QUOTA_LAG = { tries: 10, pause: 300 };

export type PointFields = Omit<RestorePoint, 'parts'>;

export function isUnfinished({ state }: Pick<RestorePoint, 'state'>): boolean {
  return state === 'open' || state === 'failed' || state === 'restoring';
}

/** A deploy that was restored, or may yet be, must not push out the points that one can still go back to. */
function recent(points: readonly RestorePoint[]): RestorePoint[] {
  const finished = points.filter((point) => point.state !== 'restored' && !isUnfinished(point));
  const oldest = finished.length >= POINTS_KEPT ? (finished.at(-POINTS_KEPT)?.revision ?? 0) : 0;
  const kept = points.filter(({ revision }) => revision >= oldest);
  // Only the oldest knows the revision at which the journal begins.
  const surplus = kept
    .filter(({ state, base }, i) => state === 'restored' && !(i === 0 && base))
    .slice(0, -POINTS_KEPT);
  return kept.filter((point) => !surplus.includes(point));
}

function isOverSecretQuota(error: unknown): boolean {
  return /exceeded quota: .*requested: \S*\bsecrets=/.test(messageOf(error));
}

/** A release's restore points. */
export class Journal {
  /** By revision and namespace, what the parts that we have read or written add up to. */
  readonly #stored = new Map<number, Map<string, NamespaceBody>>();
  #isMigrated = false;
  /** An unfinished point that `overtake` has ended. Its canaries may still be there. */
  overtaken: RestorePoint | undefined;

  private constructor(
    private readonly client: Client,
    readonly release: Release,
    private readonly store: JournalStore,
  ) {}

  static async open(client: Client, release: Release): Promise<Journal> {
    return new Journal(client, release, await JournalStore.open(client, release));
  }

  /** Oldest first. */
  get points(): readonly RestorePoint[] {
    return this.store.points;
  }

  /** The deploy that the cluster reflects, in whole or in part. */
  get current(): RestorePoint | undefined {
    return this.points.findLast(({ state }) => state !== 'restored');
  }

  /** The revision that the next point gets. */
  get nextRevision(): number {
    return (this.points.at(-1)?.revision ?? 0) + 1;
  }

  /** The annotations of the index's Secret, as they were last read. */
  get annotations(): Readonly<Record<string, string>> {
    return this.store.annotations;
  }

  /** Whether someone else has written to it since it was opened. */
  isOutdated(): Promise<boolean> {
    return this.store.isOutdated();
  }

  /** With `readable`, it goes without the Secrets of other namespaces where this user may not read them. */
  async read(point: RestorePoint, need: 'whole' | 'readable' = 'whole'): Promise<JournalBody> {
    const home = this.release.namespace;
    const bodies = new Map<string, NamespaceBody>();
    for (const namespace of new Set([home, ...point.parts.map((part) => part.namespace ?? home)])) {
      const isOptional = need === 'readable' && namespace !== home;
      const local = await this.#readNamespace(point, namespace).catch((error: unknown) =>
        isOptional && hasCode(error, 403) ? undefined : Promise.reject(error),
      );
      if (local) {
        bodies.set(namespace, local);
        continue;
      }
      // A reader holds no Lease, so a deploy may have rewritten the point and swept its old chunks.
      const fresh = await Journal.open(this.client, this.release);
      const newer = fresh.points.find(({ revision }) => revision === point.revision);
      if (newer && !sameJson(newer.parts, point.parts)) return fresh.read(newer, need);
      if (!isOptional && (namespace === home || (await this.#exists(namespace))))
        throw damagedJournal(this.store.name, `a part of revision ${point.revision} is missing or changed`);
    }
    this.#stored.set(point.revision, bodies);
    return joinBodies([...bodies.values()]);
  }

  /** The writes of some points, in their order. */
  async entriesOf(points: readonly RestorePoint[], need?: 'whole' | 'readable'): Promise<JournalEntry[]> {
    return (await Promise.all(points.map((point) => this.read(point, need)))).flatMap((body) => body.entries);
  }

  /** Adds or rewrites a point. The index is written last, so a kill at any moment leaves the old point or the new. */
  async save(fields: PointFields, body: JournalBody): Promise<void> {
    await this.#migrate();
    const bodies = splitByNamespace(body, this.release.namespace);
    try {
      const point = { ...fields, parts: await this.#storeParts(fields.revision, bodies) };
      if (sameJson(point, this.points.at(-1))) return;
      await this.makingRoom(this.release.namespace, () => {
        // An undo of several deploys that was cut short is over, once a new deploy has built on the newest of them.
        const others = this.points
          .filter(({ revision }) => revision !== point.revision)
          .map(
            (other): RestorePoint =>
              isUnfinished(other)
                ? { ...other, undo: undefined, state: other.failed ? 'superseded' : 'complete' }
                : other,
          );
        return this.store.writeIndex(recent([...others, point].sort((a, b) => a.revision - b.revision)));
      });
    } catch (error) {
      this.store.abandon();
      if (!isOverSecretQuota(error)) throw error;
      throw new InvalidError(
        `the journal of release/${this.release.name} has no room: ${messageOf(error)}; raise that quota`,
      );
    }
    this.#stored.set(fields.revision, bodies);
  }

  async mark(
    revisions: readonly number[],
    change: (point: RestorePoint) => Partial<Pick<RestorePoint, 'state' | 'exposedPods' | 'serving' | 'undo'>>,
  ): Promise<void> {
    await this.store.writeIndex(
      recent(this.points.map((point) => (revisions.includes(point.revision) ? { ...point, ...change(point) } : point))),
    );
  }

  /** Ends an unfinished point without a write. The next one stores that. */
  overtake(point: RestorePoint, state: 'complete' | 'superseded'): void {
    this.overtaken = point;
    this.store.points = this.points.map((other) => (other === point ? { ...point, state } : other));
  }

  async sweep(): Promise<void> {
    await this.store.sweep();
  }

  /** Where a quota on Secrets refuses some work, frees unused chunks and then old restore points, and tries again. */
  async makingRoom<T>(namespace: string, work: () => Promise<T>): Promise<T> {
    for (let tries = 0; ; tries--) {
      try {
        return await work();
      } catch (error) {
        if (!isOverSecretQuota(error)) throw error;
        if (tries <= 0 && !(await this.#freeSecrets(namespace))) throw error;
        if (tries <= 0) tries = QUOTA_LAG.tries;
        await this.client.clock.sleep(QUOTA_LAG.pause, this.client.signal);
      }
    }
  }

  async #freeSecrets(namespace: string): Promise<boolean> {
    await this.#migrate();
    if ((await this.store.sweep()) > 0) return true;
    const takesRoom = (part: Part) => part.chunks > 0 && (part.namespace ?? this.release.namespace) === namespace;
    const lastFinished = this.points.findLast((point) => point.state !== 'restored' && !isUnfinished(point));
    const isSpare = (point: RestorePoint) =>
      point.state === 'restored' || point.revision < (lastFinished?.revision ?? 0);
    const oldest = this.points.find((point) => isSpare(point) && point.parts.some(takesRoom));
    if (!oldest) return false;
    // The way back to a revision leads through all later ones that stand.
    const isLost = (point: RestorePoint) =>
      point === oldest || (oldest.state !== 'restored' && point.revision < oldest.revision);
    await this.store.writeIndex(this.points.filter((point) => !isLost(point)));
    await this.store.sweep();
    return true;
  }

  async #readNamespace(point: RestorePoint, namespace: string): Promise<NamespaceBody | undefined> {
    const parts = [];
    for (const part of point.parts.filter((one) => (one.namespace ?? this.release.namespace) === namespace)) {
      const bytes = await this.store.read(part);
      if (!bytes) return undefined;
      parts.push({ part, bytes });
    }
    const local = decodeParts(parts);
    if (!local) throw damagedJournal(this.store.name, `revision ${point.revision} is not in a known form`);
    return local;
  }

  /** A namespace that was deleted has taken its Secrets along, and there is nothing of them to restore. */
  async #exists(name: string): Promise<boolean> {
    return this.client.get({ resource: KNOWN.Namespace, name }).then(
      (found) => found !== undefined && !found.metadata?.deletionTimestamp,
      (error: unknown) => hasCode(error, 403) || Promise.reject(error),
    );
  }

  /** In the release's namespace only what has changed is written. Elsewhere each part costs a Secret, so there is one. */
  async #storeParts(revision: number, bodies: ReadonlyMap<string, NamespaceBody>): Promise<Part[]> {
    const home = this.release.namespace;
    const stored = this.points.find((point) => point.revision === revision)?.parts ?? [];
    const known = this.#stored.get(revision);
    const parts = stored.filter(({ namespace }) => namespace && !bodies.has(namespace) && !known?.has(namespace));
    for (const [namespace, local] of bodies) {
      const earlier = stored.filter((part) => (part.namespace ?? home) === namespace);
      const last = earlier.some(({ format }) => format) ? undefined : known?.get(namespace);
      const delta = deltaOf(last ?? {}, local);
      if (last && Object.keys(delta).length === 0) {
        parts.push(...earlier);
        continue;
      }
      const isAdded = last && namespace === home && earlier.length < MOST_PARTS;
      const bytes = encodePart(isAdded || !last ? delta : deltaOf({}, local));
      const part = await this.makingRoom(namespace, () => this.store.add(bytes, namespace, last ? 'later' : 'first'));
      parts.push(...(isAdded ? earlier : []), part);
    }
    return parts;
  }

  /** Format 1 kept every namespace's Secrets in the release's. A point that cannot be stored anew stays as it is. */
  async #migrate(): Promise<void> {
    if (this.#isMigrated) return;
    this.#isMigrated = true;
    const old = this.points.filter(({ parts }) => parts.some(({ format }) => format === 1));
    for (const point of old.toReversed()) {
      if (!this.points.includes(point)) continue;
      try {
        const bodies = splitByNamespace(await this.read(point), this.release.namespace);
        const parts = await this.#storeParts(point.revision, bodies);
        await this.store.writeIndex(this.points.map((other) => (other === point ? { ...point, parts } : other)));
        this.#stored.set(point.revision, bodies);
      } catch (error) {
        this.store.abandon();
        if (!(error instanceof InvalidError) && !hasCode(error, 403, 404)) throw error;
      }
    }
  }
}
