import { valueAt, withValue } from '../../base/json.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { CANARY_LABEL, temporaryName } from '../../release/canary.js';
import { changesTemplate } from '../../release/content.js';
import { digest } from '../../release/journal/format.js';
import { RELEASE_ANNOTATION } from '../../release/ownership.js';
import { asWorkload } from '../../rollout/workloads.js';
import type { DesiredState, Preview } from '../plan/types.js';
import type { Step } from './parse-steps.js';

export const PARTITION = ['spec', 'updateStrategy', 'rollingUpdate', 'partition'];

/** A share is rounded down, to one pod at least, and no step takes back a pod that an earlier one gave. */
export function podsAt(steps: readonly Step[], replicas: number): number {
  const counts = steps.map(({ amount, isPercent }) => (isPercent ? Math.floor((amount * replicas) / 100) : amount));
  return Math.min(Math.max(1, ...counts), replicas);
}

function numberAt(object: Unstructured | undefined, path: readonly string[]): number {
  return Number(valueAt(object, ...path) ?? 0);
}

/** Whether the workload has pods to replace, and a strategy that can stop part of the way. */
export function supportsCanary({ live, after }: Preview): boolean {
  const to = asWorkload(after);
  if (!asWorkload(live) || !to || numberAt(after, ['spec', 'replicas']) === 0) return false;
  const isNew = changesTemplate(live, after);
  if (to.kind === 'Deployment') return isNew && to.spec?.strategy?.type !== 'Recreate' && !to.spec?.paused;
  if (to.kind !== 'StatefulSet' || to.spec?.updateStrategy?.type === 'OnDelete') return false;
  // A deploy that was killed at a step has left the new template, and that step's partition.
  return isNew || numberAt(live, PARTITION) > numberAt(after, PARTITION);
}

/** A sibling with the new template. The label keeps its pods apart for its own selector, and Services select both. */
function canaryOf(desired: DesiredState, { live, after }: Preview, replicas: number): DesiredState {
  const { name, namespace, labels, uid = '' } = live?.metadata ?? after.metadata;
  const canaryName = temporaryName(name, 'canary');
  const marker = digest(uid).slice(0, 10);
  const selector = withValue(valueAt(after, 'spec', 'selector'), ['matchLabels', CANARY_LABEL], marker);
  // The template goes as the files give it, since a webhook that adds to it would do so twice.
  const template = withValue(valueAt(desired.object, 'spec', 'template'), ['metadata', 'labels', CANARY_LABEL], marker);
  const object = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: {
      name: canaryName,
      namespace,
      labels: { ...labels, [CANARY_LABEL]: marker },
      annotations: { [RELEASE_ANNOTATION]: after.metadata.annotations?.[RELEASE_ANNOTATION] ?? '' },
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'Deployment', name, uid }],
    },
    spec: {
      replicas,
      selector,
      template,
      minReadySeconds: valueAt(after, 'spec', 'minReadySeconds'),
      progressDeadlineSeconds: valueAt(after, 'spec', 'progressDeadlineSeconds'),
    },
  };
  return {
    address: { ...desired.address, name: canaryName },
    object,
    manifest: desired.manifest,
    keptFields: [],
    temporary: true,
  };
}

/** What to apply so that this many pods are updated. `replicas` is what the workload is to have. */
export function desiredAtStep(pods: number, desired: DesiredState, preview: Preview, replicas: number): DesiredState {
  if (preview.after.kind === 'Deployment') return canaryOf(desired, preview, pods);
  const partition = Math.max(replicas - pods, numberAt(preview.after, PARTITION));
  return { ...desired, object: withValue(desired.object, PARTITION, partition) };
}

/** The workload that has a step's new pods. */
export function steppedAddress(address: Address): Address {
  return address.resource.kind === 'Deployment' ? { ...address, name: temporaryName(address.name, 'canary') } : address;
}

/** An object that is made for the steps of a workload. */
export function temporaryObject(address: Address, content: object, { object, manifest }: DesiredState): DesiredState {
  const {
    resource: { apiVersion, kind },
    namespace,
    name,
  } = address;
  const annotations = { [RELEASE_ANNOTATION]: object.metadata.annotations?.[RELEASE_ANNOTATION] ?? '' };
  const metadata = { name, namespace, labels: { [CANARY_LABEL]: 'true' }, annotations };
  return { address, object: { ...content, apiVersion, kind, metadata }, manifest, keptFields: [], temporary: true };
}
