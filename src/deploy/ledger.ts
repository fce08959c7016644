import pLimit from 'p-limit';
import { sameJson } from '../base/equality.js';
import type { Client } from '../kube/client.js';
import { keyOf, sameAddress } from '../kube/identity.js';
import type { Unstructured } from '../kube/objects.js';
import { snapshotOf } from '../release/content.js';
import type { InventoryItem, JournalEntry, RestorePoint } from '../release/journal/format.js';
import { isUnfinished, type Journal, type PointFields } from '../release/journal/journal.js';
import { imagesOf } from '../rollout/history.js';
import { formatTimestamp } from '../verdict/time.js';
import { type Plan, type Situation, workloadsOf } from './plan/plan.js';
import type { Intended } from './restore/stale-pods.js';

/** The restore point of the deploy under way. It is begun at the first change, so a deploy without any keeps the last. */
export class Ledger {
  #point: PointFields | undefined;
  #entries: JournalEntry[] = [];
  /** Written down, and certain not to have been sent. */
  readonly #unsent = new Set<JournalEntry>();
  readonly #inTurn = pLimit(1);
  #isSaved = true;
  #members: InventoryItem[];

  constructor(
    private readonly client: Client,
    private readonly journal: Journal,
    private readonly holder: string,
    private readonly plan: Plan,
    private readonly past: Situation['past'],
  ) {
    this.#members = plan.members;
    if (!past || !isUnfinished(past.point)) return;
    this.#entries = [...past.body.entries];
    this.#begin(past.point);
  }

  get revision(): number | null {
    return (this.#point ?? this.past?.point)?.revision ?? null;
  }

  /** The writes that may have happened since the restore point. */
  get written(): JournalEntry[] {
    return this.#entries.filter((entry) => !this.#unsent.has(entry));
  }

  /** When the restore point was begun, and all its writes, sent or not. */
  get intended(): Intended | undefined {
    if (!this.#point) return undefined;
    const { created: begun, exposedPods } = this.#point;
    const noteExposed = (uids: string[]) => {
      this.#point &&= { ...this.#point, exposedPods: uids };
      this.#isSaved = false;
      return this.save();
    };
    return { begun, entries: this.#entries, exposedPods, noteExposed };
  }

  /** Notes a write that is to come, in place of one to the same object that never went out. `save` stores it. */
  note(entry: JournalEntry): JournalEntry {
    if (!this.#point) this.#begin();
    const overtaken = new Set([...this.#unsent].filter(({ address }) => sameAddress(address, entry.address)));
    if (overtaken.size > 0) this.#entries = this.#entries.filter((other) => !overtaken.has(other));
    this.#entries.push(entry);
    this.#unsent.add(entry);
    this.#isSaved = false;
    return entry;
  }

  willSend(entry: JournalEntry): void {
    this.#unsent.delete(entry);
  }

  confirm(entry: JournalEntry, result: Unstructured | null): void {
    Object.assign(entry, { after: result && snapshotOf(result), confirmed: true });
    this.#isSaved = false;
  }

  forget(keys: ReadonlySet<string>): void {
    this.#members = this.#members.filter(({ address }) => !keys.has(keyOf(address)));
  }

  /** Resolves once all that has been noted is in the journal. */
  save(): Promise<void> {
    return this.#inTurn(async () => {
      if (this.#isSaved || !this.#point) return;
      this.#isSaved = true;
      await this.journal
        .save(this.#point, { entries: this.#entries, members: this.#members })
        .catch((error: unknown) => {
          this.#isSaved = false;
          throw error;
        });
    });
  }

  async setState(state: RestorePoint['state']): Promise<void> {
    if (!this.#point && this.past) return state === 'restored' ? undefined : this.#keepPast(this.past);
    const point = this.#point ?? this.#begin();
    this.#point = { ...point, state, failed: ['failed', 'restoring', 'restored'].includes(state) };
    if (state === 'restored') this.#point.exposedPods = undefined;
    if (state === 'complete') this.#entries = this.written.filter(({ temporary }) => !temporary);
    this.#isSaved = false;
    await this.save();
  }

  async #keepPast({ point, body }: NonNullable<Situation['past']>): Promise<void> {
    if (sameJson(body.members, this.#members) && point.filesDigest === this.plan.filesDigest) return;
    await this.journal.save({ ...point, filesDigest: this.plan.filesDigest }, { ...body, members: this.#members });
  }

  #begin(unfinished?: RestorePoint): PointFields {
    const { occasion, filesDigest } = this.plan;
    this.#isSaved = false;
    this.#point = {
      revision: unfinished?.revision ?? this.journal.nextRevision,
      base: unfinished ? unfinished.base : this.past?.point.revision,
      holder: this.holder,
      state: 'open',
      failed: false,
      created: unfinished?.created ?? formatTimestamp(this.client.now()),
      occasion,
      images: [...new Set(workloadsOf(this.plan).flatMap(({ spec }) => imagesOf(spec?.template)))],
      filesDigest,
    };
    return this.#point;
  }
}
