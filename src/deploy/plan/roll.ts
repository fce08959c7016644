// Pods read their configuration when they start. This file alone says when a workload must roll for that.

import type { Pod, PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import type { Json } from '../../base/json.js';
import { valueAt, withValue } from '../../base/json.js';
import { keyOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { JournalEntry } from '../../release/journal/format.js';
import { digest } from '../../release/journal/format.js';
import { configurationAddresses } from '../../rollout/pod-spec.js';
import { asWorkload } from '../../rollout/workloads.js';
import { matches } from '../../verdict/ownership.js';
import { isOnRevision, revisionsOf, sameTemplate } from '../../verdict/revisions.js';
import type { Observation, Workload } from '../../verdict/types.js';

/** On a pod template. Its value is random, since a hash would let anyone who reads the pod guess at a Secret. */
export const ROLL_TOKEN = ['spec', 'template', 'metadata', 'annotations', 'rollwright.dev/configuration'];
const VERSION = 1;

export function newRollToken(nonce: string): string {
  return `${VERSION}:${nonce}`;
}

/** The part of a token that a deploy wrote. */
export function deployPartOf(token: Json | undefined): string {
  return typeof token === 'string' ? token.replace(/\/.*/, '') : `${VERSION}:`;
}

/** A restore's token keeps the stem, so that later restores know it for the same configuration, and for no one else's change. */
export function withRestoreToken(workload: Unstructured, nonce: string): Unstructured {
  const token = valueAt(workload, ...ROLL_TOKEN);
  return withValue(workload, ROLL_TOKEN, `${deployPartOf(token)}/${digest(`${nonce}${token}`).slice(0, 16)}`);
}

/** Whether an earlier deploy, or its restore, changed the workload's configuration and ended before it had rolled it. */
function owesRoll(entries: readonly JournalEntry[], live: Unstructured, wasRestoring: boolean): boolean {
  const token = valueAt(live, ...ROLL_TOKEN);
  if (wasRestoring && entries[0]?.before && valueAt(entries[0].before, ...ROLL_TOKEN) !== token) return true;
  return entries.some(
    ({ before, after }) =>
      before && after && valueAt(before, ...ROLL_TOKEN) === token && valueAt(after, ...ROLL_TOKEN) !== token,
  );
}

export type RollInputs =
  | {
      direction: 'forward';
      desired: Unstructured;
      live: Unstructured | undefined;
      /** The keys of the ConfigMaps and Secrets whose data this deploy changes. */
      changed: ReadonlySet<string>;
      /** The previous revision's writes to the workload. */
      earlier: readonly JournalEntry[];
      wasRestoring: boolean;
      outdatedPods: readonly Pod[];
    }
  | { direction: 'back'; observation: Observation; template: PodTemplateSpec | undefined; stale: readonly Pod[] };

/** The pods among some that a workload would keep if it had this template. */
export function podsKeptBy(
  observation: Observation,
  template: PodTemplateSpec | undefined,
  pods: readonly Pod[],
): Pod[] {
  const revisions = revisionsOf(observation).filter((revision) => sameTemplate(revision.template, template));
  return pods.filter((pod) => revisions.some((revision) => isOnRevision(pod, revision)));
}

/** On the way back only a Deployment is rolled, as that costs it no capacity. The others' stale pods are deleted. */
export function mustRoll(question: RollInputs): boolean {
  if (question.direction === 'back') {
    const { observation, template, stale } = question;
    return isRollingDeployment(observation.workload) && podsKeptBy(observation, template, stale).length > 0;
  }
  const { desired, live, changed, earlier, wasRestoring, outdatedPods } = question;
  const workload = asWorkload(live);
  if (!live || !workload) return false;
  const isOwn = (pod: Pod) =>
    pod.metadata?.namespace === live.metadata.namespace && matches(workload.spec?.selector, pod);
  return (
    configurationAddresses(desired).some((address) => changed.has(keyOf(address))) ||
    outdatedPods.some(isOwn) ||
    owesRoll(earlier, live, wasRestoring)
  );
}

export function isRollingDeployment(workload: Workload): boolean {
  return workload.kind === 'Deployment' && !workload.spec?.paused;
}

export function withRollTokenOf(workload: Unstructured, other: Unstructured): Unstructured {
  const same = withValue(workload, ROLL_TOKEN, valueAt(other, ...ROLL_TOKEN));
  const annotations = ROLL_TOKEN.slice(0, -1);
  return sameJson(valueAt(same, ...annotations), {}) ? withValue(same, annotations, undefined) : same;
}
