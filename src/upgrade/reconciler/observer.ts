import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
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
import { podsOf } from '../drivers/replicas.js';
import { withoutLockAnnotation } from '../locking/annotations.js';
import { isClaimOf, isPodOf } from '../names.js';
import { sharedStorage } from '../preflight/errors.js';
import { hasFinalizer } from '../resource/finalizer.js';
import type { Colour } from '../resource/record.js';
import { isPreparing, lacksFollowers, membersOf, switchoverIn } from '../resource/record.js';
import type { Failure, MovedService, RecordedMember } from '../resource/schema.js';
import { isFinal, maxPauseOf } from '../resource/upgrade.js';
import { hasOriginalOwners } from '../routing/patches.js';
import { describeServiceOf, selects, servicesOf } from '../routing/selectors.js';
import type { ServiceState, SideState, UpgradeObservation } from '../step/types.js';

const NOT_RUNNING = { reason: 'it is not running' };

/** Logs may hold anything, so they stay out of the status. */
function failureOf({ code, message, hint, pod, container, count, exitCode }: Cause): Failure {
  return { code, message, hint, pod, container, count, exitCode };
}

function deleted({ name }: RecordedMember): Failure {
  return { code: 'Deleted', message: `statefulset/${name} was deleted`, hint: 'Start the upgrade again.' };
}

const WORST_FIRST: readonly SideState['health'][] = ['failed', 'starting', 'ready', 'complete'];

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
    isOfFollower: moved.follower !== undefined,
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
    const blue = cluster.side('blue');
    // One that selects only green was made to try green out, and is the user's own affair.
    const unknown = servicesOf([...cluster.services.values()], blue ? podsOf(blue) : []).filter(
      (service) => !moved.some(({ name }) => name === service.metadata?.name),
    );
    const foreignPods = cluster.pods.filter(
      (pod) => ![record.blue, record.green].flatMap(membersOf).some(({ name }) => isPodOf(pod, name)),
    );
    return {
      now,
      desired: {
        state: spec.state,
        force: spec.force ?? false,
        keepName: spec.keepName ?? false,
        deleteVolumes: spec.deleteVolumes ?? false,
        deleteGreenVolumes: spec.deleteGreenVolumes ?? false,
      },
      isDeleted: Boolean(metadata.deletionTimestamp),
      hasFinalizer: hasFinalizer(upgrade),
      hasFailed: upgrade.status?.failure !== undefined,
      record,
      blue: await this.#side(cluster, 'blue', engines?.blue ?? NOT_RUNNING, now),
      green: await this.#side(cluster, 'green', engines?.green ?? NOT_RUNNING, now),
      services: moved.flatMap((service) => {
        const live = cluster.services.get(service.name);
        return live ? [serviceState(cluster, service, live)] : [];
      }),
      newServices: unknown.flatMap((service) =>
        blue && !foreignPods.some((pod) => selects(service, pod)) ? describeServiceOf(service, blue) : [],
      ),
      hasLinks: Boolean(cluster.link('blue') && cluster.link('green')),
      lacksLockAnnotations: withoutLockAnnotation(cluster).length > 0,
      limits: { grace, progressDeadline, maxPause: maxPauseOf(spec) },
    };
  }

  async #side(cluster: ClusterState, colour: Colour, engine: SideObservation, now: number): Promise<SideState> {
    const { record } = cluster;
    const statefulSet = cluster.statefulSet(colour);
    const members = membersOf(record[colour]);
    const absence = members[0] && cluster.isForeign(members[0]) ? 'foreign' : 'absent';
    const presence = !statefulSet ? absence : statefulSet.metadata?.deletionTimestamp ? 'terminating' : 'present';
    const missing = members.slice(1).filter((member) => !cluster.statefulSetOf(member));
    const worst = await this.#worstOf(cluster, colour, now);
    // Once green serves, a follower that someone has deleted must not stand in the way of a rollback.
    const lost = colour === 'green' && isPreparing(record) && !lacksFollowers(record) ? missing[0] : undefined;
    return {
      presence,
      missingFollower: colour === 'green' && lacksFollowers(record) ? undefined : missing[0]?.name,
      hasFollowers: cluster.statefulSets(colour).some((one) => one !== statefulSet && !one.metadata?.deletionTimestamp),
      hasPods: members.some(
        (member) => !cluster.isForeign(member) && cluster.pods.some((pod) => isPodOf(pod, member.name)),
      ),
      hasClaims: cluster.claimsOf(colour).length > 0,
      hasStrayClaims: missing.some((member) => cluster.claims.some((claim) => isClaimOf(claim, member))),
      hasOwnClaims: cluster.claimsOf(colour, 'made by it').some(({ metadata }) => !metadata?.deletionTimestamp),
      sharedStorage: cluster.statefulSets(colour).flatMap(sharedStorage)[0]?.place,
      health: lost ? 'failed' : worst && statefulSet ? healthOf(worst) : 'starting',
      summary: worst?.verdict.message ?? 'it does not exist',
      causes: lost ? [deleted(lost)] : (worst?.verdict.causes.map(failureOf) ?? []),
      view: engine.view,
      viewError: engine.view ? undefined : engine.reason,
    };
  }

  /** The assessment of the side's StatefulSet that is least well. */
  async #worstOf(cluster: ClusterState, colour: Colour, now: number): Promise<Assessment | undefined> {
    const isJudged =
      colour === 'green' &&
      !switchoverIn(cluster.record) &&
      cluster.statefulSets(colour).every(({ metadata }) => !metadata?.deletionTimestamp);
    const all = await Promise.all(cluster.statefulSets(colour).map((one) => this.#assess(cluster, one, isJudged, now)));
    const [worst] = all.toSorted((a, b) => WORST_FIRST.indexOf(healthOf(a)) - WORST_FIRST.indexOf(healthOf(b)));
    const verdict = worst?.verdict;
    if (isJudged && verdict && (verdict.outcome !== 'failed' || this.greenVerdict?.outcome !== 'failed'))
      this.greenVerdict = verdict.outcome === 'failed' ? await withLogs(this.client, verdict, cluster.pods) : verdict;
    if (!worst || worst === all[0]) return worst;
    return {
      ...worst,
      verdict: { ...worst.verdict, message: `statefulset/${worst.verdict.name}: ${worst.verdict.message}` },
    };
  }

  async #assess(cluster: ClusterState, workload: StatefulSet, isJudged: boolean, now: number): Promise<Assessment> {
    const { client } = this;
    const limits = resolveLimits(cluster.upgrade.spec.limits);
    const memory = this.#assessments.get(workload.metadata?.uid)?.memory;
    let assessment = assess({ workload, pods: cluster.pods }, limits, now, memory);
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
    return assessment;
  }
}
