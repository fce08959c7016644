import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Pod, Service } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../base/equality.js';
import type { Client } from '../kube/client.js';
import type { KubeObject } from '../kube/objects.js';
import { KNOWN } from '../kube/resources.js';
import { POD_NAME } from '../locks/upgrade-objects.js';
import { ownedBy } from '../verdict/ownership.js';
import { isActive } from '../verdict/pods/pod.js';
import type { DriverState, Side } from './drivers/driver.js';
import { linkName, MADE_BY_ANNOTATION, ordinalIn } from './names.js';
import type { Colour, UpgradeRecord } from './resource/record.js';
import type { MovedService } from './resource/schema.js';
import { isFinal, recordOf, type Upgrade } from './resource/upgrade.js';
import { pinnedSelector, type Selector } from './routing/selectors.js';

export function sideOf(statefulSet: StatefulSet, pods: readonly Pod[], address: string | undefined): Side {
  const name = statefulSet.metadata?.name ?? '';
  const ordinal = ({ metadata }: Pod) => ordinalIn(metadata?.name, name) ?? 0;
  return {
    name,
    statefulSet,
    address,
    pods: ownedBy(statefulSet, pods)
      .filter(isActive)
      .sort((a, b) => ordinal(a) - ordinal(b)),
  };
}

export function driverStateOf(record: UpgradeRecord): DriverState {
  const { port = 0, leader = 0, notes = {} } = record;
  return { port, leader, notes, hasSwitched: 'promotedRunId' in record && record.promotedRunId !== undefined };
}

/** An Upgrade and the objects around it, from one round of fresh reads. Our own writes are put in as they are made. */
export class ClusterState {
  /** Whatever has each side's name. */
  readonly named: Record<Colour, StatefulSet | undefined> = { blue: undefined, green: undefined };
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
    const needsClaims = stage === 'Provisioning' || stage === 'Committing';
    const [blueSet, greenSet, pods, services, claims] = await Promise.all([
      client.get<StatefulSet>({ resource: KNOWN.StatefulSet, namespace, name: blue.name }),
      client.get<StatefulSet>({ resource: KNOWN.StatefulSet, namespace, name: green.name }),
      client.list<Pod>({ resource: KNOWN.Pod, namespace, labelSelector: podSelector }),
      client.list<Service>({ resource: KNOWN.Service, namespace }),
      needsClaims ? client.list({ resource: KNOWN.PersistentVolumeClaim, namespace }) : { items: [] },
    ]);
    Object.assign(cluster.named, { blue: blueSet, green: greenSet });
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
    return driverStateOf(this.record);
  }

  isOurs(object: KubeObject | undefined): boolean {
    return object?.metadata?.annotations?.[MADE_BY_ANNOTATION] === this.upgrade.metadata.uid;
  }

  /** The StatefulSet that was there when the upgrade began, or that the upgrade made; not one that only has its name. */
  statefulSet(colour: Colour): StatefulSet | undefined {
    const [found, uid] = [this.named[colour], this.record[colour]?.uid];
    return (uid === undefined ? this.isOurs(found) : found?.metadata?.uid === uid) ? found : undefined;
  }

  link(colour: Colour): Service | undefined {
    const service = this.services.get(linkName(this.record[colour]?.name ?? ''));
    return this.isOurs(service) ? service : undefined;
  }

  side(colour: Colour): Side | undefined {
    const statefulSet = this.statefulSet(colour);
    return statefulSet && sideOf(statefulSet, this.pods, this.link(colour)?.spec?.clusterIP);
  }

  selectorFor({ name, selector, staysWith }: MovedService, to: Colour | 'original'): Selector | undefined {
    if (to === 'original') return selector;
    const side = this.side(!staysWith ? to : staysWith === this.record.green?.name ? 'green' : 'blue');
    if (staysWith && !side) {
      // Between a StatefulSet and its successor, any selector will do that keeps the other side out.
      const live = this.services.get(name)?.spec?.selector;
      return sameJson(live, selector) ? { ...selector, [POD_NAME]: `${staysWith}-${this.driverState.leader}` } : live;
    }
    return side && pinnedSelector(selector, side.statefulSet, side.pods, this.driverState.leader);
  }
}
