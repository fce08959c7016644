import { sameJson } from '../../base/equality.js';
import type { Client } from '../../kube/client.js';
import { KNOWN } from '../../kube/resources.js';
import { identify } from '../../verdict/judge.js';
import type { Verdict } from '../../verdict/types.js';
import { deadlineClient, withinDeadline } from '../deadline.js';
import type { Run } from '../run.js';
import { changeEvent } from '../run.js';
import { isServerError, unknownVerdict } from '../server-errors.js';
import { withLogs } from './logs.js';
import { Observer } from './observer.js';
import { PodSecrets } from './pod-secrets.js';
import { type RolloutTarget, RolloutTracker } from './tracker.js';

export interface FollowOptions {
  /** False for one look, with no waiting. */
  watch?: boolean | undefined;
  /** Stop as soon as one workload has failed or been superseded. */
  failFast?: boolean;
  /** Keep judging complete workloads until this time, on the API server's clock. */
  holdUntil?: number;
  /** Report no progress. */
  quiet?: boolean;
  /** Wait for no verdict, only until each rollout has begun and nothing holds it up. */
  untilUnderWay?: boolean;
}

/** Each round passes over every track, so where there are many, changes are gathered for some milliseconds first. */
const GATHERING_PER_TRACK = 0.25;
const LONGEST_GATHERING = 500;

/**
 * Judges workloads from a watch cache as it changes. No verdict stands on watches alone: they can go silent, and the
 * watches of two kinds can be out of step. So each is confirmed by listing again.
 */
class Follower {
  readonly tracks: RolloutTracker[];
  readonly #observer: Observer;
  readonly #secrets: PodSecrets;
  readonly #dependents = new Map<string, Set<RolloutTracker>>();
  readonly #told = new Map<RolloutTracker, Verdict>();
  /** While the cache holds nothing but a fresh read: the time at which that began. */
  #freshAsOf: number | undefined;
  #nextEarlyRefresh = 0;

  constructor(
    private readonly run: Run,
    targets: readonly RolloutTarget[],
    private readonly options: FollowOptions,
  ) {
    this.#secrets = new PodSecrets(run.client, (message) => run.emit({ type: 'warning', message }));
    this.tracks = targets.map((target) => new RolloutTracker(target));
    const workloads = targets.map(({ workload }) => workload);
    this.#observer = new Observer(run.client).include(workloads, { workloads: true, pods: true, revisions: false });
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
      this.#open.filter(({ hasEnded, stuck }) => hasEnded && stuck.length === 0).map((track) => this.#finalize(track)),
    );
  }

  async wait(client: Client): Promise<void> {
    await this.look(client);
    for (;;) {
      const hasNews = this.#open.some(({ hasEnded }) => hasEnded);
      const isOver = this.#isOver(this.#freshAsOf ?? client.now());
      if (isOver && this.#freshAsOf !== undefined) return;
      if (isOver || (hasNews && client.now() >= this.#nextEarlyRefresh)) {
        await this.look(client);
        continue;
      }
      this.tell(this.tracks.filter(({ hasEnded, isFinal }) => isFinal || !hasEnded));
      const { holdUntil = 0 } = this.options;
      const ownTimes = [hasNews && this.#nextEarlyRefresh, holdUntil > (this.#freshAsOf ?? client.now()) && holdUntil];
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

  tell(tracks: readonly RolloutTracker[]): void {
    for (const track of this.options.quiet ? [] : tracks) {
      if (track.stuck.length > 0 && track.hasEnded) continue;
      const told = this.#told.get(track);
      if (told === track.verdict || sameJson(told, track.verdict)) continue;
      this.#told.set(track, track.verdict);
      this.run.emit({ type: 'workload', workload: track.report });
    }
  }

  get #open(): RolloutTracker[] {
    return this.tracks.filter(({ isFinal }) => !isFinal);
  }

  #isOver(now: number): boolean {
    const { failFast, holdUntil = 0, untilUnderWay } = this.options;
    if (this.#open.some(({ stuck }) => stuck.length > 0)) return true;
    if (failFast && this.tracks.some(({ hasEnded }) => hasEnded)) return true;
    const isSettled = ({ verdict, isUnderWay }: RolloutTracker) =>
      verdict.outcome !== 'progressing' || (untilUnderWay && isUnderWay);
    return this.tracks.every(isSettled) && now >= holdUntil;
  }

  async #finalize(track: RolloutTracker): Promise<void> {
    track.isFinal = true;
    track.verdict = await withLogs(this.run.client, track.verdict, track.assessment?.podClasses.pods ?? []);
  }

  /** Judges what has changed or come due, and reads what the verdicts ask for. */
  async #judge(client: Client): Promise<void> {
    const { cache } = this.#observer;
    for (;;) {
      const now = this.#freshAsOf ?? client.now();
      const changed = [...cache.takeChanges()].flatMap((key) => [...(this.#dependents.get(key) ?? [])]);
      const due = this.tracks.filter(({ dueAt }) => dueAt <= now);
      const judged = [...new Set([...changed, ...due])].filter(({ isFinal }) => !isFinal);
      for (const track of judged) this.#judgeOne(track, now);
      const troubled = judged.filter(({ verdict }) => verdict.causes.length > 0);
      await Promise.all(
        troubled.map(({ verdict, target }) => this.#secrets.learnFor(verdict, target.workload.spec?.template?.spec)),
      );
      if (cache.isLoaded) break;
      await cache.load(client);
    }
  }

  #judgeOne(track: RolloutTracker, now: number): void {
    for (const key of track.keys) {
      const tracks = this.#dependents.get(key);
      if (tracks?.delete(track) && tracks.size === 0) this.#dependents.delete(key);
    }
    track.judge(this.#observer, this.run.limits, now);
    for (const key of track.keys) this.#dependents.set(key, (this.#dependents.get(key) ?? new Set()).add(track));
    const needs = track.assessment?.needs;
    if (needs?.events) this.#observer.includeEvents(track.verdict.namespace);
    if (needs?.nodes) this.#observer.includeNodes();
  }
}

/**
 * Follows workloads until all have their verdicts, or a fresh read shows stuck pods. It only reads. The tracks come back
 * in the order of the targets, and trouble with the API server is `unknown`.
 */
export async function observeRollouts(
  run: Run,
  targets: readonly RolloutTarget[],
  options: FollowOptions = {},
): Promise<RolloutTracker[]> {
  if (targets.length === 0) return [];
  const follower = new Follower(run, targets, options);
  try {
    if (options.watch === false) await follower.look(run.client);
    else if (!(await withinDeadline(run, (client) => follower.wait(client)))) {
      run.client.reconnect();
      await follower.look(deadlineClient(run));
    }
    follower.close();
    await follower.finish();
  } catch (error) {
    if (!isServerError(error)) throw error;
    for (const track of follower.tracks.filter(({ isFinal }) => !isFinal)) {
      const { revision, pods } = track.verdict;
      track.stuck = [];
      track.verdict = { ...unknownVerdict(track.target.workload, error), revision, pods };
    }
  } finally {
    follower.close();
  }
  follower.tell(follower.tracks);
  return follower.tracks;
}

/** The version keeps a pod that has become ready meanwhile from being deleted. */
async function deleteStuckPods({ client, emit }: Run, track: RolloutTracker): Promise<void> {
  for (const pod of track.stuck) {
    const { namespace, name } = identify(pod);
    const { uid, resourceVersion } = pod.metadata ?? {};
    const address = { resource: KNOWN.Pod, namespace, name };
    if (await client.delete(address, { uid, resourceVersion })) emit(changeEvent('deleted', address));
  }
}

/** Follows workloads to their verdicts, which come back in the same order, and deletes stuck pods on the way. */
export async function follow(
  run: Run,
  targets: readonly RolloutTarget[],
  options: FollowOptions = {},
): Promise<Verdict[]> {
  const tracks = await observeRollouts(run, targets, options);
  if (tracks.every(({ stuck }) => stuck.length === 0) || run.client.clock.monotonic() >= run.deadline)
    return tracks.map(({ report }) => report);
  const free = async (track: RolloutTracker): Promise<Verdict | undefined> => {
    try {
      await deleteStuckPods(run, track);
      return track.hasEnded && track.stuck.length === 0 ? track.report : undefined;
    } catch (error) {
      if (!isServerError(error)) throw error;
      return unknownVerdict(track.target.workload, error);
    }
  };
  const ended = await Promise.all(tracks.map(free));
  const open = tracks
    .filter((_, i) => !ended[i])
    .map(({ target, assessment }) => ({ ...target, memory: assessment?.memory }));
  const later = await follow(run, open, options);
  return ended.flatMap((verdict) => verdict ?? later.splice(0, 1));
}
