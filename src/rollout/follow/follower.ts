import { allDone } from '../../base/all-done.js';
import { sameJson } from '../../base/equality.js';
import type { Client } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { isBuiltIn } from '../../verdict/resources/kinds.js';
import type { ReleaseState } from '../../verdict/resources/types.js';
import { asResource } from '../../verdict/summary.js';
import type { AnyVerdict } from '../../verdict/types.js';
import type { Run } from '../run.js';
import { withLogs } from './logs.js';
import { Observer } from './observer.js';
import { PodSecrets } from './pod-secrets.js';
import type { ResourceTarget } from './resource-target.js';
import { ResourceTracker } from './resource-tracker.js';
import type { Track } from './track.js';
import { hasEnded } from './track.js';
import type { RolloutTarget } from './tracker.js';
import { RolloutTracker } from './tracker.js';

export type FollowTarget = RolloutTarget | ResourceTarget;
export type Tracker = RolloutTracker | ResourceTracker;

export interface FollowOptions {
  /** False for one look, with no waiting. */
  watch?: boolean | undefined;
  /** Stop as soon as one workload has failed or been superseded. */
  failFast?: boolean | undefined;
  /** Keep judging complete workloads until this time, on the API server's clock. */
  holdUntil?: number;
  /** The targets are parts of one release, and so may be waiting for each other. */
  isRelease?: boolean;
  /** Report no progress. */
  quiet?: boolean;
  /** Wait for no verdict, only until each rollout has begun and nothing holds it up. */
  untilUnderWay?: boolean;
}

/** Each round passes over every track, so where there are many, changes are gathered for some milliseconds first. */
const GATHERING_PER_TRACK = 0.25;
const LONGEST_GATHERING = 500;
const ALONE: ReleaseState = { isBusy: false, isStarting: false };

/**
 * Judges objects from a watch cache as it changes. No verdict stands on watches alone: they can go silent, and the
 * watches of two kinds can be out of step. So each is confirmed by listing again.
 */
export class Follower {
  readonly tracks: Tracker[];
  readonly #observer: Observer;
  readonly #secrets: PodSecrets;
  readonly #dependents = new Map<string, Set<Track>>();
  readonly #told = new Map<Track, AnyVerdict>();
  /** While the cache holds nothing but a fresh read: the time at which that began. */
  #freshAsOf: number | undefined;
  #nextEarlyRefresh = 0;
  #isOutOfTime = false;
  /** What each track was last told of the others. */
  readonly #others = new Map<Track, ReleaseState>();

  constructor(
    private readonly run: Run,
    targets: readonly FollowTarget[],
    private readonly options: FollowOptions,
  ) {
    this.#secrets = new PodSecrets(run.client, (message) => run.emit({ type: 'warning', message }));
    this.tracks = targets.map((target) =>
      'workload' in target ? new RolloutTracker(target) : new ResourceTracker(target),
    );
    const workloads = targets.flatMap((target) => ('workload' in target ? [target.workload] : []));
    this.#observer = new Observer(run.client)
      .include(workloads, { workloads: true, pods: true, revisions: false })
      .includeResources(targets.filter((target) => 'context' in target));
  }

  /** Finds the custom kinds that have no status to wait for. */
  async discover(client: Client): Promise<void> {
    const discovery = new Discovery(client);
    const custom = this.tracks
      .filter((track) => track instanceof ResourceTracker)
      .filter(({ target }) => !isBuiltIn(target.object));
    await allDone(
      custom.map(async (track) => {
        track.hasStatus = await discovery.hasStatus(track.target.address.resource);
      }),
    );
  }

  /** The look that decides, once the time is up. */
  lastLook(client: Client): Promise<void> {
    this.#isOutOfTime = true;
    this.#others.clear();
    return this.look(client);
  }

  /** Reads everything afresh and judges it. */
  async look(client: Client): Promise<void> {
    const began = client.now();
    this.#freshAsOf = undefined;
    await this.#observer.cache.refresh(client);
    this.#freshAsOf = began;
    // In a large fleet, confirming each failure at once would leave time for nothing but lists.
    this.#nextEarlyRefresh = client.now() + 4 * (client.now() - began);
    await this.#judge(client);
    await Promise.all(
      this.#open.filter((track) => hasEnded(track) && track.stuck.length === 0).map((track) => this.#finalize(track)),
    );
  }

  async wait(client: Client): Promise<void> {
    await this.look(client);
    for (;;) {
      const hasNews = this.#open.some(hasEnded);
      // Read once: a hold that ended between two readings would be neither over nor waited for.
      const judgedAt = this.#freshAsOf ?? client.now();
      const isOver = this.#isOver(judgedAt);
      if (isOver && this.#freshAsOf !== undefined) return;
      if (isOver || (hasNews && client.now() >= this.#nextEarlyRefresh)) {
        await this.look(client);
        continue;
      }
      this.tell(this.tracks.filter((track) => track.isFinal || !hasEnded(track)));
      const { holdUntil = 0 } = this.options;
      const ownTimes = [hasNews && this.#nextEarlyRefresh, holdUntil > judgedAt && holdUntil];
      const wakeAt = [...this.tracks.map(({ dueAt }) => dueAt), ...ownTimes].reduce(
        (first: number, time) => (time === false ? first : Math.min(first, time)),
        Number.POSITIVE_INFINITY,
      );
      this.#freshAsOf = undefined;
      await this.#observer.cache.nextChange(wakeAt - client.now(), client.signal);
      const gathering = Math.min(this.tracks.length * GATHERING_PER_TRACK, LONGEST_GATHERING);
      if (gathering >= 1) await client.clock.sleep(gathering, client.signal);
      await this.#judge(client);
    }
  }

  async finish(): Promise<void> {
    await Promise.all(this.#open.map((track) => this.#finalize(track)));
  }

  close(): void {
    this.#observer.cache.close();
  }

  tell(tracks: readonly Track[]): void {
    for (const track of this.options.quiet ? [] : tracks) {
      if (track.stuck.length > 0 && hasEnded(track)) continue;
      const told = this.#told.get(track);
      if (told === track.verdict || sameJson(told, track.verdict)) continue;
      this.#told.set(track, track.verdict);
      const { report } = track;
      if (report)
        this.run.emit(
          report.apiVersion
            ? { type: 'resource', resource: asResource(report) }
            : { type: 'workload', workload: report },
        );
    }
  }

  get #open(): Track[] {
    return this.tracks.filter(({ isFinal }) => !isFinal);
  }

  #isOver(now: number): boolean {
    const { failFast, holdUntil = 0, untilUnderWay } = this.options;
    if (this.#open.some(({ stuck }) => stuck.length > 0)) return true;
    if (failFast && this.tracks.some(hasEnded)) return true;
    const isSettled = ({ verdict, isUnderWay }: Track) =>
      verdict.outcome !== 'progressing' || (untilUnderWay && isUnderWay);
    return this.tracks.every(isSettled) && now >= holdUntil;
  }

  async #finalize(track: Track): Promise<void> {
    track.isFinal = true;
    track.verdict = await withLogs(this.run.client, track.verdict, track.pods);
  }

  /** Judges what has changed or come due, and reads what the verdicts ask for. */
  async #judge(client: Client): Promise<void> {
    const { cache } = this.#observer;
    for (;;) {
      const now = this.#freshAsOf ?? client.now();
      const changed = [...cache.takeChanges()].flatMap((key) => [...(this.#dependents.get(key) ?? [])]);
      const due = this.tracks.filter(({ dueAt }) => dueAt <= now);
      const judged = new Set([...changed, ...due].filter(({ isFinal }) => !isFinal));
      for (const track of judged) this.#judgeOne(track, now);
      for (let told = this.#withNewsOfOthers(); told.length > 0; told = this.#withNewsOfOthers()) {
        for (const track of told) {
          this.#judgeOne(track, now);
          judged.add(track);
        }
      }
      const troubled = [...judged].filter(({ verdict }) => verdict.causes.length > 0);
      await Promise.all(troubled.map(({ verdict, podSpec }) => this.#secrets.learnFor(verdict, podSpec)));
      if (cache.isLoaded) break;
      await cache.load(client);
    }
  }

  /** The tracks for which the rest of the release now stands otherwise than when they were judged. */
  #withNewsOfOthers(): Track[] {
    const shares = this.tracks.map((track) => (this.options.isRelease ? track.share : ALONE));
    const [busy = 0, starting = 0] = (['isBusy', 'isStarting'] as const).map(
      (flag) => shares.filter((share) => share[flag]).length,
    );
    return this.tracks.filter((track, i) => {
      const others = { isBusy: busy > Number(shares[i]?.isBusy), isStarting: starting > Number(shares[i]?.isStarting) };
      const told = this.#others.get(track) ?? (this.#isOutOfTime ? undefined : ALONE);
      if (track.isFinal || (told?.isBusy === others.isBusy && told.isStarting === others.isStarting)) return false;
      this.#others.set(track, others);
      return true;
    });
  }

  #judgeOne(track: Track, now: number): void {
    for (const key of track.keys) {
      const tracks = this.#dependents.get(key);
      if (tracks?.delete(track) && tracks.size === 0) this.#dependents.delete(key);
    }
    const others = this.#others.get(track) ?? ALONE;
    track.judge(this.#observer, { limits: this.run.limits, now, others, isOutOfTime: this.#isOutOfTime });
    for (const key of track.keys) this.#dependents.set(key, (this.#dependents.get(key) ?? new Set()).add(track));
    const needs = track.needs;
    if (needs?.events) this.#observer.includeEvents(track.verdict.namespace);
    if (needs?.nodes) this.#observer.includeNodes();
  }
}
