import { randomUUID } from 'node:crypto';
import type { DriverState, Side } from '../driver.js';
import { restPath } from './connection/rest.js';
import type { Cluster } from './connection/server.js';
import { fenceStateOf } from './fence/ip-filter.js';
import { cachesOn, hasEntries } from './migration/definitions.js';
import { disconnectBlocker, type RemoteStores, remoteStoresOf } from './migration/remote-store.js';
import { fenceSetupOf, hasRestarted, runIdOf } from './notes.js';

/** What one side's servers say, all of them together. */
export interface ClusterStatus {
  side: Side;
  runId: string;
  /** Since the switch was rehearsed. */
  hasRestarted: boolean;
  fence: 'up' | 'down' | 'partly';
  /** The nodes in any of its pods' views. */
  members: string[];
  /** Whether every pod has the same view, with as many nodes as there are pods. */
  isFormed: boolean;
  caches: string[];
  /** Only green has remote stores. */
  remoteStores: RemoteStores;
  /** The caches that are linked on every pod. */
  linked: string[];
  cleanupBlocker: string | undefined;
  /** The caches with entries, of those that are linked on no pod. They are looked at only after a restart on either side. */
  nonEmptyCaches: string[];
}

const READ_THROUGH_TIMEOUT = 1500;

export async function clusterViewOf(cluster: Cluster): Promise<Pick<ClusterStatus, 'members' | 'isFormed'>> {
  const views = await Promise.all(
    cluster.map(
      async ({ rest }) => (await rest.json<{ cluster_members?: string[] }>('/container')).cluster_members ?? [],
    ),
  );
  const members = [...new Set(views.flat())];
  // A server with no transport has no view.
  const size = Math.max(members.length, 1);
  return { members, isFormed: size === cluster.length && views.every((view) => view.length === members.length) };
}

/** `known` is an earlier reading whose remote stores still hold, to save a request for each cache and pod. */
export async function readStatus(
  cluster: Cluster,
  side: Side,
  isGreen: boolean,
  state: DriverState,
  hasAnyRestarted: boolean,
  known?: ClusterStatus,
): Promise<ClusterStatus> {
  const runId = runIdOf(side);
  const [fence, view, caches] = await Promise.all([
    fenceStateOf(cluster, fenceSetupOf(state)),
    clusterViewOf(cluster),
    cachesOn(cluster[0]),
  ]);
  const isKnown = known?.runId === runId && known.caches.join() === caches.join();
  const remoteStores = isKnown ? known.remoteStores : await remoteStoresOf(cluster, isGreen ? caches : []);
  const unlinked = hasAnyRestarted ? caches.filter((cache) => !remoteStores.get(cache)?.length) : [];
  const areFilled = await Promise.all(unlinked.map((cache) => hasEntries(cluster[0], cache)));
  return {
    side,
    runId,
    hasRestarted: hasRestarted(side, state),
    fence,
    ...view,
    caches,
    remoteStores,
    linked: caches.filter((cache) => remoteStores.get(cache)?.length === cluster.length),
    cleanupBlocker: disconnectBlocker(cluster, remoteStores),
    nonEmptyCaches: unlinked.filter((_, i) => areFilled[i]),
  };
}

/** Asks each of green's pods for a key that no one has, which only blue can tell it. */
export async function readThrough(
  green: Cluster,
  [cache]: readonly string[],
  timeLimit = READ_THROUGH_TIMEOUT,
): Promise<void> {
  if (cache === undefined) return;
  const options = { tolerate: [404], timeLimit };
  await Promise.all(
    green.map(({ rest }) => rest.send('GET', restPath`/caches/${cache}/rollwright-${randomUUID()}`, options)),
  );
}
