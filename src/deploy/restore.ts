import { allDone } from '../base/all-done.js';
import { sameJson } from '../base/equality.js';
import { valueAt } from '../base/json.js';
import type { JsonPatch } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { asWorkload, changeEvent, isWorkloadType, nameOf, sameAddress, templateOf } from '../kube/identity.js';
import { storable, UPDATE_MANAGER } from '../kube/managed-fields.js';
import type { Unstructured } from '../kube/objects.js';
import { patchWithRetry } from '../kube/patch-with-retry.js';
import type { Address } from '../kube/resources.js';
import {
  changesTemplate,
  patchBetween,
  readBackProblem,
  sameContent,
  userContentOf,
  withContent,
} from '../release/content.js';
import type { JournalEntry } from '../release/journal/format.js';
import { historiesOf, type ObjectHistory } from '../release/journal/object-history.js';
import type { Release } from '../release/release.js';
import { isRejection } from '../rollout/edit.js';
import { addressOf } from '../rollout/follow/observer.js';
import { reads } from '../rollout/pod-spec.js';
import type { Run } from '../rollout/run.js';
import type { Verdict } from '../verdict/types.js';
import { ownersAfterRestore, withFencingEntry } from './apply/takeover.js';
import { Departures } from './departures.js';
import { restoreDeletesClaims, resumeShedding, retainingClaims } from './plan/claims.js';
import { lastingEffectOf } from './plan/jobs.js';
import { byRank, RANK, rankOf } from './plan/order.js';
import { rolledAgain } from './plan/roll.js';
import { awaitRemoval, remove, stillThere } from './removal.js';
import { Retention } from './restore/retention.js';
import { planReversal, type Reversal } from './restore/reversal.js';
import { type Intended, needsNewPods, StalePods } from './restore/stale-pods.js';
import { judgeRestored } from './restored.js';

export interface Restoration {
  /** What is not back, each with the reason. */
  remains: string[];
  /** The verdicts on the workloads that were restored. */
  verdicts: Verdict[];
  /** Whether running it again could bring more back. Another's change stays for good. */
  isPending: boolean;
}

export interface RestoreOptions {
  release: Release;
  /** The deploy failed, so the revisions that it made count as failed whatever their pods show. */
  failed: boolean;
  how: 'wait' | 'accept' | 'dry-run';
  intended: Intended | undefined;
}

const WRITER = { fieldManager: UPDATE_MANAGER };

/** Takes back the writes in some journal entries. Every step is safe to repeat, so a restore that was killed can be run again. */
class Restore {
  readonly remains: string[] = [];
  readonly conflicts: string[] = [];
  readonly #chains: ObjectHistory[];
  readonly #plans = new Map<ObjectHistory, { live: Unstructured | undefined; reversal: Reversal }>();
  readonly #restored = new Map<ObjectHistory, Unstructured>();
  readonly #refused: ObjectHistory[] = [];
  readonly #handled = new Set<ObjectHistory>();
  readonly #deleted: Address[] = [];
  readonly #retention: Retention;
  /** The CustomResourceDefinitions that go back, as they will be, by name. */
  readonly #definitions = new Map<string, Unstructured>();

  constructor(
    private readonly run: Run,
    entries: readonly JournalEntry[],
    private readonly options: RestoreOptions,
  ) {
    this.#chains = historiesOf(entries);
    const objects = (options.intended?.entries ?? entries).flatMap(({ before, after }) => [before, after]);
    this.#retention = new Retention(
      run.client,
      options.release,
      objects.filter((object) => object !== null),
    );
  }

  async perform(): Promise<Verdict[]> {
    const { client } = this.run;
    await allDone(this.#chains.map(async (chain) => this.#plan(chain, await this.#read(chain))));
    const planned = (...types: Reversal['type'][]) =>
      this.#chains.filter((chain) => types.includes(this.#plans.get(chain)?.reversal.type ?? 'nothing'));
    const doomed = planned('delete');
    // A webhook whose server is going away would refuse the writes that follow.
    const first = doomed.filter(({ address, entries }) => rankOf(address) === RANK.webhooks || entries[0]?.temporary);
    // Where a pruned workload comes back, its successor serves until it has.
    const revives = planned('create').some(({ address }) => rankOf(address) === RANK.workloads);
    const second = doomed.filter(
      (chain) => !first.includes(chain) && !revives && rankOf(chain.address) >= RANK.workloads,
    );
    await this.#deleteAll(first);

    const leaving = planned('rewrite').flatMap((chain) => asWorkload(this.#plans.get(chain)?.live) ?? []);
    const departures = await Departures.of(this.run, leaving, this.options.failed ? 'failed' : 'back');
    const { intended, release } = this.options;
    const stale = intended && new StalePods(this.run, release, intended, this.#isDryRun);
    const intruders = await this.#findIntruders(planned('delete', 'nothing'));
    await this.#deleteAll(intruders.filter((chain) => this.#plans.get(chain)?.live));
    if (intruders.length > 0) await this.#awaitDeleted();
    const countFrom = client.now();
    const putBack = async (chains: readonly ObjectHistory[]) => {
      for (const wave of byRank(chains))
        await allDone(wave.map((chain) => this.#attempt(chain, () => this.#putBack(chain, departures, stale))));
    };
    const returning = planned('rewrite', 'create');
    const unserved = returning.filter((chain) => this.#losesItsVersion(chain));
    const isBasic = ({ address }: ObjectHistory) => rankOf(address) <= RANK.configuration;
    await putBack(unserved);
    await putBack(returning.filter(isBasic));
    const isBack = (chain: ObjectHistory) =>
      !this.#refused.includes(chain) && this.#plans.get(chain)?.reversal.type !== 'conflict';
    await stale?.expose([...returning.filter(isBasic), ...intruders].filter(isBack), this.#refused.length === 0);
    await putBack(returning.filter((chain) => !isBasic(chain) && !unserved.includes(chain)));
    await this.#deleteAll(second);
    await this.#replaceStale(stale, false);
    let verdicts = await this.#judge(countFrom);
    if (this.options.how === 'wait' && stale) {
      if (await this.#replaceStale(stale, true)) verdicts = await this.#judge(countFrom);
      await this.#deleteAll(doomed.filter((chain) => rankOf(chain.address) >= RANK.workloads && revives));
      this.conflicts.push(...(await stale.remaining()));
    }
    await this.#resumeShedding();
    await this.#deleteAll(doomed.filter((chain) => ![first, intruders, second].flat().includes(chain)));
    await this.#awaitDeleted();
    for (const chain of this.#chains) {
      const message = lastingEffectOf(chain, this.#plans.get(chain)?.live);
      if (message) this.run.emit({ type: 'warning', message });
    }
    return verdicts;
  }

  get #isDryRun(): boolean {
    return this.options.how === 'dry-run';
  }

  /** What a killed deploy was still pruning can be made again only once it is gone. */
  async #read({ address, entries }: ObjectHistory): Promise<Unstructured | undefined> {
    const live = await this.run.client.get<Unstructured>(address);
    if (!live?.metadata.deletionTimestamp || entries.at(-1)?.after !== null) return live;
    if (this.#isDryRun) return undefined;
    this.remains.push(...(await awaitRemoval(this.run, [address])).map(stillThere));
    return this.run.client.get<Unstructured>(address);
  }

  #plan(chain: ObjectHistory, live: Unstructured | undefined): Reversal {
    const reversal = planReversal(chain.entries, live);
    this.#plans.set(chain, { live, reversal });
    if (reversal.type === 'rewrite' && live?.kind === 'CustomResourceDefinition')
      this.#definitions.set(live.metadata.name, reversal.content);
    if (reversal.type === 'conflict') this.conflicts.push(`${nameOf(chain.address)} is left as it is: ${reversal.why}`);
    if (reversal.type === 'nothing' && live) this.#deleted.push(chain.address);
    return reversal;
  }

  /** The ConfigMaps and Secrets that the deploy created, that an old template reads, and that are gone or to go. */
  async #findIntruders(chains: readonly ObjectHistory[]): Promise<ObjectHistory[]> {
    const workloads = historiesOf(this.options.intended?.entries ?? []).filter(({ address }) =>
      isWorkloadType(address.resource),
    );
    const isRead = ({ address }: ObjectHistory) =>
      workloads.some(({ entries: [first] }) => first?.before && reads(first.before, address));
    const read = chains.filter((chain) => !chain.entries[0]?.before && isRead(chain));
    const kept = await allDone(read.map((chain) => this.#reasonToKeep(chain, this.#plans.get(chain)?.live)));
    return read.filter((_, i) => !kept[i]);
  }

  async #attempt(chain: ObjectHistory, work: () => Promise<void>): Promise<void> {
    await work().catch((error: unknown) => {
      if (!isRejection(error) && !hasCode(error, 403)) throw error;
      this.#refused.push(chain);
      this.remains.push(`${nameOf(chain.address)} could not be restored: ${error.message}`);
    });
  }

  async #putBack(chain: ObjectHistory, departures: Departures, stale: StalePods | undefined): Promise<void> {
    const { client } = this.run;
    const { address, entries } = chain;
    const { live: known, reversal } = this.#plans.get(chain) ?? {};
    const options = { ...WRITER, dryRun: this.#isDryRun };
    let differs = reversal?.type === 'create';
    if (reversal?.type === 'create') {
      await client
        .create({ resource: address.resource, namespace: address.namespace }, reversal.content, options)
        .catch((error: unknown) => {
          if (!hasCode(error, 409)) throw error;
        });
    }
    // The write of a former holder of the Lease may still be on its way, and holds for as long as the version does.
    const needsFence = !this.#isDryRun && entries.some(({ confirmed }) => !confirmed);
    const [workload, wanted] = [asWorkload(known), reversal?.type === 'rewrite' ? reversal.content : undefined];
    const needsRoll =
      workload && changesTemplate(known, wanted) && (await stale?.wouldKeep(workload, templateOf(wanted)));
    let sent: { live: Unstructured; content: Unstructured } | undefined;
    let isBack = true;
    const edit = (live: Unstructured): JsonPatch | undefined => {
      const plan = reversal?.type === 'create' ? undefined : live === known ? reversal : this.#plan(chain, live);
      isBack = plan === undefined || plan.type === 'rewrite';
      sent = undefined;
      if (plan?.type !== 'rewrite') return undefined;
      if (sameContent(live, plan.content))
        return needsFence ? [{ op: 'add', path: '/metadata/managedFields', value: withFencingEntry(live) }] : undefined;
      differs ||= !sameJson(userContentOf(live), userContentOf(plan.content));
      const target = needsRoll && changesTemplate(live, plan.content) ? rolledAgain(plan.content) : plan.content;
      const content = restoreDeletesClaims(entries) ? retainingClaims(target) : target;
      sent = { live, content };
      return patchBetween(live, withContent(live, content, departures.marksFor(live, content)));
    };
    const result = await patchWithRetry(client, address, known, edit, options);
    // A dry run has created nothing, and has not put back the definition that the object needs.
    const problem = this.#isDryRun ? undefined : readBackProblem(result, sent);
    if (problem) {
      this.#refused.push(chain);
      this.conflicts.push(`${nameOf(address)} could not be restored: ${problem}`);
      return;
    }
    if (isBack && differs) this.run.emit(changeEvent('restored', address));
    if (isBack && needsRoll) this.run.emit({ type: 'note', message: needsNewPods(workload) });
    const before = entries[0]?.before;
    if (!result || !isBack || !before || this.#isDryRun || entries.some(({ replaced }) => replaced)) return;

    this.#restored.set(chain, result);
    const managers = entries.map(({ fieldManager }) => fieldManager);
    const returnFields = (live: Unstructured): JsonPatch => [
      { op: 'add', path: '/metadata/managedFields', value: storable(ownersAfterRestore(live, before, managers)) },
    ];
    await patchWithRetry(client, address, result, returnFields, WRITER);
  }

  /** Such an object can be reached only until its definition has gone back. */
  #losesItsVersion({ address: { resource } }: ObjectHistory): boolean {
    if (!resource.apiVersion.includes('.')) return false;
    const [group, version] = resource.apiVersion.split('/');
    const name = `${resource.plural}.${group}`;
    const definition = this.#definitions.get(name);
    const versions = valueAt(definition, 'spec', 'versions');
    return (
      Array.isArray(versions) && !versions.some((one) => valueAt(one, 'name') === version && valueAt(one, 'served'))
    );
  }

  /** Whether there were any to replace. */
  async #replaceStale(stale: StalePods | undefined, isSettled: boolean): Promise<boolean> {
    const replaced = await stale?.replace(isSettled).catch((error: unknown) => {
      if (!isRejection(error) && !hasCode(error, 403)) throw error;
      this.remains.push(`pods with the configuration that was undone could not be replaced: ${error.message}`);
    });
    for (const workload of this.#isDryRun ? [] : (replaced ?? [])) {
      const address = addressOf(workload);
      const known = [...this.#restored.keys()].find((chain) => sameAddress(chain.address, address));
      this.#restored.set(known ?? { address, entries: [] }, workload as Unstructured);
    }
    return Boolean(replaced?.length);
  }

  async #judge(countFrom: number): Promise<Verdict[]> {
    const restored = [...this.#restored].map(([{ entries }, object]) => ({ entries, object }));
    const { verdicts, stranded } = await judgeRestored(this.run, restored, countFrom, this.options.how === 'wait');
    this.conflicts.push(...stranded);
    return verdicts;
  }

  async #resumeShedding(): Promise<void> {
    for (const [chain, restored] of this.#restored) {
      if (!restoreDeletesClaims(chain.entries)) continue;
      const resumed = this.options.how === 'wait' && (await resumeShedding(this.run, chain.address, restored));
      if (!resumed)
        this.remains.push(
          `${nameOf(chain.address)} has whenScaled: Retain, so that scaling down keeps its volume claims`,
        );
    }
  }

  async #deleteAll(chains: readonly ObjectHistory[]): Promise<void> {
    for (const wave of byRank(chains).toReversed()) {
      await allDone(wave.map((chain) => this.#attempt(chain, () => this.#delete(chain))));
      // A custom resource's finalizer needs its operator, which may be next.
      if (wave.some(({ address }) => rankOf(address) === RANK.others)) await this.#awaitDeleted();
    }
  }

  async #reasonToKeep(
    { address, entries }: ObjectHistory,
    live: Unstructured | undefined,
  ): Promise<string | undefined> {
    if (!live || entries[0]?.temporary) return undefined;
    return this.#retention.reasonToKeep(address, live);
  }

  async #delete(chain: ObjectHistory): Promise<void> {
    const { client } = this.run;
    const { address } = chain;
    if (this.#handled.has(chain)) return;
    const live = await client.get<Unstructured>(address);
    if (this.#plan(chain, live).type !== 'delete' || !live) return;
    const reason = await this.#reasonToKeep(chain, live);
    if (reason) return this.run.emit({ type: 'warning', message: `${nameOf(address)} is kept: ${reason}` });
    if (!this.#isDryRun && !(await remove(client, address, live))) return this.#delete(chain);
    this.#handled.add(chain);
    this.#deleted.push(address);
    this.run.emit(changeEvent('deleted', address));
  }

  async #awaitDeleted(): Promise<void> {
    const lingering = this.options.how === 'wait' ? await awaitRemoval(this.run, this.#deleted.splice(0)) : [];
    this.remains.push(...lingering.map(stillThere));
  }
}

export async function restore(
  run: Run,
  entries: readonly JournalEntry[],
  options: RestoreOptions,
): Promise<Restoration> {
  const work = new Restore(run, entries, options);
  const verdicts = await work.perform();
  // A StatefulSet that is still on its way may need a stuck pod deleted, which only a restore does.
  const isOpen = ({ outcome }: Verdict) => outcome === 'unknown' || outcome === 'progressing';
  const isPending = work.remains.length > 0 || verdicts.some(isOpen);
  return { remains: [...new Set([...work.remains, ...work.conflicts])], verdicts, isPending };
}
