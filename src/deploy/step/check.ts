import { keyOf } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import { note } from '../../rollout/run.js';
import { verdictOn } from '../../rollout/server-errors.js';
import { asWorkload, templateOf } from '../../rollout/workloads.js';
import { sameTemplate } from '../../verdict/revisions.js';
import type { Verdict, Workload } from '../../verdict/types.js';
import { ownerOfCanary } from '../canary/steps.js';
import type { Check } from '../checks/check.js';
import type { FailedCheck } from '../checks/run.js';
import { workloadsOf } from '../plan/stages.js';
import type { StageOf } from '../plan/types.js';
import { finishStage, verdictKey, withVerdicts } from './progress.js';
import { stop } from './stop.js';
import type { Decision, State } from './types.js';

const MOST_ROUNDS = 3;

/** At the end a check is about the workloads that changed, unless it would then pass without anyone having been asked. */
function workloadsFor(check: Check, { addresses, isFinal }: StageOf<'check'>, { plan, progress }: State): Workload[] {
  const rolled = progress.stored.entries.filter(
    ({ before, after }) => !sameTemplate(templateOf(before), templateOf(after)),
  );
  const changedKeys = new Set(rolled.map(({ address }) => keyOf(address)));
  const known = (some: readonly Address[]) =>
    some.flatMap((address) => asWorkload(progress.known.get(keyOf(address))) ?? []);
  const changed = known(addresses.filter((address) => changedKeys.has(keyOf(address))));
  const all = workloadsOf(plan.objects);
  return isFinal && changed.some((workload) => check.appliesTo?.(workload, all) ?? true) ? changed : known(addresses);
}

function verdictFor({ plan, progress }: State, { cause }: FailedCheck, blamed: Workload | undefined): Verdict {
  const owner = blamed && ownerOfCanary(blamed);
  const blank = verdictOn(blamed ?? { kind: 'Release', metadata: plan.release }, 'failed', cause.message);
  const named = { ...blank, name: owner ?? blank.name };
  return { ...(progress.verdicts.get(verdictKey(named)) ?? named), outcome: 'failed', causes: [cause] };
}

export function nextInCheck(stage: StageOf<'check'>, state: State): Decision {
  const { plan, progress, seen } = state;
  const checks = plan.options.checks.map((check) => ({ check, workloads: workloadsFor(check, stage, state) }));
  if (checks.length > 0 && !seen.check) return { progress, action: { type: 'check', checks } };
  const failure = seen.check?.failure;
  if (!failure) return { progress: finishStage(progress) };

  // A check says nothing about our release where someone has replaced it meanwhile, or the pods that were asked.
  const asked = [...new Set(checks.flatMap(({ workloads }) => workloads))];
  const targets = asked.map((workload) => ({ workload, standsFor: ownerOfCanary(workload) }));
  if (!seen.tracks) return { progress, action: { type: 'judge', targets, options: { watch: false, quiet: true } } };
  const excuses = seen.tracks
    .flatMap(({ report }) => report ?? [])
    .filter(({ outcome }) => outcome === 'superseded' || outcome === 'unknown');
  if (excuses.length > 0) return stop({ ...state, progress: withVerdicts(progress, excuses) });
  if (failure.podsChanged && stage.round < MOST_ROUNDS) {
    return {
      progress: finishStage(
        progress,
        { type: 'judge', addresses: stage.addresses },
        { ...stage, round: stage.round + 1 },
      ),
      events: [note('pods came or went during the check, so it is run again')],
    };
  }
  const verdict = verdictFor(state, failure, failure.workload ?? checks.at(-1)?.workloads[0]);
  const { events = [], ...decision } = stop({ ...state, progress: withVerdicts(progress, [verdict]) });
  return { ...decision, events: [{ type: 'workload', workload: verdict }, ...events] };
}
