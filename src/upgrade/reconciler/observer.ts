import type { Event, Service } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import type { Client } from '../../kube/client.js';
import { KNOWN } from '../../kube/resources.js';
import { withLogs } from '../../rollout/follow/logs.js';
import { PodSecrets } from '../../rollout/follow/pod-secrets.js';
import { type Assessment, assess } from '../../verdict/judge.js';
import { PROGRESS_DEADLINE, resolveLimits } from '../../verdict/limits.js';
import type { Cause, Verdict } from '../../verdict/types.js';
import type { ClusterState } from '../cluster-state.js';
import type { Driver, SideObservation } from '../drivers/driver.js';
import { withoutLockAnnotation } from '../locking/annotations.js';
import { isClaimOf, isPodOf } from '../names.js';
import { sharedStorage } from '../preflight/errors.js';
import { hasFinalizer } from '../resource/finalizer.js';
import type { Colour } from '../resource/record.js';
import { switchoverIn } from '../resource/record.js';
import type { Failure, MovedService } from '../resource/schema.js';
import { isFinal } from '../resource/upgrade.js';
import { hasOriginalOwners } from '../routing/patches.js';
import { describeService, selects, servicesOf } from '../routing/selectors.js';
import type { ServiceState, SideState, UpgradeObservation } from '../step/types.js';

const NOT_RUNNING = { reason: 'it is not running' };

/** Logs may hold anything, so they stay out of the status. */
function failureOf({ code, message, hint, pod, container, count, exitCode }: Cause): Failure {
  return { code, message, hint, pod, container, count, exitCode };
}

function healthOf({ verdict, podClasses }: Assessment): SideState['health'] {
  if (verdict.outcome === 'failed') return 'failed';
  if (podClasses.desired === 0 || !podClasses.rolledOut) return 'starting';
  return verdict.outcome === 'complete' ? 'complete' : 'ready';
}

function serviceState(cluster: ClusterState, moved: MovedService, live: Service): ServiceState {
  const leads = (to: Colour | 'original') => sameJson(live.spec?.selector ?? {}, cluster.selectorFor(moved, to));
  const canLeadTo = (to: Colour) => cluster.selectorFor(moved, to) !== undefined;
  return {
    name: moved.name,
    takesClients: moved.takesClients,
    leadsTo: {
      blue: leads('blue'),
      green: leads('green'),
      original: leads('original') && hasOriginalOwners(live, moved),
    },
    canLeadTo: { blue: canLeadTo('blue'), green: canLeadTo('green'), original: true },
  };
}

/** Turns the objects and what the servers say into what `step` decides on. */
export class Observer {
  readonly #assessments = new Map<string | undefined, Assessment>();
  /** The last verdict on green's pods, with log lines. */
  greenVerdict: Verdict | undefined;

  readonly #secrets: PodSecrets;

  constructor(
    private readonly client: Client,
    warn: (message: string) => void = () => {},
  ) {
    this.#secrets = new PodSecrets(client, warn);
  }

  async observe(cluster: ClusterState, driver: Driver): Promise<UpgradeObservation> {
    const { record, upgrade } = cluster;
    const { spec, metadata } = upgrade;
    const { grace, progressDeadline = PROGRESS_DEADLINE } = resolveLimits(spec.limits);
    const hasEngines = record.done?.includes('provision') && !isFinal(record.stage);
    const engines = hasEngines
      ? await driver.observe({ blue: cluster.side('blue'), green: cluster.side('green') }, cluster.driverState)
      : undefined;
    const now = this.client.now();
    const moved = record.services ?? [];
    const sidePods = (['blue', 'green'] as const).flatMap((colour) => cluster.side(colour)?.pods ?? []);
    const unknown = servicesOf([...cluster.services.values()], sidePods).filter(
      (service) => !moved.some(({ name }) => name === service.metadata?.name),
    );
    const foreignPods = cluster.pods.filter(
      (pod) => ![record.blue, record.green].some((side) => side && isPodOf(pod, side.name)),
    );
    return {
      now,
      desired: {
        state: spec.state,
        force: spec.force ?? false,
        keepName: spec.keepName ?? false,
        deleteVolumes: spec.deleteVolumes ?? false,
      },
      isDeleted: Boolean(metadata.deletionTimestamp),
      hasFinalizer: hasFinalizer(upgrade),
      record,
      blue: await this.#side(cluster, 'blue', engines?.blue ?? NOT_RUNNING, now),
      green: await this.#side(cluster, 'green', engines?.green ?? NOT_RUNNING, now),
      services: moved.flatMap((service) => {
        const live = cluster.services.get(service.name);
        return live ? [serviceState(cluster, service, live)] : [];
      }),
      // One that selects only green was made to try green out, and is the user's own affair.
      newServices: servicesOf(unknown, cluster.side('blue')?.pods ?? [])
        .filter((service) => !foreignPods.some((pod) => selects(service, pod)))
        .map(describeService),
      hasLinks: Boolean(cluster.link('blue') && cluster.link('green')),
      lacksLockAnnotations: withoutLockAnnotation(cluster).length > 0,
      limits: { grace, progressDeadline },
    };
  }

  async #side(cluster: ClusterState, colour: Colour, engine: SideObservation, now: number): Promise<SideState> {
    const recorded = cluster.record[colour];
    const statefulSet = cluster.statefulSet(colour);
    const absence = cluster.named[colour] ? 'foreign' : 'absent';
    const presence = !statefulSet ? absence : statefulSet.metadata?.deletionTimestamp ? 'terminating' : 'present';
    const assessment = await this.#assess(cluster, colour, now);
    return {
      presence,
      hasPods: presence !== 'foreign' && cluster.pods.some((pod) => isPodOf(pod, recorded?.name ?? '')),
      hasClaims: recorded !== undefined && cluster.claims.some((claim) => isClaimOf(claim, recorded)),
      sharedStorage: statefulSet && sharedStorage(statefulSet)[0]?.place,
      health: assessment ? healthOf(assessment) : 'starting',
      summary: assessment?.verdict.message ?? 'it does not exist',
      causes: assessment?.verdict.causes.map(failureOf) ?? [],
      view: engine.view,
      viewError: engine.view ? undefined : engine.reason,
    };
  }

  async #assess(cluster: ClusterState, colour: Colour, now: number): Promise<Assessment | undefined> {
    const { client } = this;
    const workload = cluster.statefulSet(colour);
    if (!workload) return undefined;
    const limits = resolveLimits(cluster.upgrade.spec.limits);
    const memory = this.#assessments.get(workload.metadata?.uid)?.memory;
    let assessment = assess({ workload, pods: cluster.pods }, limits, now, memory);
    const isJudged = colour === 'green' && !switchoverIn(cluster.record) && !workload.metadata?.deletionTimestamp;
    if (isJudged && assessment.needs.events) {
      const { items: events } = await client
        .with({ retryTimeout: 0 })
        .list<Event>({ resource: KNOWN.Event, namespace: cluster.namespace })
        .catch(() => ({ items: [] }));
      assessment = assess({ workload, pods: cluster.pods, events }, limits, now, memory);
    }
    this.#assessments.set(workload.metadata?.uid, assessment);
    const { verdict } = assessment;
    // A server's own errors may quote its Secrets too, so they are learnt before any cause.
    await this.#secrets.learn(cluster.namespace, verdict.name, workload.spec?.template.spec);
    if (isJudged) await this.#secrets.learnFor(verdict, undefined);
    if (isJudged && (verdict.outcome !== 'failed' || this.greenVerdict?.outcome !== 'failed')) {
      this.greenVerdict = verdict.outcome === 'failed' ? await withLogs(client, verdict, cluster.pods) : verdict;
    }
    return assessment;
  }
}
