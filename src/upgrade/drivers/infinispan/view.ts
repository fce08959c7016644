import type { DriverState, SideView } from '../driver.js';
import { fencedProbes } from './fence/probes.js';
import { fenceSetupOf, firewallOptionsOf, sideNotesOf } from './notes.js';
import type { ClusterStatus } from './status.js';

// Nothing streams between the sides. Green is "close" once it is linked, and so is blue for as long as that lasts.
// All copying is backlog.

const MARGIN = 2000;

function sharedFields(own: ClusterStatus): Omit<SideView, 'stream' | 'hasAll'> {
  // A cache with a remote store shows blue's entries too, so it tells nothing.
  const isKnown = own.hasRestarted && [...own.remoteStores.values()].every((pods) => pods.length === 0);
  return {
    runId: own.runId,
    acceptsWrites: own.fence !== 'up',
    isSealed: own.fence !== 'down',
    tookWrites: isKnown && own.nonEmptyCaches.length > 0,
    isEmpty: isKnown && own.nonEmptyCaches.length === 0,
    isAttached: false,
    canFollow: false,
    replicas: own.isFormed ? 'inSync' : 'syncing',
  };
}

/** For how long green must stay ready behind its fence to show that probes pass it. Otherwise blue's would fail. */
function probeWindow({ side }: Pick<ClusterStatus, 'side'>, state: DriverState): number {
  const barrier = firewallOptionsOf(state, 'proven')?.kinds.length ? 'firewall' : 'filter';
  const spans = fencedProbes(side, fenceSetupOf(state), 'periodic', barrier).map(
    ({ periodSeconds = 10, failureThreshold = 3 }) => periodSeconds * failureThreshold,
  );
  return spans.length > 0 ? 1000 * Math.min(...spans) + MARGIN : 0;
}

/** What the driver knows besides what the servers say. */
export interface ViewContext {
  state: DriverState;
  now: number;
  /** Of the unlinked caches, what has yet to be copied to the side that is fenced. */
  mirror: { backlog: string | undefined; bytes: number };
  /** Whether a pass has been made since the other side was fenced too, and green still reads through. */
  isDrained: boolean;
  /** Whether the mirror makes up for what blue lacks. */
  isRefill: boolean;
}

const cacheWithBrokenStore = (green: ClusterStatus, state: DriverState) =>
  sideNotesOf(green.side, state).deadLinks?.[0] ??
  sideNotesOf(green.side, state).linked?.caches.find(
    (cache) => green.caches.includes(cache) && !green.linked.includes(cache),
  );

function readiness(
  green: ClusterStatus,
  blue: ClusterStatus | undefined,
  { state, now }: ViewContext,
): Pick<SideView, 'stream' | 'awaits'> {
  const { linked, deadLinks } = sideNotesOf(green.side, state);
  if (linked && linked.incarnation !== green.runId) return { stream: 'none' };
  if (!blue || !green.isFormed) return { stream: 'connecting', awaits: "green's pods to form one cluster" };
  if (!linked || !deadLinks || green.fence !== 'up' || cacheWithBrokenStore(green, state)) return { stream: 'none' };
  const awaits = `${Math.round(probeWindow(green, state) / 1000)}s, to see that green's probes pass its fence`;
  return now < linked.at + probeWindow(green, state) ? { stream: 'behind', awaits } : { stream: 'close' };
}

function mirrored({ mirror: { backlog, bytes } }: ViewContext): Pick<SideView, 'backlog' | 'progress'> {
  return { backlog, progress: { bytesCopied: bytes, bytesTotal: bytes } };
}

/** A cache that keeps nothing on disk does not outlast a restart of all its owners. */
function emptiedCacheProblem(green: ClusterStatus, blue: ClusterStatus | undefined): string | undefined {
  const isEmpty = (cache: string) => !green.nonEmptyCaches.includes(cache) && !green.remoteStores.get(cache)?.length;
  const cache = green.hasRestarted ? blue?.nonEmptyCaches.find(isEmpty) : undefined;
  return (
    cache &&
    `the cache "${cache}" is empty since a restart, and only blue has its entries. Roll back with --force, or put an entry in it`
  );
}

export function greenView(green: ClusterStatus, blue: ClusterStatus | undefined, known: ViewContext): SideView {
  const { copy, deadLinks } = sideNotesOf(green.side, known.state);
  const ready = readiness(green, blue, known);
  // A copy through a remote store that was never proven may have found nothing to copy.
  const isInDoubt = !deadLinks && blue !== undefined && green.linked.length > 0;
  const unfetched = !copy || isInDoubt ? 'the caches' : copy.cache === undefined ? undefined : copy.progress;
  const pending = ready.stream === 'close' || ready.stream === 'behind' ? mirrored(known) : {};
  return {
    ...sharedFields(green),
    ...ready,
    ...(known.state.hasSwitched ? { backlog: unfetched } : pending),
    hasAll: ready.stream === 'close' && known.isDrained,
    cleanupBlocker: green.cleanupBlocker ?? emptiedCacheProblem(green, blue),
  };
}

function whatBlueLacks(blue: ClusterStatus, green: ClusterStatus | undefined, state: DriverState): string | undefined {
  if (blue.hasRestarted) return 'may have lost entries, since one of its pods has restarted';
  const broken = green && cacheWithBrokenStore(green, state);
  if (broken) return `lacks the writes to the cache "${broken}" since green lost its remote store`;
  const { cacheWithMaxIdle } = sideNotesOf(blue.side, state);
  return (
    cacheWithMaxIdle &&
    `may lack entries with a max-idle in the cache "${cacheWithMaxIdle}", which reads have kept alive on green`
  );
}

export function blueView(blue: ClusterStatus, green: ClusterStatus | undefined, known: ViewContext): SideView {
  const shared = sharedFields(blue);
  const dropped = known.isRefill ? undefined : whatBlueLacks(blue, green, known.state);
  return {
    ...shared,
    ...(blue.fence === 'up' && mirrored(known)),
    stream: green ? 'close' : 'none',
    hasAll: known.isDrained && !dropped,
    dropped,
    isWiped: shared.isEmpty,
    refill: known.isRefill ? 'begun' : 'possible',
  };
}
