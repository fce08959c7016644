import type { Event, Service } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import type { Client } from '../../kube/client.js';
import { KNOWN } from '../../kube/resources.js';
import { withLogs } from '../../rollout/follow/logs.js';
import { PodSecrets } from '../../rollout/follow/pod-secrets.js';
import { type Assessment, assess } from '../../verdict/judge.js';
import { PROGRESS_DEADLINE, resolveLimits } from '../../verdict/limits.js';
import type { Cause, Verdict } from '../../verdict/types.js';
import type { Driver, SideObservation } from '../drivers/driver.js';
import { hasFinalizer } from '../resource/finalizer.js';
import { unmarkedIn } from '../locking/annotations.js';
import { isClaimOf, isPodOf } from '../names.js';
import { sharedStorage } from '../preflight/errors.js';
import { isFinal } from '../resource/upgrade.js';
import { describeService, isReturned, selects, servicesOf } from '../routing/selectors.js';
import type { Failure, MovedService } from '../resource/schema.js';
import type { Colour, Seen, ServiceState, SideState } from '../step/types.js';
import type { World } from '../cluster-state.js';

const UNSEEN = { reason: 'it is not running' };

/** Logs may hold anything, so they stay out of the status. */
function failureOf({ code, message, hint, pod, container, count, exitCode }: Cause): Failure {
  return { code, message, hint, pod, container, count, exitCode };
}

function healthOf({ verdict, podClasses }: Assessment): SideState['health'] {
  if (verdict.outcome === 'failed') return 'failed';
  if (podClasses.desired === 0 || !podClasses.rolledOut) return 'starting';
  return verdict.outcome === 'complete' ? 'complete' : 'ready';
}

function serviceState(world: World, moved: MovedService, live: Service): ServiceState {
  const leads = (to: Colour | 'original') => sameJson(live.spec?.selector ?? {}, world.selectorFor(moved, to));
  const canLeadTo = (to: Colour) => world.selectorFor(moved, to) !== undefined;
  return {
    name: moved.name,
    takesClients: moved.takesClients,
    leadsTo: { blue: leads('blue'), green: leads('green'), original: leads('original') && isReturned(live, moved) },
    canLeadTo: { blue: canLeadTo('blue'), green: canLeadTo('green'), original: true },
  };
}

/** Turns the objects and the engines' word into what `step` decides on. */
export class Watcher {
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

  async observe(world: World, driver: Driver): Promise<Seen> {
    const { record, upgrade } = world;
    const { spec, metadata } = upgrade;
    const { grace, progressDeadline = PROGRESS_DEADLINE } = resolveLimits(spec.limits);
    const hasEngines = record.done?.includes('provision') && !isFinal(record.stage);
    const sightings = hasEngines
      ? await driver.observe({ blue: world.side('blue'), green: world.side('green') }, world.memo)
      : undefined;
    const now = this.client.now();
    const moved = record.services ?? [];
    const sidePods = (['blue', 'green'] as const).flatMap((colour) => world.side(colour)?.pods ?? []);
    const unknown = servicesOf([...world.services.values()], sidePods).filter(
      (service) => !moved.some(({ name }) => name === service.metadata?.name),
    );
    const strangers = world.pods.filter(
      (pod) => ![record.blue, record.green].some((side) => side && isPodOf(pod, side.name)),
    );
    return {
      now,
      wish: {
        state: spec.state,
        force: spec.force ?? false,
        keepName: spec.keepName ?? false,
        deleteVolumes: spec.deleteVolumes ?? false,
      },
      isDeleted: Boolean(metadata.deletionTimestamp),
      hasFinalizer: hasFinalizer(upgrade),
      record,
      blue: await this.#side(world, 'blue', sightings?.blue ?? UNSEEN, now),
      green: await this.#side(world, 'green', sightings?.green ?? UNSEEN, now),
      services: moved.flatMap((service) => {
        const live = world.services.get(service.name);
        return live ? [serviceState(world, service, live)] : [];
      }),
      // One that selects only green was made to try green out, and is the user's own affair.
      newServices: servicesOf(unknown, world.side('blue')?.pods ?? [])
        .filter((service) => !strangers.some((pod) => selects(service, pod)))
        .map(describeService),
      hasLinks: Boolean(world.link('blue') && world.link('green')),
      lacksMarks: unmarkedIn(world).length > 0,
      limits: { grace, progressDeadline },
    };
  }

  async #side(world: World, colour: Colour, sighting: SideObservation, now: number): Promise<SideState> {
    const recorded = world.record[colour];
    const statefulSet = world.statefulSet(colour);
    const absence = world.named[colour] ? 'foreign' : 'absent';
    const presence = !statefulSet ? absence : statefulSet.metadata?.deletionTimestamp ? 'terminating' : 'present';
    const assessment = await this.#assess(world, colour, now);
    return {
      presence,
      hasPods: presence !== 'foreign' && world.pods.some((pod) => isPodOf(pod, recorded?.name ?? '')),
      hasClaims: recorded !== undefined && world.claims.some((claim) => isClaimOf(claim, recorded)),
      sharedStorage: statefulSet && sharedStorage(statefulSet)[0]?.place,
      health: assessment ? healthOf(assessment) : 'starting',
      summary: assessment?.verdict.message ?? 'it does not exist',
      causes: assessment?.verdict.causes.map(failureOf) ?? [],
      view: sighting.view,
      unseen: sighting.view ? undefined : sighting.reason,
    };
  }

  async #assess(world: World, colour: Colour, now: number): Promise<Assessment | undefined> {
    const { client } = this;
    const workload = world.statefulSet(colour);
    if (!workload) return undefined;
    const limits = resolveLimits(world.upgrade.spec.limits);
    const memory = this.#assessments.get(workload.metadata?.uid)?.memory;
    let assessment = assess({ workload, pods: world.pods }, limits, now, memory);
    const isJudged = colour === 'green' && !world.record.handover && !workload.metadata?.deletionTimestamp;
    if (isJudged && assessment.needs.events) {
      const { items: events } = await client
        .with({ retryTimeout: 0 })
        .list<Event>({ resource: KNOWN.Event, namespace: world.namespace })
        .catch(() => ({ items: [] }));
      assessment = assess({ workload, pods: world.pods, events }, limits, now, memory);
    }
    this.#assessments.set(workload.metadata?.uid, assessment);
    const { verdict } = assessment;
    // A server's own errors may quote its Secrets too, so they are learnt before any cause.
    await this.#secrets.learn(world.namespace, verdict.name, workload.spec?.template.spec);
    if (isJudged) await this.#secrets.learnFor(verdict, undefined);
    if (isJudged && (verdict.outcome !== 'failed' || this.greenVerdict?.outcome !== 'failed')) {
      this.greenVerdict = verdict.outcome === 'failed' ? await withLogs(client, verdict, world.pods) : verdict;
    }
    return assessment;
  }
}
