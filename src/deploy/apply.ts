import { allDone } from '../kube/all-done.js';
import type { JsonPatch } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { backoff, pause } from '../kube/retry.js';
import { lockingUpgradeOf, refuseIfUpgrading } from '../locks/upgrade-lock.js';
import { isRejection } from '../rollout/edit.js';
import { OWN_MANAGER, storable } from '../rollout/field-sets.js';
import { MARKS_ANNOTATION } from '../rollout/marks.js';
import { MOST_CONFLICTS, onlyAt } from '../rollout/rewrite.js';
import type { Run } from '../rollout/run.js';
import { changesTemplate, sameContent, snapshotOf } from './content.js';
import { Departures } from './departures.js';
import { asWorkload, changeEvent, keyOf, nameOf } from './identity.js';
import type { Entry } from './journal-format.js';
import type { Ledger } from './ledger.js';
import { byRank } from './order.js';
import { type Intent, type Preview, pinned, preview } from './preview.js';
import { Refusal, refusalOf } from './refusal.js';
import { releasesOf } from './release.js';
import { awaitRemoval, remove } from './removal.js';
import { takeOver } from './takeover.js';

/** Someone else changed a workload's template between our reading it and our write. */
export class Overtaken extends Error {
  constructor(readonly address: Address) {
    super('someone else changed the pod template');
  }
}

/** How long the API server may take to serve a kind, or its new schema, once its definition is stored. */
const DEFINITION_LAG = 5000;

/**
 * Applies intents. Each write is in the journal before it is sent, and holds only for the version of the object that
 * the journal has, so a restore never goes back to something stale.
 */
export class Applier {
  /** Each object as we last read or wrote it. */
  readonly #latest = new Map<string, Unstructured | undefined>();
  readonly #prepared = new Map<Intent, { preview: Preview; entry: Entry | undefined }>();

  /** The run's signal must not be one that an interrupt aborts: a write that is cut off may still land after the restore. */
  constructor(
    private readonly run: Run,
    private readonly ledger: Ledger,
    private readonly fieldManager: string,
  ) {}

  latest(address: Address): Unstructured | undefined {
    return this.#latest.get(keyOf(address));
  }

  prepare(preview: Preview): void {
    const { intent, live, after, action } = preview;
    const needsEntry = action === 'replaced' || (intent.temporary ? !live : !sameContent(live, after));
    const entry = needsEntry
      ? this.ledger.note({
          address: intent.address,
          before: live ? snapshotOf(live) : null,
          after: snapshotOf(after),
          fieldManager: this.fieldManager,
          confirmed: false,
          replaced: action === 'replaced' || undefined,
          temporary: intent.temporary,
          readers: intent.readers,
        })
      : undefined;
    this.#latest.set(keyOf(intent.address), live);
    this.#prepared.set(intent, { preview, entry });
  }

  /** In dependency order. An interrupt takes effect between one kind of object and the next. */
  async apply(intents: readonly Intent[], interrupt: AbortSignal): Promise<void> {
    for (const wave of byRank(intents)) {
      interrupt.throwIfAborted();
      const previews = await allDone(wave.map((intent) => this.#currentPreview(intent)));
      await this.ledger.save();
      const leaving = previews.flatMap(({ live, after }) => (changesTemplate(live, after) && asWorkload(live)) || []);
      const departures = await Departures.of(this.run, leaving, 'forward');
      interrupt.throwIfAborted();
      await allDone(previews.map((one) => this.#write(one, departures)));
    }
    await this.ledger.save();
  }

  async #currentPreview(intent: Intent): Promise<Preview> {
    const known = this.#prepared.get(intent)?.preview;
    if (known && known.live === this.latest(intent.address)) {
      // A creation has no version to hold it to, and a restore would delete what someone else has made since the plan.
      const arrived = known.live ? undefined : await this.run.client.get<Unstructured>(intent.address);
      return arrived ? this.#previewAgain(intent, arrived) : known;
    }
    for (const began = performance.now(); ; await pause(backoff(2), this.run.client.signal)) {
      try {
        return await this.#previewAgain(intent, await this.run.client.get<Unstructured>(intent.address));
      } catch (error) {
        const mayBeEarly = error instanceof Refusal && !this.#latest.has(keyOf(intent.address)) && !intent.temporary;
        if (!mayBeEarly || performance.now() - began > DEFINITION_LAG) throw error;
      }
    }
  }

  async #previewAgain(intent: Intent, live: Unstructured | undefined): Promise<Preview> {
    if (intent.temporary && live && releasesOf(live).length === 0) {
      throw new Refusal(
        `${nameOf(intent.address)} is needed for the steps, but exists already; remove or rename it`,
        intent.address,
      );
    }
    if (lockingUpgradeOf(live)) await refuseIfUpgrading(this.run.client, [intent.address]);
    const next = await preview(this.run.client, intent, live, this.fieldManager);
    if (changesTemplate(this.latest(intent.address), next.live) && changesTemplate(next.live, next.after))
      throw new Overtaken(intent.address);
    this.prepare(next);
    return next;
  }

  async #write(first: Preview, departures: Departures): Promise<void> {
    const { intent } = first;
    const { client } = this.run;
    let current = first;
    for (let conflicts = 0; ; conflicts++) {
      const { entry } = this.#prepared.get(intent) ?? {};
      if (entry) this.ledger.willSend(entry);
      try {
        const result = await this.#send(current, departures);
        if (entry) this.ledger.confirm(entry, result);
        this.#latest.set(keyOf(intent.address), result);
        if (first.action !== 'unchanged') this.run.emit(changeEvent(first.action, intent.address));
        return;
      } catch (error) {
        if (!hasCode(error, 409))
          throw isRejection(error) ? refusalOf(intent, current.live, error, client.redactor) : error;
        if (conflicts >= MOST_CONFLICTS) throw error;
      }
      // Mostly the status has moved. Else our own write landed and its reply was lost, or someone else has written.
      const live = await client.get<Unstructured>(intent.address);
      const isSame = live?.metadata.uid === current.live?.metadata.uid && sameContent(live, current.live);
      current = isSame ? { ...current, live } : await this.#previewAgain(intent, live);
      await this.ledger.save();
    }
  }

  async #send({ intent, live, after, action }: Preview, departures: Departures): Promise<Unstructured> {
    const { client } = this.run;
    const { address, object } = intent;
    const apply = (onto?: Unstructured) =>
      client.patch<Unstructured>(
        address,
        { type: 'apply', body: pinned(object, onto) },
        { fieldManager: this.fieldManager },
      );
    if (!live) return apply();
    if (action === 'replaced') {
      await remove(client, address, live);
      const [lingering] = await awaitRemoval(this.run, [address]);
      if (lingering)
        throw new Refusal(`the old ${nameOf(address)} is still being deleted, so the new one cannot start`, address);
      return apply();
    }

    const ownership = takeOver(live, object, this.fieldManager, intent.spared);
    const marks = departures.marksFor(live, after);
    const { [MARKS_ANNOTATION]: oldMarks, ...annotations } = live.metadata.annotations ?? {};
    const groundwork: JsonPatch = [];
    if (ownership.isPending)
      groundwork.push({ op: 'add', path: '/metadata/managedFields', value: storable(ownership.entries) });
    if (marks !== oldMarks)
      groundwork.push({
        op: 'add',
        path: '/metadata/annotations',
        value: { ...annotations, [MARKS_ANNOTATION]: marks },
      });
    if (groundwork.length === 0) return apply(live);
    groundwork.push(onlyAt(live.metadata.resourceVersion));
    return apply(
      await client.patch<Unstructured>(address, { type: 'json', body: groundwork }, { fieldManager: OWN_MANAGER }),
    );
  }
}
