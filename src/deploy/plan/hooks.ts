import { valueAt, withValue } from '../../base/json.js';
import { groupKind } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';

export type Phase = 'pre' | 'main' | 'post';
export type Operation = 'install' | 'upgrade' | 'remove';

/** When an object is applied. It may be so in several phases, or in none. */
export interface HookTiming {
  install: Phase[];
  upgrade: Phase[];
  remove: Phase[];
  /** The order among the hooks of one phase. */
  weight: number;
  /** The order in the main phase. Each wave is healthy before the next begins. */
  wave: number;
  isHook: boolean;
  /** When a hook is deleted again. */
  deleteOn: ('succeeded' | 'failed')[];
}

const ARGO_PHASES: Readonly<Record<string, Phase>> = { PreSync: 'pre', Sync: 'main', PostSync: 'post' };

function words(annotation: string | undefined): string[] {
  return (annotation ?? '')
    .split(',')
    .map((word) => word.trim())
    .filter(Boolean);
}

/** What is done to a chart, in the words of Helm's hooks. To the plan a rollback is an upgrade. */
export type ChartEvent = 'install' | 'upgrade' | 'rollback' | 'delete';

/** Reads Helm's and Argo CD's hook annotations. As in Argo CD its own win, but a chart has only Helm's. */
export function timingOf({ metadata }: Unstructured, event?: ChartEvent): HookTiming {
  const isOwn = ([name]: [string, string]) => !event || !name.startsWith('argocd.argoproj.io/hook');
  const annotations = Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(isOwn));
  const argo = words(annotations['argocd.argoproj.io/hook']);
  const helm = words(annotations['helm.sh/hook']?.toLowerCase()).filter((word) => word !== 'crd-install');
  const weight = Number(annotations['argocd.argoproj.io/sync-wave'] ?? annotations['helm.sh/hook-weight']) || 0;
  const wave = Number(annotations['argocd.argoproj.io/sync-wave']) || 0;
  const policies = words(
    (annotations['argocd.argoproj.io/hook-delete-policy'] ?? annotations['helm.sh/hook-delete-policy'])?.toLowerCase(),
  );
  const deleteOn = (['succeeded', 'failed'] as const).filter(
    (end) => policies.includes(`hook-${end}`) || policies.includes(`hook${end}`),
  );
  if (argo.length > 0) {
    const phases = Object.entries(ARGO_PHASES).flatMap(([word, phase]) => (argo.includes(word) ? [phase] : []));
    return { install: phases, upgrade: phases, remove: [], weight, wave, isHook: true, deleteOn };
  }
  if (helm.length === 0)
    return { install: ['main'], upgrade: ['main'], remove: [], weight: 0, wave, isHook: false, deleteOn: [] };
  const on = (operation: string) =>
    (['pre', 'post'] as const).filter((phase) => helm.includes(`${phase}-${operation}`));
  return {
    install: on('install'),
    upgrade: on(event === 'rollback' ? event : 'upgrade'),
    remove: event === 'delete' ? on(event) : [],
    weight,
    wave,
    isHook: true,
    deleteOn,
  };
}

/** A hook that is a bare Pod runs as a Job, which can be waited for and replaced like any other. */
export function asRunnableHook(object: Unstructured): Unstructured {
  if (groupKind(object) !== '/Pod') return object;
  const { labels, annotations } = object.metadata;
  const restartPolicy = valueAt(object, 'spec', 'restartPolicy') === 'OnFailure' ? 'OnFailure' : 'Never';
  const template = {
    metadata: { labels, annotations },
    spec: withValue(object.spec, ['restartPolicy'], restartPolicy),
  };
  // Restarts in place count against the limit, and the Pod asked for them.
  const backoffLimit = restartPolicy === 'Never' ? 0 : undefined;
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: object.metadata, spec: { backoffLimit, template } };
}
