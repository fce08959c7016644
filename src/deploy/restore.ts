import { allDone } from '../kube/all-done.js';
import type { JsonPatch } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { isRejection } from '../rollout/edit.js';
import { OWN_MANAGER, storable } from '../rollout/field-sets.js';
import { rewrite } from '../rollout/rewrite.js';
import type { Run } from '../rollout/run.js';
import { sameJson } from '../verdict/equality.js';
import type { Verdict } from '../verdict/types.js';
import { type Chain, chainsOf } from './chains.js';
import { resumeShedding, shedsClaims, withoutShedding } from './claims.js';
import { changesTemplate, replacement, sameContent, substanceOf, withContent } from './content.js';
import { Departures } from './departures.js';
import { asWorkload, changeEvent, isWorkloadType, nameOf, sameAddress } from './identity.js';
import { lastingEffectOf } from './jobs.js';
import type { Entry } from './journal-format.js';
import { byRank, RANK, rankOf } from './order.js';
import { awaitRemoval, reasonToKeep, remove, stillThere } from './removal.js';
import { judgeRestored } from './restored.js';
import { planReversal, type Reversal } from './revert.js';
import { rolledAgain } from './roll-token.js';
import { type Intended, needsNewPods, type Rewrite, readsAny, StalePods } from './stale-pods.js';
import { handBack, withIdleClaim } from './takeover.js';

export interface Restoration {
  /** What is not back, each with the reason. */
  remains: string[];
  /** The verdicts on the workloads that were restored. */
  verdicts: Verdict[];
  /** Whether running it again could bring more back. Another's change stays for good. */
  isPending: boolean;
}

export interface RestoreOptions {
  /** The deploy failed, so the revisions that it made count as failed whatever their pods show. */
  failed: boolean;
  how: 'wait' | 'accept' | 'dry-run';
  intended: Intended | undefined;
}

const WRITER = { fieldManager: OWN_MANAGER };

/** Takes back the writes in some journal entries. Every step is safe to repeat, so a restore that was killed can be run again. */
class Restore {
  readonly remains: string[] = [];
  readonly conflicts: string[] = [];
  readonly #chains: Chain[];
  readonly #plans = new Map<Chain, { live: Unstructured | undefined; reversal: Reversal }>();
  readonly #restored = new Map<Chain, Unstructured>();
  /** Those whose pod template this restore has changed. */
  readonly #rolled = new Set<Chain>();
  readonly #refused: Chain[] = [];
  readonly #deleted: Address[] = [];
  /** ConfigMaps and Secrets that the deploy created, that an old template reads, and that are gone or to go. */
  #intruders: Chain[] = [];

  constructor(
    private readonly run: Run,
    private readonly entries: readonly Entry[],
    private readonly options: RestoreOptions,
  ) {
    this.#chains = chainsOf(entries);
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
    const stale = this.options.intended && new StalePods(this.run, this.options.intended, this.#isDryRun);
    this.#intruders = await this.#findIntruders(planned('delete', 'nothing'));
    await stale?.foresee(this.#rewrites);
    const intruders = this.#intruders.filter((chain) => this.#plans.get(chain)?.live);
    await this.#deleteAll(intruders);
    if (intruders.length > 0) await this.#awaitDeleted();
    const countFrom = client.now();
    for (const wave of byRank(planned('rewrite', 'create')))
      await allDone(wave.map((chain) => this.#attempt(chain, () => this.#putBack(chain, departures, stale))));
    if (stale) await this.#rollStale(stale);
    await this.#deleteAll(second);
    const verdicts = await this.#judge(countFrom);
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
  async #read({ address, entries }: Chain): Promise<Unstructured | undefined> {
    const live = await this.run.client.get<Unstructured>(address);
    if (!live?.metadata.deletionTimestamp || entries.at(-1)?.after !== null) return live;
    if (this.#isDryRun) return undefined;
    this.remains.push(...(await awaitRemoval(this.run, [address])).map(stillThere));
    return this.run.client.get<Unstructured>(address);
  }

  #plan(chain: Chain, live: Unstructured | undefined): Reversal {
    const reversal = planReversal(chain.entries, live);
    this.#plans.set(chain, { live, reversal });
    if (reversal.type === 'conflict') this.conflicts.push(`${nameOf(chain.address)} is left as it is: ${reversal.why}`);
    if (reversal.type === 'nothing' && live) this.#deleted.push(chain.address);
    return reversal;
  }

  async #findIntruders(chains: readonly Chain[]): Promise<Chain[]> {
    const workloads = chainsOf(this.options.intended?.entries ?? this.entries).filter(({ address }) =>
      isWorkloadType(address.resource),
    );
    const read = chains.filter((chain) => !chain.entries[0]?.before && workloads.some((one) => readsAny(one, [chain])));
    const kept = await allDone(read.map((chain) => this.#reasonToKeep(chain, this.#plans.get(chain)?.live)));
    return read.filter((_, i) => !kept[i]);
  }

  async #attempt(chain: Chain, work: () => Promise<void>): Promise<void> {
    await work().catch((error: unknown) => {
      if (!isRejection(error) && !hasCode(error, 403)) throw error;
      this.#refused.push(chain);
      this.remains.push(`${nameOf(chain.address)} could not be restored: ${error.message}`);
    });
  }

  async #putBack(chain: Chain, departures: Departures, stale: StalePods | undefined): Promise<void> {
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
    const needsRoll = await stale?.outlive(address, this.#rewrites, this.#refused);
    let isBack = true;
    const edit = (live: Unstructured): JsonPatch | undefined => {
      const plan = reversal?.type === 'create' ? undefined : live === known ? reversal : this.#plan(chain, live);
      isBack = plan === undefined || plan.type === 'rewrite';
      if (plan?.type !== 'rewrite') return undefined;
      if (sameContent(live, plan.content))
        return needsFence ? [{ op: 'add', path: '/metadata/managedFields', value: withIdleClaim(live) }] : undefined;
      if (changesTemplate(live, plan.content)) this.#rolled.add(chain);
      differs ||= !sameJson(substanceOf(live), substanceOf(plan.content));
      const target = needsRoll && changesTemplate(live, plan.content) ? rolledAgain(plan.content) : plan.content;
      const content = shedsClaims(entries) ? withoutShedding(target) : target;
      return replacement(live, withContent(live, content, departures.marksFor(live, content)));
    };
    const result = await rewrite(client, address, known, edit, options);
    if (isBack && differs) this.run.emit(changeEvent('restored', address));
    if (isBack && needsRoll) this.run.emit({ type: 'note', message: needsNewPods(address) });
    const before = entries[0]?.before;
    if (!result || !isBack || !before || this.#isDryRun || entries.some(({ replaced }) => replaced)) return;

    this.#restored.set(chain, result);
    const managers = entries.map(({ fieldManager }) => fieldManager);
    const returnFields = (live: Unstructured): JsonPatch => [
      { op: 'add', path: '/metadata/managedFields', value: storable(handBack(live, before, managers)) },
    ];
    await rewrite(client, address, result, returnFields, WRITER);
  }

  get #rewrites(): Rewrite[] {
    return [...this.#plans].flatMap(([chain, { live, reversal }]): Rewrite[] => {
      if ('content' in reversal) return [{ ...chain, live, content: reversal.content }];
      return this.#intruders.includes(chain) && reversal.type !== 'conflict'
        ? [{ ...chain, live, content: undefined }]
        : [];
    });
  }

  async #rollStale(stale: StalePods): Promise<void> {
    const roll = async (intended: Chain) => {
      const written = this.#chains.find(({ address }) => sameAddress(address, intended.address));
      if (written && (this.#plans.get(written)?.reversal.type !== 'rewrite' || this.#rolled.has(written))) return;
      const result = await stale.roll(intended, this.#rewrites, this.#refused);
      if (result && !this.#isDryRun) this.#restored.set(written ?? { ...intended, entries: [] }, result);
    };
    await allDone(stale.workloads.map((chain) => this.#attempt(chain, () => roll(chain))));
  }

  async #judge(countFrom: number): Promise<Verdict[]> {
    const restored = [...this.#restored].map(([{ entries }, object]) => ({ entries, object }));
    const { verdicts, stranded } = await judgeRestored(this.run, restored, countFrom, this.options.how === 'wait');
    this.conflicts.push(...stranded);
    await this.#resumeShedding();
    return verdicts;
  }

  async #resumeShedding(): Promise<void> {
    for (const [chain, restored] of this.#restored) {
      if (!shedsClaims(chain.entries)) continue;
      const resumed = this.options.how === 'wait' && (await resumeShedding(this.run, chain.address, restored));
      if (!resumed)
        this.remains.push(
          `${nameOf(chain.address)} has whenScaled: Retain, so that scaling down keeps its volume claims`,
        );
    }
  }

  async #deleteAll(chains: readonly Chain[]): Promise<void> {
    for (const wave of byRank(chains).toReversed()) {
      await allDone(wave.map((chain) => this.#attempt(chain, () => this.#delete(chain))));
      // A custom resource's finalizer needs its operator, which may be next.
      if (wave.some(({ address }) => rankOf(address) === RANK.others)) await this.#awaitDeleted();
    }
  }

  async #reasonToKeep({ address, entries }: Chain, live: Unstructured | undefined): Promise<string | undefined> {
    if (!live || entries[0]?.temporary) return undefined;
    const workloads = this.entries.flatMap(({ before, after }) => [before, after]).filter((object) => object !== null);
    return reasonToKeep(this.run.client, address, live, workloads);
  }

  async #delete(chain: Chain): Promise<void> {
    const { client } = this.run;
    const { address } = chain;
    const live = await client.get<Unstructured>(address);
    if (this.#plan(chain, live).type !== 'delete' || !live) return;
    const reason = await this.#reasonToKeep(chain, live);
    if (reason) return this.run.emit({ type: 'warning', message: `${nameOf(address)} is kept: ${reason}` });
    if (!this.#isDryRun && !(await remove(client, address, live))) return this.#delete(chain);
    this.#deleted.push(address);
    this.run.emit(changeEvent('deleted', address));
  }

  async #awaitDeleted(): Promise<void> {
    const lingering = this.options.how === 'wait' ? await awaitRemoval(this.run, this.#deleted.splice(0)) : [];
    this.remains.push(...lingering.map(stillThere));
  }
}

export async function restore(run: Run, entries: readonly Entry[], options: RestoreOptions): Promise<Restoration> {
  const work = new Restore(run, entries, options);
  const verdicts = await work.perform();
  // A StatefulSet that is still on its way may need a stuck pod deleted, which only a restore does.
  const isOpen = ({ outcome }: Verdict) => outcome === 'unknown' || outcome === 'progressing';
  const isPending = work.remains.length > 0 || verdicts.some(isOpen);
  return { remains: [...new Set([...work.remains, ...work.conflicts])], verdicts, isPending };
}
