import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Pod, Service } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../base/equality.js';
import type { Client } from '../kube/client.js';
import type { KubeObject } from '../kube/objects.js';
import { KNOWN } from '../kube/resources.js';
import { POD_NAME, SIDE_LABEL } from '../locks/upgrade-objects.js';
import { labelOf, ownedBy } from '../verdict/ownership.js';
import { isActive } from '../verdict/pods/pod.js';
import type { DriverState, Member, Side } from './drivers/driver.js';
import { isClaimOf, linkName, MADE_BY_ANNOTATION, ordinalIn } from './names.js';
import type { Colour, UpgradeRecord } from './resource/record.js';
import { lacksFollowers, makesFollowersLast, membersOf, switchoverIn } from './resource/record.js';
import type { MovedService, RecordedMember, UpgradeSpec } from './resource/schema.js';
import { isFinal, maxPauseOf, recordOf, type Upgrade } from './resource/upgrade.js';
import { pinnedSelector, type Selector } from './routing/selectors.js';

export function memberOf(statefulSet: StatefulSet, pods: readonly Pod[]): Member {
  const name = statefulSet.metadata?.name ?? '';
  const ordinal = ({ metadata }: Pod) => ordinalIn(metadata?.name, name) ?? 0;
  return {
    name,
    statefulSet,
    pods: ownedBy(statefulSet, pods)
      .filter(isActive)
      .sort((a, b) => ordinal(a) - ordinal(b)),
  };
}

export function driverStateOf(record: UpgradeRecord, spec: Pick<UpgradeSpec, 'maxPause'> = {}): DriverState {
  const { port = 0, leader = 0, notes = {}, isRenaming } = record;
  const hasSwitched = 'promotedRunId' in record && record.promotedRunId !== undefined;
  return { port, leader, notes, hasSwitched, isRenaming, maxPause: maxPauseOf(spec) };
}

/** An Upgrade and the objects around it, from one round of fresh reads. Our own writes are put in as they are made. */
export class ClusterState {
  /** Whatever has the name of one of the sides' StatefulSets. */
  named = new Map<string | undefined, StatefulSet | undefined>();
  pods: Pod[] = [];
  services = new Map<string, Service>();
  claims: KubeObject[] = [];

  #upgrade: Upgrade;
  #record: UpgradeRecord;

  private constructor(
    upgrade: Upgrade,
    /** By the monotonic clock. */
    public readAt: number,
  ) {
    this.#upgrade = upgrade;
    this.#record = recordOf(upgrade);
  }

  static async read(client: Client, upgrade: Upgrade): Promise<ClusterState> {
    const cluster = new ClusterState(upgrade, client.clock.monotonic());
    const { blue, green, podSelector, stage } = cluster.record;
    if (!blue || !green || isFinal(stage)) return cluster;
    const { namespace } = cluster;
    const needsClaims =
      ['Provisioning', 'Committing'].includes(stage) ||
      lacksFollowers(cluster.record) ||
      (stage === 'RollingBack' && !switchoverIn(cluster.record));
    const read = async ({ name }: RecordedMember) =>
      [name, await client.get<StatefulSet>({ resource: KNOWN.StatefulSet, namespace, name })] as const;
    const [named, pods, services, claims] = await Promise.all([
      Promise.all([blue, green].flatMap(membersOf).map(read)),
      client.list<Pod>({ resource: KNOWN.Pod, namespace, labelSelector: podSelector }),
      client.list<Service>({ resource: KNOWN.Service, namespace }),
      needsClaims ? client.list({ resource: KNOWN.PersistentVolumeClaim, namespace }) : { items: [] },
    ]);
    cluster.named = new Map(named);
    cluster.pods = pods.items;
    cluster.services = new Map(services.items.map((service) => [service.metadata?.name ?? '', service]));
    cluster.claims = claims.items;
    return cluster;
  }

  expire(): void {
    this.readAt = Number.NEGATIVE_INFINITY;
  }

  get upgrade(): Upgrade {
    return this.#upgrade;
  }

  set upgrade(written: Upgrade) {
    this.#upgrade = written;
    this.#record = recordOf(written);
  }

  get namespace(): string {
    return this.upgrade.metadata.namespace;
  }

  get record(): UpgradeRecord {
    return this.#record;
  }

  get driverState(): DriverState {
    return driverStateOf(this.record, this.upgrade.spec);
  }

  isOurs(object: KubeObject | undefined): boolean {
    return object?.metadata?.annotations?.[MADE_BY_ANNOTATION] === this.upgrade.metadata.uid;
  }

  /** The StatefulSet that was there when the upgrade began, or that the upgrade made; not one that only has its name. */
  statefulSetOf(member: RecordedMember | undefined): StatefulSet | undefined {
    const [found, uid] = [this.named.get(member?.name), member?.uid];
    return (uid === undefined ? this.isOurs(found) : found?.metadata?.uid === uid) ? found : undefined;
  }

  /** Whether someone else's StatefulSet has its name. */
  isForeign(member: RecordedMember): boolean {
    return this.named.get(member.name) !== undefined && !this.statefulSetOf(member);
  }

  statefulSet(colour: Colour): StatefulSet | undefined {
    return this.statefulSetOf(this.record[colour]);
  }

  /** Those of a side's that are there, the primary's first. */
  statefulSets(colour: Colour): StatefulSet[] {
    return membersOf(this.record[colour]).flatMap((member) => this.statefulSetOf(member) ?? []);
  }

  /** The claims with the names of a side's. Green's carry its label, unless it has the user's own names. */
  claimsOf(colour: Colour, only?: 'made by it'): KubeObject[] {
    const side = this.record[colour];
    return this.claims.filter(
      (claim) =>
        membersOf(side).some((member) => isClaimOf(claim, member) && !this.isForeign(member)) &&
        (!only || labelOf(claim, SIDE_LABEL) === side?.name),
    );
  }

  link(colour: Colour): Service | undefined {
    const service = this.services.get(linkName(this.record[colour]?.name ?? ''));
    return this.isOurs(service) ? service : undefined;
  }

  side(colour: Colour): Side | undefined {
    const statefulSet = this.statefulSet(colour);
    if (!statefulSet) return undefined;
    const followers = this.statefulSets(colour)
      .slice(1)
      .map((follower) => memberOf(follower, this.pods));
    return { ...memberOf(statefulSet, this.pods), followers, address: this.link(colour)?.spec?.clusterIP };
  }

  selectorFor(moved: MovedService, to: Colour | 'original'): Selector | undefined {
    if (to === 'original') return moved.selector;
    const {
      record,
      driverState: { leader },
    } = this;
    const { name, selector, staysWith, follower, namesPrimary } = moved;
    const home = staysWith === record.green?.name ? 'green' : 'blue';
    // A new primary takes writes until it follows, so its name must not resolve before its replicas need that.
    const isHome =
      this.statefulSet(home) && record[home]?.name === staysWith && (home === 'blue' || !lacksFollowers(record));
    const colour = staysWith && (isHome || !namesPrimary) ? home : to;
    if (follower !== undefined && colour === 'green' && makesFollowersLast(record))
      return { [POD_NAME]: `${record.green?.name}-${leader}` };
    const statefulSet = this.statefulSetOf(
      follower === undefined ? record[colour] : record[colour]?.followers?.[follower],
    );
    if (staysWith && !statefulSet) {
      // Between a StatefulSet and its successor, any selector will do that keeps the other side out.
      const live = this.services.get(name)?.spec?.selector;
      return sameJson(live, selector) ? { ...selector, [POD_NAME]: `${staysWith}-${leader}` } : live;
    }
    return statefulSet && pinnedSelector(selector, statefulSet, memberOf(statefulSet, this.pods).pods, leader);
  }
}
