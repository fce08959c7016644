import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../../base/all-done.js';
import type { Clock } from '../../../base/clock.js';
import type { UpgradeSpec } from '../../resource/schema.js';
import { maxPauseOf } from '../../resource/upgrade.js';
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
import { hotRodClientErrors } from './fence/clients.js';
import { Fence, type FenceTarget } from './fence/fence.js';
import { probeSources } from './fence/probes.js';
import { Firewalls } from './firewall/choice.js';
import { Backfill, SLICE_DURATION } from './migration/backfill.js';
import {
  copyCounters,
  copyLateIncrements,
  copySchemas,
  copyScripts,
  createMissingCaches,
  removeDeletedCounters,
} from './migration/definitions.js';
import { Mirror } from './migration/mirror.js';
import { readThroughCachesFor } from './migration/read-through.js';
import { disconnectSource, ensureRemoteStore, findBrokenRemoteStores } from './migration/remote-store.js';
import {
  certificatesNote,
  certificatesOf,
  fenceSetupOf,
  firewallNote,
  firewallOptionsOf,
  hasRestarted,
  isCopyFinished,
  runIdOf,
  sideNotesOf,
  updatedSideNotes,
} from './notes.js';
import { checkCaches } from './preflight/caches.js';
import { inspect } from './preflight/inspect.js';
import { maxIdleNotes, switchErrors } from './preflight/rehearsal.js';
import { type ClusterStatus, clusterViewOf, readStatus, readThrough } from './status.js';
import { blueView, greenView } from './view.js';

/** It holds only while its target stays fenced, and neither side restarts. */
interface MirrorState {
  mirror: Mirror;
  /** The sides' run ids. */
  from: string;
  to: string;
  isDrained: boolean;
  /** For a forced rollback, which does not rely on the remote stores. */
  isRefill?: boolean;
  /** As they were copied in the last pass. */
  counters?: ReadonlyMap<string, bigint>;
}

/** For how long after a rehearsal a switch is taken to be under way, in milliseconds. */
const SWITCHOVER_WINDOW = 5000;
/** The first read through a remote store opens its connections, in a Java that has not yet run that code. */
const WARM_UP = 15_000;
/** kube-proxy may put a change off for a second. */
const PROXY_LAG = 1500;

/** Infinispan, by Hot Rod rolling upgrade: a cache that is too large to mirror gets its data after the traffic. */
export class InfinispanDriver implements Driver {
  readonly #client: DriverContext['client'];
  readonly #clock: Clock;
  readonly #servers: Servers;
  readonly #backfill: Backfill;
  readonly #firewalls: Firewalls;
  readonly #fence: Fence;
  /** The API server's time. Entries expire by the cluster's clocks, and this machine's may be off. */
  readonly #now: () => number;
  /** As last observed. A fence has to admit the other side. */
  #sides: Sides = { blue: undefined, green: undefined };
  #green: ClusterStatus | undefined;
  #mirror: MirrorState | undefined;
  /** Of the switch just made. Its fence admits loopback, and may admit REST clients on nodes. */
  #bypassed: { mirroring: MirrorState; from: Cluster; to: Cluster } | undefined;
  #switchoverUntil = 0;

  constructor(context: DriverContext) {
    this.#now = () => context.client.now();
    this.#client = context.client;
    this.#clock = context.clock;
    this.#servers = new Servers(context);
    this.#firewalls = new Firewalls(context);
    this.#fence = new Fence(this.#firewalls, this.#clock);
    this.#backfill = new Backfill(this.#clock, this.#now);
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

  inspect(blue: Side, plannedGreen: StatefulSet, spec: UpgradeSpec) {
    return inspect(this.#client, this.#servers, this.#firewalls, blue, plannedGreen, maxPauseOf(spec));
  }

  async observe(sides: Sides, state: DriverState): Promise<SideObservations> {
    this.#sides = sides;
    this.#servers.keepOnly([...(sides.blue?.pods ?? []), ...(sides.green?.pods ?? [])]);
    const earlier = this.#clock.monotonic() < this.#switchoverUntil ? this.#green : undefined;
    const hasAnyRestarted = [sides.blue, sides.green].some((side) => side && hasRestarted(side, state));
    const readSide = async (side: Side | undefined, isGreen: boolean): Promise<ClusterStatus | string> => {
      if (!side) return 'it does not exist';
      const cluster = await this.#cluster(side, state);
      const status = await readStatus(cluster, side, isGreen, state, hasAnyRestarted, isGreen ? earlier : undefined);
      const isLeftBlocked = status.fence === 'down' && (await this.#fence.isLeftBlocked(side, state));
      return isLeftBlocked ? { ...status, fence: 'partly' } : status;
    };
    const results = await Promise.all([
      readSide(sides.blue, false).catch(reasonOf),
      readSide(sides.green, true).catch(reasonOf),
    ]);
    const [blue, green] = results.map((one) => (typeof one === 'string' ? undefined : one));
    this.#green = green;
    // A side that has restarted may lack entries that no one removed.
    if (![blue, green].some((one) => one?.runId === this.#bypassed?.mirroring.from)) this.#bypassed = undefined;
    const waiting = [blue, green].filter((one) => one?.fence === 'up').map((one) => one?.runId);
    if (!waiting.includes(this.#mirror?.to) || ![blue, green].some((one) => one?.runId === this.#mirror?.from))
      this.#mirror = undefined;
    if (this.#mirror && waiting.length < 2) this.#mirror.isDrained = false;
    const { mirror = { backlog: 'the caches', bytes: 0 }, isDrained = false, isRefill = false } = this.#mirror ?? {};
    const known = { state, now: this.#now(), mirror, isDrained, isRefill };
    return {
      blue: blue ? { view: blueView(blue, green, known) } : { reason: String(results[0]) },
      green: green ? { view: greenView(green, blue, known) } : { reason: String(results[1]) },
    };
  }

  async compare(pair: Pair): Promise<DriverFindings> {
    const { from, to } = await this.#clusters(pair);
    const [blue, green] = await Promise.all([clusterViewOf(from), clusterViewOf(to)]);
    const isMixed = blue.members.length > from.length || green.members.length > to.length;
    if (isMixed)
      return findings({ errors: ["green's pods have joined another cluster; they must find each other by DNS alone"] });
    const allowed = firewallOptionsOf(pair, 'allowed');
    if (!allowed) return findings();
    const proven = await this.#firewalls.provenOn(pair, allowed, probeSources(pair.to, fenceSetupOf(pair), 'firewall'));
    return findings({
      errors: await hotRodClientErrors(from, pair.from, pair.to, proven),
      notes: firewallNote('proven', proven),
    });
  }

  async replicate(pair: Pair): Promise<DriverFindings> {
    const { from, to } = await this.#clusters(pair);
    const incarnation = runIdOf(pair.to);
    const { linked = { incarnation, at: undefined, caches: undefined } } = sideNotesOf(pair.to, pair);
    if (linked.incarnation !== incarnation) {
      const probes = 'If its probes failed, name their addresses in the annotation rollwright.dev/probe-sources';
      const loss = linked.caches?.length ? ' and lost its remote store, which cannot be added again' : '';
      return findings({ errors: [`a pod of green has restarted${loss}. ${probes}`] });
    }
    await this.seal(pair.to, pair);
    const rejected = [...(await copySchemas(from[0], to[0])), ...(await copyScripts(from[0], to[0]))];
    if (rejected.length > 0) return findings({ errors: rejected });
    await createMissingCaches(from[0], to[0]);
    const { errors, linkableCaches } = await checkCaches(from, to);
    if (errors.length > 0) return findings({ errors });
    // An earlier try may have chosen other caches, and a mirrored one must have no remote store.
    if (!linked.caches) await disconnectSource(to);
    const caches = linked.caches ?? (await readThroughCachesFor(from, linkableCaches, pair));
    for (const cache of caches) await ensureRemoteStore(from, to, cache, pair.from.address ?? '', pair.port);
    const at = linked.at ?? this.#now();
    return findings({ notes: updatedSideNotes(pair.to, pair, { linked: { incarnation, at, caches }, deadLinks: [] }) });
  }

  async rehearse(pair: Pair): Promise<DriverFindings> {
    const { from, to } = await this.#clusters(pair);
    const errors = [
      ...(await copySchemas(from[0], to[0])),
      ...(await copyScripts(from[0], to[0])),
      ...(await checkCaches(from)).errors,
    ];
    if (this.#isGreen(pair.to)) {
      errors.push(...(await switchErrors(this.#client, from, pair, this.#readThroughCaches(pair))));
      if (errors.length > 0) return findings({ errors });
      await readThrough(to, this.#readThroughCaches(pair), WARM_UP);
    } else if (!this.#mirror?.isRefill) {
      if (!sideNotesOf(pair.from, pair).deadLinks) {
        const proof = await findBrokenRemoteStores(to, from, pair.from, pair);
        if (proof.warnings.length > 0) return proof;
      }
      const found = await maxIdleNotes(to, this.#readThroughCaches(pair));
      if (found.cacheWithMaxIdle) return findings({ notes: updatedSideNotes(pair.to, pair, found) });
    }
    await this.#fence.prepare(pair.to, 'unblock', pair);
    const preparing = this.#fence.prepare(pair.from, 'block', pair);
    await (this.#isGreen(pair.from) ? preparing.catch(reasonOf) : preparing);
    const { mirror } = await this.#mirrorFor(pair);
    await mirror.catchUp('rehearsal');
    this.#switchoverUntil = this.#clock.monotonic() + SWITCHOVER_WINDOW;
    const [fromNotes, toNotes] = [pair.from, pair.to].map((side) =>
      updatedSideNotes(side, pair, { rehearsed: runIdOf(side) }),
    );
    // What blue will not take does not stand in the way back.
    return findings({
      warnings: errors,
      notes: { ...fromNotes, ...toNotes, ...certificatesNote(this.#servers.certificates) },
    });
  }

  /** All caches are mirrored, unless green still needs its remote stores. */
  async refill(pair: Pair): Promise<void> {
    const isWhole = isCopyFinished(pair.from, pair);
    // Infinispan cannot iterate over a cache with a remote store.
    if (isWhole) await disconnectSource(await this.#cluster(pair.from, pair));
    this.#mirror = { ...(await this.#newMirror(pair, isWhole ? [] : this.#readThroughCaches(pair))), isRefill: true };
  }

  async fence(pair: Pair): Promise<void> {
    const mirroring = this.#mirror;
    // Another process began this switch. Copying everything now would stop the writes for all that time.
    if (!mirroring) throw new EngineError('the copy has to be made again');
    const { from, to } = await this.#clusters(pair);
    this.#bypassed = undefined;
    await this.#fence.raiseForSwitch(await this.#fenceOf(pair.from, pair));
    // This comes first, since it fails where the target has been opened meanwhile.
    await mirroring.mirror.catchUp('last');
    const green = this.#isGreen(pair.to) ? to : from;
    const counters = copyCounters(from[0], to[0]);
    const removals = this.#isGreen(pair.from) ? [removeDeletedCounters(from[0], to[0])] : [];
    const linked = mirroring.isRefill ? [] : this.#readThroughCaches(pair);
    await allDone<unknown>([counters, ...removals, readThrough(green, linked)]);
    mirroring.counters = await counters;
    mirroring.isDrained = true;
  }

  async seal(side: Side, state: DriverState): Promise<void> {
    this.#bypassed = undefined;
    await this.#fence.raise(await this.#fenceOf(side, state));
  }

  async open(side: Side, state: DriverState): Promise<void> {
    await this.#fence.lower(await this.#fenceOf(side, state));
  }

  async promote(pair: Pair): Promise<void> {
    // At a second try the mirror is gone, since its target is partly open.
    if (this.#mirror) this.#bypassed = { mirroring: this.#mirror, ...(await this.#clusters(pair)) };
    const admitsNodes =
      probeSources(pair.from, fenceSetupOf(pair)).length > 0 && this.#fence.probePauseLeft < PROXY_LAG;
    // A late write to a linked cache cannot be found afterwards. It is safe until green is opened or disconnected.
    if (admitsNodes && this.#readThroughCaches(pair).length > 0) {
      await delay(this.#clock, PROXY_LAG);
      await this.evict(pair.from, pair).catch(reasonOf);
    }
    // An entry that expired on green would otherwise take blue's newer one with it.
    if (this.#isGreen(pair.from)) await disconnectSource(await this.#cluster(pair.from, pair)).catch(reasonOf);
    await this.open(pair.to, pair);
  }

  async evict(side: Side, state: DriverState): Promise<number> {
    return this.#fence.evict(await this.#fenceOf(side, state));
  }

  async copyLateWrites(): Promise<void> {
    if (!this.#bypassed) return;
    const { mirroring, from, to } = this.#bypassed;
    // A counter must not be added to twice, so this is tried once.
    this.#bypassed = undefined;
    await allDone([mirroring.mirror.copyLateWrites(), copyLateIncrements(from[0], to[0], mirroring.counters)]);
  }

  async backfill(pair: Pair): Promise<DriverFindings> {
    if (!this.#isGreen(pair.to) || !pair.hasSwitched) {
      await (await this.#mirrorFor(pair)).mirror.advance(SLICE_DURATION);
      return findings();
    }
    const { from, to } = await this.#clusters(pair);
    if (!sideNotesOf(pair.to, pair).deadLinks) return findBrokenRemoteStores(from, to, pair.to, pair);
    const copy = await this.#backfill.slice(from, to, pair);
    const ifRestarted = (side: Side, risk: string) =>
      hasRestarted(side, pair) && this.#readThroughCaches(pair).length > 0
        ? `a pod of statefulset/${side.name} restarted before the copy ended, so ${risk}`
        : [];
    const warnings = [
      ifRestarted(pair.from, 'entries that only it held are missing'),
      ifRestarted(pair.to, 'an entry that was removed since may come back'),
    ].flat();
    const { cacheWithMaxIdle } = this.#backfill;
    const blueNotes = cacheWithMaxIdle === undefined ? {} : updatedSideNotes(pair.from, pair, { cacheWithMaxIdle });
    return findings({ warnings, notes: { ...blueNotes, ...updatedSideNotes(pair.to, pair, { copy }) } });
  }

  async cleanUp(staying: Side, leaving: Side | undefined, state: DriverState): Promise<void> {
    const disconnectSide = async (side: Side) => disconnectSource(await this.#cluster(side, state));
    if (this.#isGreen(staying)) await disconnectSide(staying);
    else if (leaving) await disconnectSide(leaving).catch(reasonOf);
    await this.#fence.remove(staying, state);
  }

  close(): void {
    this.#servers.close();
  }

  #readThroughCaches(state: DriverState): string[] {
    return (this.#sides.green && sideNotesOf(this.#sides.green, state).linked?.caches) ?? [];
  }

  async #mirrorFor(pair: Pair): Promise<MirrorState> {
    this.#mirror ??= await this.#newMirror(pair, this.#readThroughCaches(pair));
    return this.#mirror;
  }

  async #newMirror(pair: Pair, linked: readonly string[]): Promise<MirrorState> {
    const { from, to } = await this.#clusters(pair);
    return {
      mirror: new Mirror(from, to, linked, fenceSetupOf(pair), this.#clock, this.#now),
      from: runIdOf(pair.from),
      to: runIdOf(pair.to),
      isDrained: false,
    };
  }

  #isGreen({ name }: Side): boolean {
    return name === this.#sides.green?.name;
  }

  async #fenceOf(side: Side, state: DriverState): Promise<FenceTarget> {
    const isGreen = this.#isGreen(side);
    const other = isGreen ? this.#sides.blue : this.#sides.green;
    return { cluster: await this.#cluster(side, state), side, other, isGreen, state };
  }

  #cluster(side: Side, state: DriverState): Promise<Cluster> {
    for (const fingerprint of certificatesOf(state)) this.#servers.certificates.add(fingerprint);
    return this.#servers.of(side, state.port);
  }

  async #clusters(pair: Pair): Promise<Record<'from' | 'to', Cluster>> {
    const [from, to] = await Promise.all([this.#cluster(pair.from, pair), this.#cluster(pair.to, pair)]);
    return { from, to };
  }
}
