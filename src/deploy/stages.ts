import { valueAt } from '../base/json.js';
import { compareText } from '../base/wording.js';
import { asWorkload, groupKind, isJobType, isWorkloadType, sameAddress, templateOf } from '../kube/identity.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { configurationOf } from '../rollout/pod-spec.js';
import type { Run } from '../rollout/run.js';
import { sameTemplate } from '../verdict/revisions.js';
import { formatDuration } from '../verdict/time.js';
import type { DesiredState, Preview } from './apply/dry-run.js';
import type { Applier } from './apply.js';
import { intentAt, type Step, stepText, takesSteps } from './canary/steps.js';
import { type Checks, hasChecks, httpChecksMissing } from './checks.js';
import type { Judging } from './judging.js';
import type { Ledger } from './ledger.js';
import { awaitScaleDown } from './plan/claims.js';
import type { Phase } from './plan/hooks.js';
import { groupByNumber, RANK, rankOf } from './plan/order.js';
import { type Plan, type Task, workloadsOf } from './plan/plan.js';
import type { Temporaries } from './temporaries.js';

export interface Pace {
  steps: readonly Step[];
  hold: number;
  checks: Checks;
}

interface Parts {
  run: Run;
  plan: Plan;
  pace: Pace;
  applier: Applier;
  ledger: Ledger;
  temporaries: Temporaries;
  judging: Judging;
}

/** Takes a plan through its stages: what pods need, the pre-hooks, the steps, the rest, the post-hooks and the checks. */
export class Stages {
  constructor(private readonly parts: Parts) {}

  async perform(): Promise<void> {
    const { judging, temporaries, pace } = this.parts;
    const main = this.#tasksOf('main');
    const hooks = this.#tasksOf('pre');
    const first = hooks.length > 0 ? main.filter((task) => isNeededByHooks(task, hooks)) : [];
    await this.#apply(first.map(({ intent }) => intent));
    await this.#runHooks(hooks);
    const last = await this.#takeSteps(main.filter((task) => !first.includes(task)));
    await this.#apply(last.map(({ intent }) => intent));
    await judging.settle(addressesOf(main));
    await temporaries.awaitRemoval();

    const post = this.#tasksOf('post');
    await this.#runHooks(post);
    const workloads = addressesOf(main.filter(({ item }) => isWorkloadType(item.object)));
    await this.#checkLast(workloads);
    // The pods have had time to break since they were judged.
    if (post.length > 0 || hasChecks(pace.checks)) await judging.settle(workloads);
    const closings = main.flatMap(({ closing }) => closing?.desired ?? []);
    for (const { address } of closings) await awaitScaleDown(this.parts.run, address);
    await this.#apply(closings);
  }

  #tasksOf(phase: Phase): Task[] {
    return this.parts.plan.tasks.filter(({ phases }) => phases.includes(phase));
  }

  async #apply(intents: readonly DesiredState[]): Promise<void> {
    const { run, applier, ledger, judging } = this.parts;
    await applier.apply(intents, run.client.signal);
    if (ledger.written.length > 0 && intents.length > 0) judging.countFrom = run.client.now();
  }

  /** As in Helm, by weight and then by name, and each Job ends before the next hook begins. */
  async #runHooks(hooks: readonly Task[]): Promise<void> {
    for (const wave of groupByNumber(hooks, ({ item }) => item.timing.weight)) {
      const jobs = wave
        .filter(({ item }) => isJobType(item.object))
        .sort((a, b) => compareText(a.item.address.name, b.item.address.name));
      for (const group of [wave.filter((task) => !jobs.includes(task)), ...jobs.map((job) => [job])]) {
        await this.#apply(group.map(({ intent }) => intent));
        await this.parts.judging.settle(addressesOf(group));
      }
    }
  }

  /** Resolves to the tasks that are left for after the last step. */
  async #takeSteps(tasks: readonly Task[]): Promise<readonly Task[]> {
    const { run, plan, pace, temporaries, judging } = this.parts;
    const stepped = tasks.flatMap(({ preview }) => (preview && takesSteps(preview) ? [preview] : []));
    if (pace.steps.length === 0 || stepped.length === 0) return tasks;
    const early = tasks.filter((task) => !waitsForLastStep(task));
    await this.#apply(early.map(({ intent }) => intent));

    for (const [i, step] of pace.steps.entries()) {
      const note = `step ${i + 1} of ${pace.steps.length} (${stepText(step)})`;
      run.emit({ type: 'note', message: note });
      const intents = await Promise.all(stepped.map((planned) => this.#intentAt(pace.steps.slice(0, i + 1), planned)));
      await this.#apply(intents);
      const atStep = intents.map(({ address }) => address);
      await judging.settle([...atStep, ...addressesOf(early)]);
      if (pace.hold > 0) {
        run.emit({ type: 'note', message: `${note}: holding for ${formatDuration(pace.hold)}` });
        await judging.hold(atStep, pace.hold);
      }
      if (!hasChecks(pace.checks)) continue;
      await judging.check(atStep, pace.checks, workloadsOf(plan));
      await judging.settle(atStep);
    }
    await temporaries.remove();
    return tasks.filter((task) => !early.includes(task));
  }

  async #intentAt(steps: readonly Step[], planned: Preview): Promise<DesiredState> {
    const { run, judging } = this.parts;
    const { address, object } = planned.desired;
    // Where the files leave the count to others, it may have moved.
    const isLeftOpen = valueAt(object, 'spec', 'replicas') === undefined;
    const live = isLeftOpen && keepsCount(planned) ? await run.client.get<Unstructured>(address) : undefined;
    const intent = intentAt(steps, planned, Number(valueAt(live ?? planned.after, 'spec', 'replicas')));
    if (intent.temporary) judging.standsFor(intent.address, address.name);
    return intent;
  }

  async #checkLast(workloads: readonly Address[]): Promise<void> {
    const { plan, pace, applier, judging } = this.parts;
    const release = workloadsOf(plan);
    const changed = workloads.filter((address) => this.#hasNewTemplate(address));
    if (changed.length === 0) return judging.check(workloads, pace.checks, release);
    await judging.check(changed, pace.checks, release);
    // A check of a port that only unchanged workloads have must not pass without anyone having been asked.
    const asked = changed.flatMap((address) => asWorkload(applier.latest(address)) ?? []);
    const http = httpChecksMissing(pace.checks, asked, release);
    await judging.check(workloads, { ...pace.checks, commands: [], http }, release);
  }

  #hasNewTemplate(address: Address): boolean {
    return this.parts.ledger.written.some(
      (entry) =>
        sameAddress(entry.address, address) && !sameTemplate(templateOf(entry.before), templateOf(entry.after)),
    );
  }
}

function keepsCount({ live, after }: Preview): boolean {
  return valueAt(live, 'spec', 'replicas') === valueAt(after, 'spec', 'replicas');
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
