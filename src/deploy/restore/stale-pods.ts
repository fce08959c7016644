import type { Pod, PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../base/all-done.js';
import { reference } from '../../base/wording.js';
import { hasCode } from '../../kube/errors.js';
import { asWorkload, keyOf, templateOf } from '../../kube/identity.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { patchWithRetry } from '../../kube/patch-with-retry.js';
import type { Address } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { patchBetween, sameData } from '../../release/content.js';
import type { JournalEntry } from '../../release/journal/format.js';
import type { ObjectHistory } from '../../release/journal/object-history.js';
import type { Release } from '../../release/release.js';
import { belongsTo } from '../../release/release.js';
import { withinDeadline } from '../../rollout/deadline.js';
import { isRejection } from '../../rollout/edit.js';
import { addressOf, Observer } from '../../rollout/follow/observer.js';
import { snapshot } from '../../rollout/follow/snapshot.js';
import { hasVolumes } from '../../rollout/pod-spec.js';
import type { Run } from '../../rollout/run.js';
import { isWorkloadKind } from '../../rollout/targets/parse.js';
import { identify } from '../../verdict/judge.js';
import { controllerOf, labelOf } from '../../verdict/ownership.js';
import { classifyPods } from '../../verdict/pods/classify.js';
import { containersOf, isReady } from '../../verdict/pods/pod.js';
import { isOnRevision, revisionsOf, sameTemplate, TEMPLATE_HASH } from '../../verdict/revisions.js';
import type { Identified, Observation, Workload } from '../../verdict/types.js';
import { withProgressDeadline } from '../deadline.js';
import { rolledAgain } from '../plan/roll.js';
import { containerRuns, isConfiguration, listReaders } from '../readers.js';

export interface Intended {
  /** When the oldest of the restore points was begun. */
  begun: string;
  /** With those that were never sent. */
  entries: readonly JournalEntry[];
  /** As an earlier restore has noted them. */
  exposedPods: readonly string[] | undefined;
  noteExposed(uids: string[]): Promise<void>;
}

/** The kubelet looks at its containers once a second, and then has to report. */
const KUBELET_LAG = 2500;

/** A pod can tell a ConfigMap or Secret from none, if it reads it as optional. */
function changesData({ before, after }: JournalEntry): boolean {
  return before && after ? !sameData(before, after) : Boolean(before ?? after);
}

/** Without a record of how the pods stood, only times can tell, and the same second counts. */
function mayHaveRead(pod: Pod, { entries }: ObjectHistory, begun: string): boolean {
  const { readers } = entries.find(changesData) ?? {};
  if (readers) return readers[pod.metadata?.uid ?? ''] !== containerRuns(pod);
  const starts = containersOf(pod).map(({ status: { state } }) => (state?.running ?? state?.terminated)?.startedAt);
  return [pod.metadata?.creationTimestamp, ...starts].some((start) => Date.parse(start ?? '') >= Date.parse(begun));
}

export function needsNewPods(workload: Identified): string {
  return `${reference(workload)} needs new pods: one has started since the deploy began, and may hold its configuration`;
}

/** Finds and replaces the pods that may have started with configuration that a restore has taken back. */
export class StalePods {
  #configuration: ObjectHistory[] = [];
  #exposed = new Set<string | undefined>();
  #restoredAt = 0;
  #stale: Pod[] = [];
  /** Whether any pod is left that started before the configuration was back. */
  #hasWitnesses = false;

  constructor(
    private readonly run: Run,
    private readonly release: Release,
    private readonly intended: Intended,
    private readonly isDryRun: boolean,
  ) {}

  /**
   * Comes once the configuration is back, and before any workload is. Pods that come later are sound, and the journal
   * has to say so, or a restore that is run again would replace them too.
   */
  async expose(restored: readonly ObjectHistory[], isAllBack: boolean): Promise<void> {
    const { client, emit } = this.run;
    this.#configuration = restored.filter(
      ({ address, entries }) => isConfiguration(address) && entries.some(changesData),
    );
    this.#restoredAt = client.clock.monotonic();
    const readers = await this.#listReaders().catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
      emit({ type: 'warning', message: `no pod was checked for the configuration that was undone: ${error.message}` });
      this.#configuration = [];
      return new Map<string, Pod[]>();
    });
    const uids = this.intended.exposedPods ?? [
      ...new Set([...readers.values()].flat().map((pod) => pod.metadata?.uid ?? '')),
    ];
    this.#exposed = new Set(uids);
    this.#judge(readers);
    if (this.intended.exposedPods || this.isDryRun || !isAllBack || this.#configuration.length === 0) return;
    await this.intended.noteExposed([...uids]).catch((error: unknown) => {
      // A server that refuses the note must not prevent the restore.
      if (!isRejection(error)) throw error;
    });
  }

  /** Whether a Deployment would keep a stale pod if it had this template. */
  async wouldKeep(workload: Workload, template: PodTemplateSpec | undefined): Promise<boolean> {
    if (workload.kind !== 'Deployment' || workload.spec?.paused || this.#stale.length === 0) return false;
    const [observation] = await snapshot(this.run, [workload], { pods: false });
    return observation !== undefined && this.#staleOn(observation, template).length > 0;
  }

  /**
   * Rolls the Deployments that would keep a stale pod, which costs them no capacity. Any other's are deleted: at once if
   * they are not ready, and with `isSettled` the rest too, one at a time. Resolves to the workloads that it touched.
   */
  async replace(isSettled: boolean): Promise<Workload[]> {
    const { client } = this.run;
    if (!this.#hasWitnesses) return [];
    if (!this.isDryRun) this.#judge(await this.#listReaders());
    const lag = this.#restoredAt + KUBELET_LAG - client.clock.monotonic();
    if (isSettled && this.#hasWitnesses && lag > 0) {
      await client.clock.sleep(lag, client.signal);
      this.#judge(await this.#listReaders());
    }
    const observations = await snapshot(this.run, await this.#owners(), { pods: true });
    const replaced = await allDone(observations.map((observation) => this.#replaceIn(observation, isSettled)));
    return replaced.filter((workload) => workload !== undefined);
  }

  /** Those that could not be replaced. A Job's pod is left to end, as its other effects are left. */
  async remaining(): Promise<string[]> {
    if (this.#stale.length > 0) this.#judge(await this.#listReaders());
    return this.#stale
      .filter((pod) => controllerOf(pod)?.kind !== 'Job')
      .map((pod) => `${reference(pod)} may still run with the configuration that was undone; restart it`);
  }

  #listReaders(): Promise<Map<string, Pod[]>> {
    return listReaders(
      this.run.client,
      this.#configuration.map(({ address }) => address),
    );
  }

  #judge(readers: ReadonlyMap<string, Pod[]>): void {
    const exposed = this.#configuration.flatMap((chain) =>
      (readers.get(keyOf(chain.address)) ?? [])
        .filter((pod) => this.#exposed.has(pod.metadata?.uid))
        .map((pod) => ({ pod, chain })),
    );
    const stale = exposed.filter(({ pod, chain }) => mayHaveRead(pod, chain, this.intended.begun));
    this.#hasWitnesses = exposed.length > 0;
    this.#stale = [...new Map(stale.map(({ pod }) => [pod.metadata?.uid, pod])).values()];
  }

  #staleOn(observation: Observation, template: PodTemplateSpec | undefined): Pod[] {
    const revisions = revisionsOf(observation).filter((revision) => sameTemplate(revision.template, template));
    return this.#stale.filter((pod) => revisions.some((revision) => isOnRevision(pod, revision)));
  }

  /** Outside the release, only a Deployment without volumes is safe to touch: another's pod may hold data. */
  async #owners(): Promise<Workload[]> {
    const addresses = new Map(
      this.#stale.flatMap((pod) => workloadOf(pod) ?? []).map((address) => [keyOf(address), address]),
    );
    const own = new Set(this.intended.entries.map(({ address }) => keyOf(address)));
    const read = async ([key, address]: [string, Address]) => {
      const live = await this.run.client
        .get<Unstructured>(address)
        .catch((error: unknown) => (hasCode(error, 403) ? undefined : Promise.reject(error)));
      if (!live || live.metadata.deletionTimestamp) return [];
      const isOurs = own.has(key) || belongsTo(live, this.release);
      return ((isOurs || (live.kind === 'Deployment' && !hasVolumes(live))) && asWorkload(live)) || [];
    };
    return (await allDone([...addresses].map(read))).flat();
  }

  async #replaceIn(observation: Observation, isSettled: boolean): Promise<Workload | undefined> {
    const { client, emit } = this.run;
    const { workload } = observation;
    const current = this.#staleOn(observation, workload.spec?.template);
    if (workload.kind === 'Deployment' && !workload.spec?.paused) {
      if (current.length === 0) return undefined;
      const edit = (live: Unstructured) =>
        sameTemplate(templateOf(live), workload.spec?.template) ? patchBetween(live, rolledAgain(live)) : undefined;
      const options = { fieldManager: UPDATE_MANAGER, dryRun: this.isDryRun };
      emit({ type: 'note', message: needsNewPods(workload) });
      return asWorkload(await patchWithRetry(client, addressOf(workload), workload as Unstructured, edit, options));
    }
    const own = new Set(classifyPods(observation).active.map((pod) => pod.metadata?.uid));
    const doomed = isSettled
      ? this.#stale.filter((pod) => own.has(pod.metadata?.uid))
      : current.filter((pod) => !isReady(pod));
    if (current.length + doomed.length > 0) emit({ type: 'note', message: needsNewPods(workload) });
    if (doomed.length === 0 || this.isDryRun) return undefined;
    for (const pod of doomed.toSorted((a, b) => Number(isReady(a)) - Number(isReady(b)))) {
      if (!(await replacePod(this.run, workload, pod))) break;
    }
    return workload;
  }
}

function workloadOf(pod: Pod): Address | undefined {
  const { kind, name = '' } = controllerOf(pod) ?? {};
  const { namespace } = pod.metadata ?? {};
  const suffix = `-${labelOf(pod, TEMPLATE_HASH)}`;
  if (kind === 'ReplicaSet' && name.endsWith(suffix))
    return { resource: KNOWN.Deployment, namespace, name: name.slice(0, -suffix.length) };
  return isWorkloadKind(kind) ? { resource: KNOWN[kind], namespace, name } : undefined;
}

/** Deletes a pod and, if it was ready, waits until the workload has as many ready pods again. False where it never does. */
function replacePod(run: Run, workload: Workload, pod: Pod): Promise<boolean> {
  return withinDeadline(withProgressDeadline(run), async (client) => {
    const observer = new Observer(client).include([workload], { workloads: false, pods: true, revisions: false });
    const ready = () => classifyPods(observer.observe(workload)).active.filter(isReady);
    const { namespace, name } = identify(pod);
    const uid = pod.metadata?.uid;
    try {
      await observer.cache.load();
      const count = ready().length;
      await client.delete({ resource: KNOWN.Pod, namespace, name }, { uid });
      run.emit({ type: 'change', change: { action: 'deleted', kind: 'Pod', namespace, name } });
      while (ready().filter(({ metadata }) => metadata?.uid !== uid).length < count) {
        observer.cache.takeChanges();
        await observer.cache.nextChange(Number.POSITIVE_INFINITY, client.signal);
      }
    } finally {
      observer.cache.close();
    }
  });
}
