// Custom resources, CRDs, APIServices, and any object with a rule of its own.

import { sameJson } from '../../base/equality.js';
import { reference } from '../../base/wording.js';
import type { Unstructured } from '../../kube/objects.js';
import { conditionsOf, isAboutGeneration, listAt, textAt } from '../health/conditions.js';
import { healthDetail } from '../health/health.js';
import type { HealthDetail } from '../health/types.js';
import { deadlineCause } from '../progress.js';
import type { Cause } from '../types.js';
import type { ResourceAssessment, ResourceContext, ResourceInput, ResourceMemory, WaitRules } from './types.js';
import { changedAt, warnsAs } from './types.js';

function healthWithRules(object: Unstructured, { readyWhen, failedWhen }: WaitRules): HealthDetail {
  const own = healthDetail(object);
  if (failedWhen?.holdsFor(object))
    return { state: 'failed', isStalled: true, message: `its failed-when holds: ${failedWhen.text}` };
  if (!readyWhen) return own;
  if (readyWhen.holdsFor(object)) return { state: 'ready', message: `its ready-when holds: ${readyWhen.text}` };
  return own.isStalled && !failedWhen ? own : { state: 'progressing', message: `waiting for ${readyWhen.text}` };
}

export function wasReady({ before, ...rules }: ResourceContext): boolean {
  return before !== undefined && healthWithRules(before, rules).state === 'ready';
}

/** A status that names no generation, and is as it was before our change, may be about the old spec. */
function mayBeOutdated({ object, context: { before } }: ResourceInput): boolean {
  const holders = [object.status, ...listAt(object, 'status', 'conditions')];
  if (!before || before.metadata.generation === object.metadata.generation) return false;
  return !holders.some((holder) => isAboutGeneration(object, holder)) && sameJson(before.status, object.status);
}

/** Only what it has not shown before is progress, so one that goes round in circles cannot put the deadline off. */
function milestonesOf(input: ResourceInput, { since = 0 }: HealthDetail): NonNullable<ResourceMemory['milestones']> {
  const { object, moment, memory } = input;
  const holding = conditionsOf(object).filter(({ status }) => status === 'True');
  const shown = [textAt(object, 'status', 'phase'), ...holding.map(({ type }) => type)];
  const { seen, at } = memory.milestones ?? { seen: new Set(shown), at: Math.max(changedAt(input), since) };
  return shown.every((one) => seen.has(one)) ? { seen, at } : { seen: new Set([...seen, ...shown]), at: moment.now };
}

function resourceFailed({ kind, metadata: { name, namespace } }: Unstructured, message: string, fatal: boolean): Cause {
  const where = namespace ? ` -n ${namespace}` : '';
  return {
    code: 'ResourceFailed',
    message,
    hint: `Its controller reports this. For more: kubectl describe ${reference({ kind, name })}${where}`,
    fatal,
  };
}

export function assessByHealth(input: ResourceInput): ResourceAssessment {
  const { object, context, limits, moment, release } = input;
  const found = healthWithRules(object, context);
  const { state, message } = found;
  const hasHadTime = () =>
    input.isOutOfTime || limits.stableFor === 0 || moment.reached(changedAt(input) + limits.stableFor);
  const waiting = (why: string): ResourceAssessment => ({ outcome: 'progressing', message: why, causes: [] });
  if (state === 'suspended') return warnsAs('blocked', `it is suspended, so it is not judged: ${message}`);
  if (state === 'unknown') {
    const mayCome = input.hasStatus && context.role !== 'unchanged' && !hasHadTime();
    return mayCome ? waiting('waiting for a status') : warnsAs('unknown', `not judged, since ${message}`);
  }
  if (state === 'ready')
    return mayBeOutdated(input) && !hasHadTime()
      ? waiting('waiting for its controller to act on the change')
      : { outcome: 'complete', message, causes: [] };

  const milestones = milestonesOf(input, found);
  // It may be failing for want of something that the release is still starting.
  const isExcused = (release.isStarting || input.memory.wasExcused) && input.memory.troubleSince !== undefined;
  const firstSeen = input.memory.milestones ? moment.now : Math.max(changedAt(input), found.since || moment.now);
  const troubleSince =
    state === 'failed' ? (isExcused ? moment.now : (input.memory.troubleSince ?? firstSeen)) : undefined;
  const memory = { milestones, troubleSince, wasExcused: release.isStarting };
  const isFatal =
    troubleSince !== undefined &&
    ((found.isStalled === true && !mayBeOutdated(input)) || moment.reached(troubleSince + limits.grace));
  const causes = state === 'failed' ? [resourceFailed(object, message, isFatal)] : [];
  const missed = isFatal
    ? undefined
    : deadlineCause(object, { since: milestones.at, deadline: undefined, holdup: message }, limits, moment);
  if (missed) causes.push({ ...missed, hint: resourceFailed(object, message, true).hint });
  return { outcome: isFatal || missed ? 'failed' : 'progressing', message, causes, memory };
}
