import type { Event } from 'kubernetes-types/core/v1.js';
import { SECOND } from '../../base/duration.js';
import { conditionOf, containersOf, hasCondition, isReady, isTerminating } from '../pods/pod.js';
import { latest } from '../time.js';
import { containerFinding, MISSING_CONFIG_HINT } from './container.js';
import { type Finding, lastSeen, type PodEvidence } from './finding.js';
import { nodeFinding } from './node.js';

const VOLUME_HINT =
  'Check that the volume claim exists and is Bound, and that its storage class works (kubectl describe pvc).';
const MOUNT_HINT =
  'Check that what the volume points to exists, and that no other node holds it (kubectl describe pod, and pvc).';
const SANDBOX_FAILURES = ['FailedCreatePodSandBox', 'NetworkNotReady'];
const SETUP_FAILURES = ['FailedMount', 'FailedAttachVolume', 'FailedMapVolume', ...SANDBOX_FAILURES];
const PAST_SETUP = ['Pulling', 'Pulled', 'Created', 'Started'];
const MISSING_CONFIG = /(configmap|secret)s? "[^"]*" not found|references non-existent (config|secret) key/i;

/** How long after its grace period a pod may take to go: the kubelet still has to kill it and clean up. */
export const CLEAN_UP_TIME = 5 * SECOND;

function terminationFinding(evidence: PodEvidence): Finding | undefined {
  const { name, namespace, deletionTimestamp, finalizers = [] } = evidence.pod.metadata ?? {};
  if (!evidence.moment.reached(latest(deletionTimestamp) + CLEAN_UP_TIME)) return undefined;
  const held = finalizers.length > 0;
  return (
    nodeFinding(evidence) ?? {
      code: 'TerminationStuck',
      message: held
        ? `cannot finish terminating, because of the finalizer ${finalizers.join(', ')}`
        : 'is still terminating after its grace period',
      hint: held
        ? 'Check the controller that set the finalizer. If it is gone for good, remove the finalizer from the pod.'
        : `Look for a volume that will not unmount, or a node in trouble (kubectl describe pod ${name} -n ${namespace}).`,
      fails: { when: 'never' },
    }
  );
}

function schedulingFinding({ pod }: PodEvidence): Finding | undefined {
  const condition = conditionOf(pod, 'PodScheduled');
  if (condition?.status !== 'False') return undefined;
  // The scheduler appends why evicting other pods would not help, which says nothing of the cause.
  const message = (condition.message ?? 'no node was found').replace(
    /\s*(no new claims to deallocate, )?preemption:.*|(?<=\.) not found$/s,
    '',
  );
  const fails = { when: 'never' } as const;
  if (condition.reason === 'SchedulingGated') {
    const hint = 'Whatever set spec.schedulingGates on the pod has to remove them.';
    return { code: 'Unschedulable', message: 'is held back by a scheduling gate', hint, fails };
  }
  if (/persistentvolume|volume node affinity/i.test(message)) {
    return { code: 'VolumeUnavailable', message, hint: VOLUME_HINT, fails };
  }
  const hint = /Insufficient|Too many pods/.test(message)
    ? 'No node has room. Lower resources.requests, or add a node; an autoscaler may be adding one now.'
    : "No node fits. Check the pod's nodeSelector, affinity, tolerations and host ports against the nodes.";
  return { code: 'Unschedulable', message, hint, fails };
}

function fromSetupFailure(event: Event): Finding {
  const message = event.message ?? 'no reason given';
  if (MISSING_CONFIG.test(message)) {
    const since = latest(event.firstTimestamp, event.eventTime);
    const fails = { when: 'after-grace', since, lastSeen: lastSeen(event) } as const;
    return { code: 'ConfigMissing', message, hint: MISSING_CONFIG_HINT, fails };
  }
  if (SANDBOX_FAILURES.includes(event.reason ?? '')) {
    const hint = "The node cannot set the pod up. Ask whoever runs the cluster to check the node's network plugin.";
    return { code: 'StartFailed', message, hint, fails: { when: 'never' } };
  }
  return { code: 'VolumeUnavailable', message, hint: MOUNT_HINT, fails: { when: 'never' } };
}

/** While volumes and network are set up the status says only ContainerCreating, and events hold the cause. */
function setupFinding({ pod, events }: PodEvidence): Finding | undefined {
  const hasBegun = containersOf(pod).some(({ status }) => !status.state?.waiting || status.lastState?.terminated);
  const isSetUp =
    hasCondition(pod, 'PodReadyToStartContainers') || events.some(({ reason = '' }) => PAST_SETUP.includes(reason));
  if (hasBegun || isSetUp) return undefined;
  const failures = events.filter(({ reason = '' }) => SETUP_FAILURES.includes(reason));
  // Every two minutes the kubelet adds a summary that names no cause.
  const failure = failures.findLast(({ message }) => !message?.startsWith('Unable to attach or mount')) ?? failures[0];
  return failure && fromSetupFailure(failure);
}

function gateFinding({ pod }: PodEvidence): Finding | undefined {
  const gate = pod.spec?.readinessGates?.find(({ conditionType }) => !hasCondition(pod, conditionType));
  if (!gate || !hasCondition(pod, 'ContainersReady')) return undefined;
  return {
    code: 'ProbeFailing',
    message: `runs, but has not passed its readiness gate ${gate.conditionType}`,
    hint: "A controller opens that gate, often a load balancer's once its own health check passes. Look there.",
    fails: { when: 'never' },
  };
}

/** What keeps one pod from serving, or from going away. */
export function podFindings(evidence: PodEvidence): Finding[] {
  const { pod } = evidence;
  const found = (...findings: (Finding | undefined)[]) =>
    findings
      .filter((finding) => finding !== undefined)
      .map((finding) => ({ ...finding, pod: pod.metadata?.name ?? '' }));

  if (isTerminating(pod)) return found(terminationFinding(evidence));
  // What a dead node last reported of its containers is no evidence against the release.
  const placement = isReady(pod) ? undefined : (nodeFinding(evidence) ?? schedulingFinding(evidence));
  if (placement) return found(placement);
  // A pod that is being evicted has its containers stopped before its phase says so.
  if (hasCondition(pod, 'DisruptionTarget')) return [];
  const ofContainers = found(...containersOf(pod).map((container) => containerFinding(container, evidence)));
  return ofContainers.length > 0 ? ofContainers : found(setupFinding(evidence) ?? gateFinding(evidence));
}
