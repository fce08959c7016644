import type { ApiError, UnreachableError } from '../../kube/errors.js';
import { KNOWN } from '../../kube/resources.js';
import { identify } from '../../verdict/judge.js';
import { warningsIn } from '../../verdict/summary.js';
import type { AnyVerdict } from '../../verdict/types.js';
import { deadlineClient, withinDeadline } from '../deadline.js';
import type { Run } from '../run.js';
import { changeEvent, warning } from '../run.js';
import { isServerError, serverErrorCause } from '../server-errors.js';
import type { FollowOptions, FollowTarget, Tracker } from './follower.js';
import { Follower } from './follower.js';
import type { Track } from './track.js';
import { hasEnded } from './track.js';

function lostSight({ verdict }: Track, error: ApiError | UnreachableError): AnyVerdict {
  const cause = serverErrorCause(error);
  return { ...verdict, outcome: 'unknown', warnsAs: undefined, message: cause.message, causes: [cause] };
}

/**
 * Follows objects until all have their verdicts, or a fresh read shows stuck pods. It only reads. The tracks come back
 * in the order of the targets, and trouble with the API server is `unknown`.
 */
export async function observeRollouts(
  run: Run,
  targets: readonly FollowTarget[],
  options: FollowOptions = {},
): Promise<Tracker[]> {
  if (targets.length === 0) return [];
  const follower = new Follower(run, targets, options);
  try {
    await follower.discover(deadlineClient(run));
    if (options.watch === false) await follower.look(run.client);
    else if (!(await withinDeadline(run, (client) => follower.wait(client)))) {
      run.client.reconnect();
      await follower.lastLook(deadlineClient(run));
    }
    follower.close();
    await follower.finish();
  } catch (error) {
    if (!isServerError(error)) throw error;
    for (const track of follower.tracks.filter(({ isFinal }) => !isFinal)) {
      track.stuck = [];
      track.verdict = lostSight(track, error);
    }
  } finally {
    follower.close();
  }
  follower.tell(follower.tracks);
  return follower.tracks;
}

/** The version keeps a pod that has become ready meanwhile from being deleted. */
async function deleteStuckPods({ client, emit }: Run, track: Track): Promise<void> {
  for (const pod of track.stuck) {
    const { namespace, name } = identify(pod);
    const { uid, resourceVersion } = pod.metadata ?? {};
    const address = { resource: KNOWN.Pod, namespace, name };
    if (await client.delete(address, { uid, resourceVersion })) emit(changeEvent('deleted', address));
  }
}

/** Follows objects to their verdicts, and deletes stuck pods on the way. Those of workloads come back in the same order. */
export async function follow(
  run: Run,
  targets: readonly FollowTarget[],
  options: FollowOptions = {},
): Promise<AnyVerdict[]> {
  const tracks = await observeRollouts(run, targets, options);
  if (tracks.every(({ stuck }) => stuck.length === 0) || run.client.clock.monotonic() >= run.deadline) {
    const verdicts = tracks.flatMap(({ report }) => report ?? []);
    for (const message of warningsIn(verdicts)) run.emit(warning(message));
    return verdicts;
  }
  const free = async (track: Track): Promise<AnyVerdict | undefined> => {
    try {
      await deleteStuckPods(run, track);
      return hasEnded(track) && track.stuck.length === 0 ? track.report : undefined;
    } catch (error) {
      if (!isServerError(error)) throw error;
      return lostSight(track, error);
    }
  };
  const ended = await Promise.all(tracks.map(free));
  const open = tracks.filter((_, i) => !ended[i]).map(({ target, memory }) => ({ ...target, memory }));
  const later = await follow(run, open, options);
  return ended.flatMap((verdict) => verdict ?? later.splice(0, 1));
}
