import type { Pod } from 'kubernetes-types/core/v1.js';
import { allDone } from '../kube/all-done.js';
import { valueAt } from '../kube/json-path.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { isRejection } from '../rollout/edit.js';
import { OWN_MANAGER } from '../rollout/field-sets.js';
import { rewrite } from '../rollout/rewrite.js';
import type { Run } from '../rollout/run.js';
import { snapshot } from '../rollout/snapshot.js';
import { takeCensus } from '../verdict/census.js';
import { containersOf } from '../verdict/pod.js';
import { isOnRevision, revisionsOf, sameTemplate } from '../verdict/revisions.js';
import { type Chain, chainsOf } from './chains.js';
import { changesTemplate, replacement, sameData } from './content.js';
import { asWorkload, isWorkloadType, keyOf, nameOf, sameAddress, templateOf } from './identity.js';
import type { Entry } from './journal-format.js';
import { reads } from './references.js';
import { ROLL, rolledAgain } from './roll-token.js';

export interface Intended {
  /** When the oldest of the restore points was begun. */
  begun: string;
  /** With those that were never sent. */
  entries: readonly Entry[];
  /** As an earlier restore has noted them. */
  exposed: readonly Address[];
  noteExposed(workloads: Address[]): Promise<void>;
}

/** An object that a restore takes from `live` to `content`. Undefined is for one that does not exist. */
export interface Rewrite extends Chain {
  live: Unstructured | undefined;
  content: Unstructured | undefined;
}

/** A pod can tell a ConfigMap or Secret from none, if it reads it as optional. */
function differsInData(a: Unstructured | null | undefined, b: Unstructured | null | undefined): boolean {
  return a && b ? !sameData(a, b) : Boolean(a ?? b);
}

function changesData({ entries }: Chain): boolean {
  return entries.some(({ before, after }) => differsInData(before, after));
}

/** What the deploys created is often read by their own templates, so for that only the original one counts. */
export function readsAny({ entries }: Chain, configuration: readonly Chain[]): boolean {
  return configuration.some(({ address, entries: [first] }) =>
    (first?.before ? entries : entries.slice(0, 1)).some(({ before }) => before && reads(before, address)),
  );
}

/** Both times have only seconds, and a pod that the deploy before has just started must not count. */
function hasStartedAfter(pod: Pod, time: string): boolean {
  const starts = containersOf(pod)
    .flatMap(({ status: { state, lastState } }) => [state?.running, state?.terminated, lastState?.terminated])
    .map((run) => run?.startedAt);
  // The kubelet reads the configuration some time before it reports a start.
  const created = pod.spec?.nodeName && pod.metadata?.creationTimestamp;
  return [created, ...starts].some((start) => Date.parse(start ?? '') > Date.parse(time));
}

export function needsNewPods(address: Address): string {
  return `${nameOf(address)} needs new pods: one has started since the deploy began, and may hold its configuration`;
}

/**
 * Finds the pods that may have read a deploy's configuration and that its restore would not replace, as their template
 * is the old one already: the deploy never got to them, or something has taken it back before the configuration.
 */
export class StalePods {
  readonly workloads: Chain[];
  readonly #exposed: Map<string, Address>;
  #returning: Chain[] = [];

  constructor(
    private readonly run: Run,
    private readonly intended: Intended,
    private readonly isDryRun: boolean,
  ) {
    // A ReplicaSet does not replace its pods for a new template.
    this.workloads = chainsOf(intended.entries).filter(
      ({ address: { resource } }) => isWorkloadType(resource) && resource.kind !== 'ReplicaSet',
    );
    this.#exposed = new Map(intended.exposed.map((address) => [keyOf(address), address]));
  }

  /** Comes before the configuration goes back: after that, a restore that is run again could no longer tell. */
  async foresee(rewrites: readonly Rewrite[]): Promise<void> {
    this.#returning = rewrites.filter(({ live, content }) => differsInData(live, content));
    const known = this.#exposed.size;
    const isExposed = async (one: Rewrite) =>
      asWorkload(one.live) &&
      readsAny(one, this.#returning) &&
      (!changesTemplate(one.live, one.content) || this.#wouldKeepStalePods(one));
    const exposed = await allDone(rewrites.map(isExposed));
    for (const { address } of rewrites.filter((_, i) => exposed[i])) this.#exposed.set(keyOf(address), address);
    if (this.isDryRun || this.#exposed.size === known) return;
    await this.intended.noteExposed([...this.#exposed.values()]).catch((error: unknown) => {
      // A server that refuses the note must not prevent the restore.
      if (!isRejection(error)) throw error;
    });
  }

  /**
   * Whether the write that brings a workload's old template back must roll it as well. It is asked once the
   * configuration is back, so no pod can read the deploy's later, and a restore that is killed before the write asks again.
   */
  async outlive(address: Address, rewrites: readonly Rewrite[], refused: readonly Chain[]): Promise<boolean> {
    const one = rewrites.find((other) => sameAddress(other.address, address));
    if (!one || !changesTemplate(one.live, one.content) || readsAny(one, refused)) return false;
    return readsAny(one, rewrites.filter(changesData)) && this.#wouldKeepStalePods(one);
  }

  /** For a workload that the restore has not rolled. Resolves to it where it had to be rolled now. */
  async roll(chain: Chain, rewrites: readonly Rewrite[], refused: readonly Chain[]): Promise<Unstructured | undefined> {
    const { address, entries } = chain;
    const last = entries.at(-1);
    if (!last?.before || !last.after) return undefined;
    // A workload is rolled only once, so that is left to the restore that gets its configuration back.
    if (readsAny(chain, refused)) return undefined;
    const isExposed = this.#exposed.has(keyOf(address)) || readsAny(chain, this.#returning);
    const undone = rewrites.filter(changesData);
    if (!isExposed && (last.confirmed || !readsAny(chain, undone))) return undefined;
    const isUnrolled = (live: Unstructured) =>
      entries.some(({ before }) => valueAt(before, ...ROLL) === valueAt(live, ...ROLL));
    const known = await this.run.client.get<Unstructured>(address);
    if (!known || !isUnrolled(known) || !(await this.#hasStalePods(known, isExposed ? undefined : last.after)))
      return undefined;
    const edit = (live: Unstructured) => (isUnrolled(live) ? replacement(live, rolledAgain(live)) : undefined);
    const options = { fieldManager: OWN_MANAGER, dryRun: this.isDryRun };
    const result = await rewrite(this.run.client, address, known, edit, options);
    if (result) this.run.emit({ type: 'note', message: needsNewPods(address) });
    return result;
  }

  async #wouldKeepStalePods({ live, content }: Rewrite): Promise<boolean> {
    const workload = asWorkload(live);
    if (!workload || workload.kind === 'ReplicaSet') return false;
    const [observation] = await snapshot(this.run, [workload], { pods: true });
    if (!observation) return false;
    const kept = revisionsOf(observation).filter(({ template }) => sameTemplate(template, templateOf(content)));
    return takeCensus(observation).active.some(
      (pod) => kept.some((revision) => isOnRevision(pod, revision)) && hasStartedAfter(pod, this.intended.begun),
    );
  }

  async #hasStalePods(live: Unstructured, unconfirmed: Unstructured | undefined): Promise<boolean> {
    const workload = asWorkload(live);
    const [observation] = workload ? await snapshot(this.run, [workload], { pods: true }) : [];
    if (!observation) return false;
    // The write did land, and a restore that was cut short has taken it back, which started pods of its own.
    const planned = templateOf(unconfirmed);
    if (planned && revisionsOf(observation).some(({ template }) => sameTemplate(template, planned))) return false;
    return takeCensus(observation).active.some((pod) => hasStartedAfter(pod, this.intended.begun));
  }
}
