import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { type FollowOptions, follow } from '../rollout/follow.js';
import type { ProgressEvent, Run } from '../rollout/run.js';
import type { Subject } from '../rollout/track.js';
import { verdictOn } from '../rollout/trouble.js';
import { unsticking } from '../rollout/unstick.js';
import { overall } from '../verdict/outcome.js';
import { sameTemplate } from '../verdict/revisions.js';
import { formatDuration } from '../verdict/time.js';
import type { Verdict, Workload } from '../verdict/types.js';
import { compareText } from '../verdict/wording.js';
import type { Applier } from './apply.js';
import { type Checks, runChecks } from './checks.js';
import type { Phase } from './hooks.js';
import { asFollowable, asWorkload, groupKind, isJobType, isWorkloadType, keyOf } from './identity.js';
import { valueAt } from './json-path.js';
import type { Ledger } from './ledger.js';
import { inWaves, RANK, rankOf } from './order.js';
import type { Plan, Task } from './plan.js';
import type { Intent } from './preview.js';
import { configurationOf, secretsMadeBy } from './references.js';
import type { Release } from './release.js';
import { isCustom } from './removal.js';
import { goesInSteps, intentAt, type Step, stepText } from './steps.js';
import type { Temporaries } from './temporaries.js';

export interface Pace {
  steps: readonly Step[];
  hold: number;
  checks: Checks;
}

/** The deploy cannot go on. The verdicts say why. */
export class Halt extends Error {}

interface Parts {
  run: Run;
  release: Release;
  plan: Plan;
  pace: Pace;
  applier: Applier;
  ledger: Ledger;
  temporaries: Temporaries;
}

function verdictKey({ kind, namespace, name }: Pick<Verdict, 'kind' | 'namespace' | 'name'>): string {
  return `${kind}/${namespace}/${name}`;
}

/** Takes a plan through its stages: what pods need, the pre-hooks, the steps, the rest, the post-hooks and the checks. */
export class Stages {
  readonly #verdicts = new Map<string, Verdict>();
  /** A canary is reported as the Deployment that it stands for. */
  readonly #canaries = new Map<string, string>();
  readonly #run: Run;
  /** When we last changed something. */
  #countFrom: number | undefined;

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

  async perform(): Promise<void> {
    const main = this.#tasksOf('main');
    const hooks = this.#tasksOf('pre');
    const first = hooks.length > 0 ? main.filter((task) => isNeededByHooks(task, hooks)) : [];
    await this.#apply(first.map(({ intent }) => intent));
    await this.#runHooks(hooks);
    const last = await this.#takeSteps(main.filter((task) => !first.includes(task)));
    await this.#apply(last.map(({ intent }) => intent));
    await this.#settle(addressesOf(main));
    await this.parts.temporaries.awaitRemoval();

    const post = this.#tasksOf('post');
    await this.#runHooks(post);
    const workloads = addressesOf(main.filter(({ item }) => isWorkloadType(item.object)));
    const changed = workloads.filter((address) => this.#hasNewTemplate(address));
    const { commands, http } = this.parts.pace.checks;
    await this.#check(changed.length > 0 ? changed : workloads);
    // The pods have had time to break since they were judged.
    if (post.length + commands.length + http.length > 0) await this.#settle(workloads);
  }

  #tasksOf(phase: Phase): Task[] {
    return this.parts.plan.tasks.filter(({ phases }) => phases.includes(phase));
  }

  async #apply(intents: readonly Intent[]): Promise<void> {
    const { applier, ledger } = this.parts;
    await applier.apply(intents, this.#run.client.signal);
    if (ledger.written.length > 0 && intents.length > 0) this.#countFrom = this.#run.client.now();
  }

  /** As in Helm, by weight and then by name, and each Job ends before the next hook begins. */
  async #runHooks(hooks: readonly Task[]): Promise<void> {
    for (const wave of inWaves(hooks, ({ item }) => item.timing.weight)) {
      const jobs = wave
        .filter(({ item }) => isJobType(item.object))
        .sort((a, b) => compareText(a.item.address.name, b.item.address.name));
      for (const group of [wave.filter((task) => !jobs.includes(task)), ...jobs.map((job) => [job])]) {
        await this.#apply(group.map(({ intent }) => intent));
        await this.#settle(addressesOf(group));
      }
    }
  }

  /** Resolves to the tasks that are left for after the last step. */
  async #takeSteps(tasks: readonly Task[]): Promise<readonly Task[]> {
    const { pace, applier, temporaries } = this.parts;
    const stepped = tasks.flatMap(({ preview }) => (preview && goesInSteps(preview) ? [preview] : []));
    if (pace.steps.length === 0 || stepped.length === 0) return tasks;
    const early = tasks.filter((task) => !waitsForLastStep(task));
    await this.#apply(early.map(({ intent }) => intent));

    for (const [i, step] of pace.steps.entries()) {
      const note = `step ${i + 1} of ${pace.steps.length} (${stepText(step)})`;
      this.#run.emit({ type: 'note', message: note });
      const intents = stepped.map((planned) => {
        // Where the files leave the count to others, it may have moved.
        const source =
          valueAt(planned.intent.object, 'spec', 'replicas') === undefined && i > 0
            ? applier.latest(planned.intent.address)
            : undefined;
        const intent = intentAt(
          pace.steps.slice(0, i + 1),
          planned,
          Number(valueAt(source ?? planned.after, 'spec', 'replicas')),
        );
        if (intent.temporary)
          this.#canaries.set(`${intent.address.namespace}/${intent.address.name}`, planned.intent.address.name);
        return intent;
      });
      await this.#apply(intents);
      const atStep = intents.map(({ address }) => address);
      await this.#settle([...atStep, ...addressesOf(early)]);
      if (pace.hold > 0) this.#run.emit({ type: 'note', message: `${note}: holding for ${formatDuration(pace.hold)}` });
      await this.#settle(atStep, { holdUntil: this.#run.client.now() + pace.hold });
      await this.#check(atStep);
      await this.#settle(atStep);
    }
    await temporaries.remove();
    return tasks.filter((task) => !early.includes(task));
  }

  #subjectFor(address: Address): Subject[] {
    const object = this.parts.applier.latest(address);
    const workload = asFollowable(object);
    if (!object || !workload) return [];
    const customResources = this.parts.plan.tasks
      .filter(({ item }) => isCustom(item.address))
      .map(({ item }) => item.object);
    const limits = {
      ...this.#run.limits,
      countFrom: this.#countFrom,
      awaitedSecrets: secretsMadeBy(customResources, object),
    };
    return [{ workload, limits, react: unsticking(this.#run, { undone: [], suspect: [] }) }];
  }

  async #settle(addresses: readonly Address[], options: FollowOptions = {}): Promise<void> {
    // A Job that has succeeded may have deleted itself since.
    const isDone = ({ resource, namespace = '', name }: Address) =>
      isJobType(resource) &&
      this.#verdicts.get(verdictKey({ kind: 'Job', namespace, name }))?.outcome === 'complete' &&
      addresses.length > 1;
    const subjects = addresses.filter((address) => !isDone(address)).flatMap((address) => this.#subjectFor(address));
    const verdicts = await follow(this.#run, subjects, { ...options, failFast: true });
    const wasCutShort = overall(verdicts) === 'complete' && this.#run.client.now() < (options.holdUntil ?? 0);
    for (const verdict of verdicts)
      this.record(wasCutShort ? { ...verdict, outcome: 'progressing', message: 'still holding at a step' } : verdict);
    if (wasCutShort || overall(verdicts) !== 'complete') throw new Halt();
  }

  async #check(addresses: readonly Address[]): Promise<void> {
    const { applier, plan, pace, release } = this.parts;
    const workloads = addresses.flatMap((address) => asWorkload(applier.latest(address)) ?? []);
    const failure = await runChecks(this.#run, pace.checks, workloads, workloadsOf(plan));
    if (!failure) return;
    const [blamed = { kind: 'Release', metadata: release }] = failure.workload ? [failure.workload] : workloads;
    const blank = this.#renamed(verdictOn(blamed, 'failed', failure.cause.message));
    const verdict = {
      ...(this.#verdicts.get(verdictKey(blank)) ?? blank),
      outcome: 'failed' as const,
      causes: [failure.cause],
    };
    this.record(verdict);
    this.#run.emit({ type: 'workload', workload: verdict });
    throw new Halt();
  }

  #hasNewTemplate(address: Address): boolean {
    const templateOf = (object: Unstructured | null) => asWorkload(object)?.spec?.template;
    return this.parts.ledger.written.some(
      (entry) =>
        keyOf(entry.address) === keyOf(address) && !sameTemplate(templateOf(entry.before), templateOf(entry.after)),
    );
  }

  #renamed(verdict: Verdict): Verdict {
    const name = verdict.kind === 'Deployment' ? this.#canaries.get(`${verdict.namespace}/${verdict.name}`) : undefined;
    return name === undefined ? verdict : { ...verdict, name, revision: null, message: `canary: ${verdict.message}` };
  }
}

export function workloadsOf({ tasks }: Plan): Workload[] {
  return tasks.flatMap(({ preview, item }) => asWorkload(preview?.after ?? item.object) ?? []);
}

function addressesOf(tasks: readonly Task[]): Address[] {
  return tasks.map(({ intent }) => intent.address);
}

/** Running pods see a mounted ConfigMap change, so one that is in use and that no hook reads waits for the hooks. */
function isNeededByHooks({ item, preview }: Task, hooks: readonly Task[]): boolean {
  const { kind } = item.object;
  if (rankOf(item.address) > RANK.configuration) return false;
  if (!preview?.live || (kind !== 'ConfigMap' && kind !== 'Secret')) return true;
  return (
    item.object.type === 'kubernetes.io/dockerconfigjson' ||
    hooks.some((hook) => configurationOf(hook.item.object, kind).includes(item.address.name))
  );
}

/** What would bring the release to more pods, or the traffic to fewer, than a step allows. */
function waitsForLastStep({ item: { object }, preview }: Task): boolean {
  if (groupKind(object) === 'apps/DaemonSet') return true;
  return (
    preview?.live !== undefined && (isWorkloadType(object) || ['/Service', 'batch/CronJob'].includes(groupKind(object)))
  );
}
