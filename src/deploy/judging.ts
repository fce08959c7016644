import { asFollowable, asWorkload, isJobType, sameAddress } from '../kube/identity.js';
import type { Address } from '../kube/resources.js';
import type { Release } from '../release/release.js';
import { type FollowOptions, follow } from '../rollout/follow/follow.js';
import { type AbandonedRevisions, unsticking } from '../rollout/follow/stuck-pods.js';
import type { Subject } from '../rollout/follow/track.js';
import { secretsMadeBy } from '../rollout/pod-spec.js';
import type { ProgressEvent, Run } from '../rollout/run.js';
import { verdictOn } from '../rollout/server-errors.js';
import { overall } from '../verdict/outcome.js';
import type { Verdict, Workload } from '../verdict/types.js';
import type { Applier } from './apply.js';
import { type CheckFailure, type Checks, runChecks } from './checks.js';
import { Crashed, failingOnCrash, type KnownRestarts, notingRestarts } from './hold.js';
import type { Ledger } from './ledger.js';
import type { Plan } from './plan/plan.js';
import { isCustom } from './removal.js';
import { templatesLeft } from './restored.js';

/** The deploy cannot go on. The verdicts say why. */
export class Halt extends Error {}

interface Parts {
  run: Run;
  release: Release;
  plan: Plan;
  applier: Applier;
  ledger: Ledger;
}

const MOST_CHECK_ROUNDS = 3;

function verdictKey({ kind, namespace, name }: Pick<Verdict, 'kind' | 'namespace' | 'name'>): string {
  return `${kind}/${namespace}/${name}`;
}

/** The verdicts of one deploy. Each of its waits rejects with `Halt` unless all is well. */
export class Judging {
  /** When we last changed something. */
  countFrom: number | undefined;
  readonly #verdicts = new Map<string, Verdict>();
  readonly #canaries = new Map<string, string>();
  readonly #restarts: KnownRestarts = new Map();
  readonly #run: Run;

  constructor(private readonly parts: Parts) {
    const emit = (event: ProgressEvent) =>
      parts.run.emit(event.type === 'workload' ? { ...event, workload: this.#renamed(event.workload) } : event);
    this.#run = { ...parts.run, emit };
  }

  get verdicts(): Verdict[] {
    return [...this.#verdicts.values()];
  }

  record(verdict: Verdict): void {
    const renamed = this.#renamed(verdict);
    this.#verdicts.set(verdictKey(renamed), renamed);
  }

  /** A canary is reported as the Deployment that it stands for. */
  standsFor(canary: Address, name: string): void {
    this.#canaries.set(`${canary.namespace}/${canary.name}`, name);
  }

  async settle(addresses: readonly Address[]): Promise<void> {
    // A Job that has succeeded may have deleted itself since.
    const isDone = ({ resource, namespace = '', name }: Address) =>
      isJobType(resource) &&
      this.#verdicts.get(verdictKey({ kind: 'Job', namespace, name }))?.outcome === 'complete' &&
      addresses.length > 1;
    const subjects = this.#subjectsFor(addresses.filter((address) => !isDone(address)));
    await this.#follow(subjects.map((subject) => notingRestarts(subject, this.#restarts)));
  }

  async hold(addresses: readonly Address[], time: number): Promise<void> {
    const subjects = this.#subjectsFor(addresses).map((subject) => failingOnCrash(this.#run, subject, this.#restarts));
    await this.#follow(subjects, { holdUntil: this.#run.client.now() + time }).catch((error: unknown) => {
      throw error instanceof Crashed ? this.#fail(error.verdict) : error;
    });
  }

  async check(addresses: readonly Address[], checks: Checks, release: readonly Workload[]): Promise<void> {
    const workloads = addresses.flatMap((address) => asWorkload(this.parts.applier.latest(address)) ?? []);
    for (let round = 1; ; round++) {
      const failure = await runChecks(this.#run, checks, workloads, {
        release: this.parts.release,
        workloads: release,
      });
      if (!failure) return;
      // A check says nothing about our release where someone has replaced it meanwhile, or the pods that were asked.
      const subjects = workloads.map((workload) => ({ workload }));
      const verdicts = await follow(this.#run, subjects, { watch: false, quiet: true });
      const excuses = verdicts.filter(({ outcome }) => outcome === 'superseded' || outcome === 'unknown');
      for (const verdict of excuses) this.record(verdict);
      if (excuses.length > 0) throw new Halt();
      if (!failure.podsChanged || round === MOST_CHECK_ROUNDS) throw this.#fail(this.#verdictOn(failure, workloads));
      this.#run.emit({ type: 'note', message: 'pods came or went during the check, so it is run again' });
      await this.settle(addresses);
    }
  }

  #verdictOn({ workload, cause }: CheckFailure, workloads: readonly Workload[]): Verdict {
    const blamed = workload ?? workloads[0] ?? { kind: 'Release', metadata: this.parts.release };
    const blank = this.#renamed(verdictOn(blamed, 'failed', cause.message));
    return { ...(this.#verdicts.get(verdictKey(blank)) ?? blank), outcome: 'failed', causes: [cause] };
  }

  #fail(verdict: Verdict): Halt {
    this.record(verdict);
    this.#run.emit({ type: 'workload', workload: verdict });
    return new Halt();
  }

  async #follow(subjects: readonly Subject[], options: FollowOptions = {}): Promise<void> {
    const verdicts = await follow(this.#run, subjects, { ...options, failFast: true });
    const wasCutShort = overall(verdicts) === 'complete' && this.#run.client.now() < (options.holdUntil ?? 0);
    for (const verdict of verdicts)
      this.record(wasCutShort ? { ...verdict, outcome: 'progressing', message: 'still holding at a step' } : verdict);
    if (wasCutShort || overall(verdicts) !== 'complete') throw new Halt();
  }

  #subjectsFor(addresses: readonly Address[]): Subject[] {
    const { plan, applier } = this.parts;
    const customResources = plan.tasks.filter(({ item }) => isCustom(item.address)).map(({ item }) => item.object);
    return addresses.flatMap((address) => {
      const object = applier.latest(address);
      const workload = asFollowable(object);
      if (!object || !workload) return [];
      const awaitedSecrets = secretsMadeBy(customResources, object);
      const limits = { ...this.#run.limits, countFrom: this.countFrom, awaitedSecrets };
      return [{ workload, limits, react: unsticking(this.#run, this.#abandonedBy(address)) }];
    });
  }

  /** A StatefulSet's pod that never got ready on an earlier try would hold up the release that mends it. */
  #abandonedBy(address: Address): AbandonedRevisions {
    const { plan, applier, ledger } = this.parts;
    const workload = asWorkload(applier.latest(address));
    if (workload?.kind !== 'StatefulSet') return { undone: [], suspect: [] };
    const entries = ledger.written.filter((entry) => sameAddress(entry.address, address));
    const found = asWorkload(plan.tasks.find(({ item }) => sameAddress(item.address, address))?.preview?.live);
    const wasRolling = found?.kind === 'StatefulSet' && found.status?.currentRevision !== found.status?.updateRevision;
    const template = wasRolling ? found.spec?.template : undefined;
    return { undone: templatesLeft(entries, workload), suspect: template ? [{ template }] : [] };
  }

  #renamed(verdict: Verdict): Verdict {
    const name = verdict.kind === 'Deployment' ? this.#canaries.get(`${verdict.namespace}/${verdict.name}`) : undefined;
    return name === undefined ? verdict : { ...verdict, name, revision: null, message: `canary: ${verdict.message}` };
  }
}
