// Builders for what `judge` takes. Times are given in seconds before NOW.
import { judge } from '../../../src/index.js';
import { assess, type RolloutMemory } from '../../../src/verdict/judge.js';
import { resolveLimits } from '../../../src/verdict/limits.js';

export const NOW = Date.parse('2025-06-01T12:00:00Z');
export const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();

export const REVISIONED = ['Deployment', 'StatefulSet', 'DaemonSet'];
export const KINDS = [...REVISIONED, 'ReplicaSet'];

const LONG_AGO = 100_000;

export const waiting = (reason: string, message?: string) => ({ state: { waiting: { reason, message } } });

export const crashed = (restartCount: number, end = {}) => ({
  ...waiting('CrashLoopBackOff'),
  restartCount,
  lastState: { terminated: { reason: 'Error', exitCode: 1, finishedAt: ago(1), ...end } },
});

export const event = (about, reason: string, message: string, { first = 1, last = 1 } = {}) => ({
  metadata: { name: `${reason}.${first}` },
  involvedObject: { uid: about.metadata.uid, fieldPath: 'spec.containers{app}' },
  ...{ reason, message, firstTimestamp: ago(first), lastTimestamp: ago(last) },
});

export interface PodPlan {
  old?: boolean;
  /** Since when it has been as it is. */
  age?: number;
  ready?: boolean;
  ordinal?: number;
  /** When its termination grace ends or ended. */
  deleted?: number;
  container?: object;
  conditions?: object[];
  metadata?: object;
  spec?: object;
  status?: object;
}

export interface ScenePlan {
  name?: string;
  desired?: number;
  spec?: object;
  status?: object;
  metadata?: object;
}

export const unschedulable = (message: string, age = 5): PodPlan => ({
  age,
  ready: false,
  conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }],
  status: { phase: 'Pending', containerStatuses: undefined },
});

const ownedBy = ({ kind, metadata: { name, uid } }) => [{ kind, name, uid, controller: true }];
const labels = { app: 'web' };
const selector = { matchLabels: labels };
const template = (revision: number) => ({
  metadata: { labels },
  spec: { containers: [{ name: 'app', image: `web:${revision}` }] },
});

function workloadOf(kind: string, { name = 'web', desired, spec, status, metadata }: ScenePlan) {
  const ownStatus = { StatefulSet: { updateRevision: `${name}-h2` }, DaemonSet: { desiredNumberScheduled: desired } };
  return {
    kind,
    metadata: { name, namespace: 'shop', uid: name, generation: 2, creationTimestamp: ago(LONG_AGO), ...metadata },
    spec: { selector, template: template(2), replicas: kind === 'DaemonSet' ? undefined : desired, ...spec },
    status: { observedGeneration: 2, ...ownStatus[kind], ...status },
  };
}

function revisionOf(workload, revision: number) {
  const name = `${workload.metadata.name}-h${revision}`;
  const metadata = { name, uid: name, ownerReferences: ownedBy(workload), creationTimestamp: ago(LONG_AGO) };
  if (workload.kind === 'Deployment') {
    const annotations = { 'deployment.kubernetes.io/revision': `${revision}` };
    const spec = { selector, template: template(revision) };
    return { kind: 'ReplicaSet', metadata: { ...metadata, annotations }, spec };
  }
  const hash = { 'controller-revision-hash': `h${revision}` };
  return { metadata: { ...metadata, labels: hash }, revision, data: { spec: { template: template(revision) } } };
}

function podOf(workload, revisions, plan: PodPlan, index: number) {
  const { old, age = 3600, ordinal = index, container, deleted } = plan;
  const ready = plan.ready ?? !(container && 'state' in container);
  const revision = revisions[old ? 0 : 1];
  const hash = workload.kind === 'StatefulSet' ? revision.metadata.name : `h${old ? 1 : 2}`;
  const name = `${workload.metadata.name}-${ordinal}`;
  const state = { running: { startedAt: ago(age) } };
  return {
    metadata: {
      ...{ name, namespace: 'shop', uid: `${name}@${age}`, creationTimestamp: ago(age) },
      labels: { ...labels, [workload.kind === 'Deployment' ? 'pod-template-hash' : 'controller-revision-hash']: hash },
      ownerReferences: ownedBy(workload.kind === 'Deployment' ? revision : workload),
      deletionTimestamp: deleted === undefined ? undefined : ago(deleted),
      ...plan.metadata,
    },
    spec: { nodeName: `node-${ordinal}`, containers: template(old ? 1 : 2).spec.containers, ...plan.spec },
    status: {
      phase: 'Running',
      conditions: [
        { type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: ago(age) },
        ...(plan.conditions ?? []),
      ],
      containerStatuses: [{ name: 'app', ready, restartCount: 0, state, ...container }],
      ...plan.status,
    },
  };
}

/** A workload on its second revision. It desires as many pods as are given, unless the plan says otherwise. */
export function scene(kind: string, pods: PodPlan[], plan: ScenePlan = {}) {
  const workload = workloadOf(kind, { desired: pods.length, ...plan });
  const revisions = [1, 2].map((number) => revisionOf(workload, number));
  return {
    workload,
    pods: pods.map((pod, index) => podOf(workload, revisions, pod, index)),
    replicaSets: kind === 'Deployment' ? revisions : [],
    controllerRevisions: kind === 'StatefulSet' || kind === 'DaemonSet' ? revisions : [],
    now: NOW,
  };
}

const inBrief = ({ outcome, causes }) => [outcome, ...causes.map(({ code }) => code)].join(' ');

/** The outcome and the cause codes, such as `failed CrashLoop`. */
export const verdictOn = (input, more = {}) => inBrief(judge({ ...input, ...more }));

/** Judges one scene after another as `status` does, each so many seconds after NOW. */
export function follower(limits = {}) {
  let memory: RolloutMemory | undefined;
  return (seconds: number, input) => {
    const assessment = assess(input, { ...resolveLimits(), ...limits }, NOW + seconds * 1000, memory);
    memory = assessment.memory;
    return inBrief(assessment.verdict);
  };
}
