import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../../base/all-done.js';
import type { Clock } from '../../../base/clock.js';
import {
  type Driver,
  type DriverContext,
  type DriverFindings,
  type DriverState,
  EngineError,
  findings,
  type Pair,
  reasonOf,
  type Side,
  type SideObservations,
  type Sides,
} from '../driver.js';
import { delay } from '../timing.js';
import { engineContainer } from './connection/container.js';
import { type Cluster, Servers } from './connection/server.js';
import { nodeBypasses } from './fence/bypass.js';
import { stickyClients } from './fence/clients.js';
import { evictPastFence, lowerFence, raiseFence } from './fence/ip-filter.js';
import { probeSources } from './fence/probes.js';
import { Copier, SLICE } from './migration/backfill.js';
import {
  cachesOn,
  copyCounters,
  copyLateCounts,
  copySchemas,
  copyScripts,
  createMissingCaches,
} from './migration/definitions.js';
import { Mirror } from './migration/mirror.js';
import { disconnect, ensureLink, linksOf } from './migration/remote-store.js';
import { podsWithDeadLink } from './migration/remote-store-check.js';
import { hasRestarted, incarnationOf, notesOn, noting, setupIn } from './notes.js';
import { judgeCaches } from './preflight/caches.js';
import { inspect } from './preflight/inspect.js';
import { membersOf, type Reading, read, readThrough } from './status.js';
import { blueView, greenView } from './view.js';

/** It holds only while its target stays fenced, and neither side restarts. */
interface Mirroring {
  mirror: Mirror;
  /** The sides' incarnations. */
  from: string;
  to: string;
  isDrained: boolean;
  /** As they were copied in the last pass. */
  counters?: ReadonlyMap<string, bigint>;
}

/** For how long after a rehearsal a switch is taken to be under way, in milliseconds. */
const HURRY = 5000;
/** The first read through a link opens its connections, in a Java that has not yet run that code. */
const WARM_UP = 15_000;
/** kube-proxy may put a change off for a second. */
const PROXY_LAG = 1500;

/** Infinispan, by Hot Rod rolling upgrade: a cache that can be linked gets its data after the traffic. */
export class InfinispanDriver implements Driver {
  readonly #client: DriverContext['client'];
  readonly #clock: Clock;
  readonly #servers: Servers;
  readonly #copier: Copier;
  /** The API server's time. Entries expire by the cluster's clocks, and this machine's may be off. */
  readonly #now: () => number;
  /** As last observed. A fence has to admit the other side. */
  #sides: Sides = { blue: undefined, green: undefined };
  #green: Reading | undefined;
  #mirror: Mirroring | undefined;
  /** Of the switch just made, where REST clients on nodes could pass its fence. */
  #bypassed: { mirroring: Mirroring; from: Cluster; to: Cluster } | undefined;
  #hurriesUntil = 0;

  constructor(surroundings: DriverContext) {
    this.#now = () => surroundings.client.now();
    this.#client = surroundings.client;
    this.#clock = surroundings.clock;
    this.#servers = new Servers(surroundings);
    this.#copier = new Copier(this.#clock, this.#now);
  }

  containerOf(pod: PodSpec): string | undefined {
    return engineContainer(pod)?.name;
  }

  discoveryBy(service: string, namespace: string): RegExp {
    return new RegExp(
      `(?<=query\\W{1,4})${service}(?![\\w-])|(?<![\\w.-])${service}(?=\\.(${namespace}(?![\\w-])|\\$))`,
      'gi',
    );
  }

  inspect(blue: Side, plannedGreen: StatefulSet) {
    return inspect(this.#client, this.#servers, blue, plannedGreen);
  }

  async observe(sides: Sides, memo: DriverState): Promise<SideObservations> {
    this.#sides = sides;
    this.#servers.keepOnly([...(sides.blue?.pods ?? []), ...(sides.green?.pods ?? [])]);
    const earlier = this.#clock.monotonic() < this.#hurriesUntil ? this.#green : undefined;
    const isShaken = [sides.blue, sides.green].some((side) => side && hasRestarted(side, memo));
    const look = async (side: Side | undefined, isGreen: boolean) =>
      side
        ? read(await this.#cluster(side, memo), side, isGreen, memo, isShaken, isGreen ? earlier : undefined)
        : 'it does not exist';
    const looks = await Promise.all([look(sides.blue, false).catch(reasonOf), look(sides.green, true).catch(reasonOf)]);
    const [blue, green] = looks.map((one) => (typeof one === 'string' ? undefined : one));
    this.#green = green;
    // A side that has restarted may lack entries that no one removed.
    if (![blue, green].some((one) => one?.incarnation === this.#bypassed?.mirroring.from)) this.#bypassed = undefined;
    const waiting = [blue, green].filter((one) => one?.fence === 'up').map((one) => one?.incarnation);
    if (!waiting.includes(this.#mirror?.to) || ![blue, green].some((one) => one?.incarnation === this.#mirror?.from))
      this.#mirror = undefined;
    if (this.#mirror && waiting.length < 2) this.#mirror.isDrained = false;
    const { mirror = { backlog: 'the caches', bytes: 0 }, isDrained = false } = this.#mirror ?? {};
    const known = { memo, now: this.#now(), mirror, isDrained };
    return {
      blue: blue ? { view: blueView(blue, green, known) } : { reason: String(looks[0]) },
      green: green ? { view: greenView(green, blue, known) } : { reason: String(looks[1]) },
    };
  }

  async compare(pair: Pair): Promise<DriverFindings> {
    const { from, to } = await this.#clusters(pair);
    const [blue, green] = await Promise.all([membersOf(from), membersOf(to)]);
    const isMixed = blue.members.length > from.length || green.members.length > to.length;
    return findings({
      errors: isMixed ? ["green's pods have joined another cluster; they must find each other by DNS alone"] : [],
    });
  }

  async replicate(pair: Pair): Promise<DriverFindings> {
    const { from, to } = await this.#clusters(pair);
    const incarnation = incarnationOf(pair.to);
    const { linked = { incarnation, at: undefined, caches: undefined } } = notesOn(pair.to, pair);
    if (linked.incarnation !== incarnation) {
      const probes = 'If its probes failed, name their addresses in the annotation rollwright.dev/probe-sources';
      return findings({
        errors: [`a pod of green has restarted and lost its link, which cannot be made again. ${probes}`],
      });
    }
    await this.seal(pair.to, pair);
    const faults = [...(await copySchemas(from[0], to[0])), ...(await copyScripts(from[0], to[0]))];
    if (faults.length > 0) return findings({ errors: faults });
    await createMissingCaches(from[0], to[0]);
    const { errors, linkable } = await judgeCaches(from, to);
    if (errors.length > 0) return findings({ errors: errors });
    const caches = linked.caches ?? linkable;
    for (const cache of caches) await ensureLink(from, to, cache, pair.from.address ?? '', pair.port);
    return findings({
      notes: noting(pair.to, pair, {
        linked: { incarnation, at: linked.at ?? this.#now(), caches },
        deadLinks: [],
      }),
    });
  }

  async rehearse(pair: Pair): Promise<DriverFindings> {
    const { from, to } = await this.#clusters(pair);
    if (!this.#isGreen(pair.to) && !notesOn(pair.from, pair).deadLinks) {
      const proof = await this.#findDeadLinks(to, from, pair.from, pair);
      if (proof.warnings.length > 0) return proof;
    }
    const errors = [
      ...(await copySchemas(from[0], to[0])),
      ...(await copyScripts(from[0], to[0])),
      ...(await judgeCaches(from)).errors,
    ];
    if (this.#isGreen(pair.to)) {
      errors.push(...(await nodeBypasses(this.#client, pair.from, setupIn(pair))));
      errors.push(...(await stickyClients(from, pair.from, pair.to)));
      const present = await cachesOn(from[0]);
      const dropped = this.#linked(pair).find((cache) => !present.includes(cache));
      if (dropped) return findings({ errors: [`the cache "${dropped}" was deleted after green was linked to it`] });
      await readThrough(to, this.#linked(pair), WARM_UP);
    }
    const { mirror } = await this.#mirrorFor(pair);
    await mirror.catchUp();
    this.#hurriesUntil = this.#clock.monotonic() + HURRY;
    const [fromNotes, toNotes] = [pair.from, pair.to].map((side) =>
      noting(side, pair, { rehearsed: incarnationOf(side) }),
    );
    return findings({ errors: errors, notes: { ...fromNotes, ...toNotes } });
  }

  async fence(pair: Pair): Promise<void> {
    const mirroring = this.#mirror;
    // Another process began this switch. Copying everything now would stop the writes for all that time.
    if (!mirroring) throw new EngineError('the copy has to be made again');
    const { from, to } = await this.#clusters(pair);
    await this.seal(pair.from, pair);
    await this.evict(pair.from, pair);
    // This comes first, since it fails where the target has been opened meanwhile.
    await mirroring.mirror.catchUp();
    const green = this.#isGreen(pair.to) ? to : from;
    const counters = copyCounters(from[0], to[0]);
    await allDone<unknown>([counters, readThrough(green, this.#linked(pair))]);
    mirroring.counters = await counters;
    mirroring.isDrained = true;
  }

  async seal(side: Side, memo: DriverState): Promise<void> {
    this.#bypassed = undefined;
    await raiseFence(await this.#cluster(side, memo), side, this.#otherThan(side), setupIn(memo));
  }

  async open(side: Side, memo: DriverState): Promise<void> {
    await lowerFence(await this.#cluster(side, memo), setupIn(memo));
  }

  async promote(pair: Pair): Promise<void> {
    if (probeSources(pair.from, setupIn(pair)).length > 0) {
      this.#bypassed = this.#mirror && { mirroring: this.#mirror, ...(await this.#clusters(pair)) };
      // A late write to a linked cache cannot be found afterwards. It is safe until green is opened or disconnected.
      if (this.#linked(pair).length > 0) {
        await delay(this.#clock, PROXY_LAG);
        await this.evict(pair.from, pair).catch(reasonOf);
      }
    }
    // An entry that expired on green would otherwise take blue's newer one with it.
    if (this.#isGreen(pair.from)) await disconnect(await this.#cluster(pair.from, pair)).catch(reasonOf);
    await this.open(pair.to, pair);
  }

  async evict(side: Side, memo: DriverState): Promise<number> {
    return evictPastFence(await this.#cluster(side, memo), side, this.#otherThan(side), memo.port, setupIn(memo));
  }

  async copyLateWrites(): Promise<void> {
    if (!this.#bypassed) return;
    const { mirroring, from, to } = this.#bypassed;
    // A counter must not be added to twice, so this is tried once.
    this.#bypassed = undefined;
    await allDone([mirroring.mirror.copyLateWrites(), copyLateCounts(from[0], to[0], mirroring.counters)]);
  }

  async backfill(pair: Pair): Promise<DriverFindings> {
    if (!this.#isGreen(pair.to) || !pair.hasSwitched) {
      await (await this.#mirrorFor(pair)).mirror.advance(SLICE);
      return findings();
    }
    const { from, to } = await this.#clusters(pair);
    const { deadLinks, copy: state } = notesOn(pair.to, pair);
    if (!deadLinks) return this.#findDeadLinks(from, to, pair.to, pair);
    const copy = await this.#copier.slice(from, to, this.#linked(pair), deadLinks, incarnationOf(pair.to), state);
    const ifRestarted = (side: Side, risk: string) =>
      hasRestarted(side, pair) ? `a pod of statefulset/${side.name} restarted before the copy ended, so ${risk}` : [];
    const warnings = [
      ifRestarted(pair.from, 'entries that only it held are missing'),
      ifRestarted(pair.to, 'an entry that was removed since may come back'),
    ].flat();
    return findings({ warnings, notes: noting(pair.to, pair, { copy }) });
  }

  async cleanUp(staying: Side, leaving: Side | undefined, memo: DriverState): Promise<void> {
    const cutLoose = async (side: Side) => disconnect(await this.#cluster(side, memo));
    if (this.#isGreen(staying)) await cutLoose(staying);
    else if (leaving) await cutLoose(leaving).catch(reasonOf);
  }

  close(): void {
    this.#servers.close();
  }

  /** For a green that serves on links which were never proven. It is too late to repair one, so its copy starts over. */
  async #findDeadLinks(blue: Cluster, green: Cluster, side: Side, memo: DriverState): Promise<DriverFindings> {
    const present = await cachesOn(blue[0]);
    const deadLinks: string[] = [];
    for (const [cache, pods] of await linksOf(green, this.#linked(memo))) {
      const looksMade = present.includes(cache) && pods.length === green.length;
      if (looksMade && (await podsWithDeadLink(blue, green, cache)).length > 0) deadLinks.push(cache);
    }
    return findings({
      warnings: deadLinks.map(
        (cache) =>
          `the link of the cache "${cache}" has never worked, so its entries are copied from blue now; one that was removed since the switch comes back`,
      ),
      notes: noting(side, memo, { deadLinks, ...(deadLinks.length > 0 && { copy: undefined }) }),
    });
  }

  #linked(memo: DriverState): string[] {
    return (this.#sides.green && notesOn(this.#sides.green, memo).linked?.caches) ?? [];
  }

  async #mirrorFor(pair: Pair): Promise<Mirroring> {
    const { from, to } = await this.#clusters(pair);
    this.#mirror ??= {
      mirror: new Mirror(from, to, this.#linked(pair), setupIn(pair), this.#clock, this.#now),
      from: incarnationOf(pair.from),
      to: incarnationOf(pair.to),
      isDrained: false,
    };
    return this.#mirror;
  }

  #isGreen({ name }: Side): boolean {
    return name === this.#sides.green?.name;
  }

  #otherThan(side: Side): Side | undefined {
    return this.#isGreen(side) ? this.#sides.blue : this.#sides.green;
  }

  #cluster(side: Side, { port }: DriverState): Promise<Cluster> {
    return this.#servers.of(side, port);
  }

  async #clusters(pair: Pair): Promise<Record<'from' | 'to', Cluster>> {
    const [from, to] = await Promise.all([this.#cluster(pair.from, pair), this.#cluster(pair.to, pair)]);
    return { from, to };
  }
}
