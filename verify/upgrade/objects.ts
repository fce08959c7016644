// A state of the model, as the objects that the API server would hold for it.

import type { Unstructured } from '../../src/kube/objects.js';
import { KNOWN, pathOf } from '../../src/kube/resources.js';
import { LOCKED_BY_UPGRADE, PART_LABEL, POD_NAME, SIDE_LABEL, UPGRADES } from '../../src/locks/upgrade-objects.js';
import { linkName, MADE_BY_ANNOTATION } from '../../src/upgrade/names.js';
import { FINALIZER } from '../../src/upgrade/resource/finalizer.js';
import type { UpgradeRecord } from '../../src/upgrade/resource/record.js';
import { encodeRecord } from '../../src/upgrade/resource/record-format.js';
import type { Selector } from '../../src/upgrade/routing/selectors.js';
import { REVISION_HASH } from '../../src/verdict/revisions.js';
import type { Store } from '../../test/fakes/api-server.js';
import type { Route, Server, Slot, State } from './state.js';
import { FOLLOWER_NAMES, isForReaders, NAMES, NO_SERVER, NOW, SLOTS } from './state.js';

export const NAMESPACE = 'shop';
export const UPGRADE_NAME = { namespace: NAMESPACE, name: NAMES[0] };
const UPGRADE_UID = 'upgrade';
const LONG_AGO = new Date(NOW - 3_600_000).toISOString();
const APP = { app: 'cache' };

/** What each route's selector is. The side with the user's own name has no label of ours, so it is pinned by its pod. */
const SELECTORS: Readonly<Record<Route, Selector>> = {
  0: { ...APP, [POD_NAME]: `${NAMES[0]}-0` },
  1: { ...APP, [SIDE_LABEL]: NAMES[1] },
  original: APP,
  reset: APP,
  primary: { [POD_NAME]: `${NAMES[0]}-0` },
};

const READS = { app: 'reads' };
const READER_SELECTORS: typeof SELECTORS = {
  ...SELECTORS,
  ...{
    0: { ...READS, [POD_NAME]: `${FOLLOWER_NAMES[0]}-0` },
    1: { ...READS, [SIDE_LABEL]: NAMES[1] },
    original: READS,
  },
};

export const selectorsOf = (state: State, service: number) =>
  isForReaders(state, service) ? READER_SELECTORS : SELECTORS;

export const serviceName = (service: number) => `clients-${service}`;

function object(kind: string, name: string, metadata: object, rest: object): [path: string, object: Unstructured] {
  const resource = KNOWN[kind as keyof typeof KNOWN] ?? UPGRADES;
  const identity = { name, namespace: NAMESPACE, uid: `${kind}/${name}`, resourceVersion: '1', generation: 1 };
  const whole = { apiVersion: resource.apiVersion, kind, metadata: { ...identity, ...metadata }, ...rest };
  return [pathOf({ resource, namespace: NAMESPACE, name }), whole];
}

function podStatus({ isUp, isBroken }: Server): object {
  const lastState = { terminated: { exitCode: 1, reason: 'Error', finishedAt: new Date(NOW).toISOString() } };
  const container = isBroken
    ? { restartCount: 3, state: { waiting: { reason: 'CrashLoopBackOff' } }, lastState }
    : { restartCount: 0, state: { running: { startedAt: LONG_AGO } } };
  const since = isUp ? LONG_AGO : new Date(NOW).toISOString();
  return {
    phase: 'Running',
    conditions: [{ type: 'Ready', status: isUp ? 'True' : 'False', lastTransitionTime: since }],
    containerStatuses: [{ name: 'server', ready: isUp, ...container }],
  };
}

function statefulSetAt(slot: Slot, server: Server, annotations: object, isFollower = false) {
  const name = (isFollower ? FOLLOWER_NAMES : NAMES)[slot];
  const labels = (isFollower ? READER_SELECTORS : SELECTORS)[slot === 0 ? 'original' : 1];
  const template = {
    metadata: { labels },
    spec: { containers: [{ name: 'server', image: server.isNewer ? 'new' : 'old' }] },
  };
  const spec = {
    replicas: 1,
    selector: { matchLabels: labels },
    template,
    volumeClaimTemplates: [{ metadata: { name: 'data' } }],
  };
  const revision = `${name}-1`;
  const ready = Number(server.isUp);
  const status = {
    ...{ observedGeneration: 1, currentRevision: revision, updateRevision: revision },
    ...{ replicas: 1, updatedReplicas: 1, readyReplicas: ready, availableReplicas: ready },
  };
  if (server.presence === 'foreign') return [object('StatefulSet', name, {}, { spec, status })];
  const uid = server.isNewer ? `new ${name}` : name;
  const metadata = {
    uid,
    annotations: { ...annotations, ...(server.isNewer && { [MADE_BY_ANNOTATION]: UPGRADE_UID }) },
    ...(server.presence === 'terminating' && { deletionTimestamp: LONG_AGO }),
  };
  const podMetadata = {
    labels: { ...labels, [POD_NAME]: `${name}-0`, [REVISION_HASH]: revision },
    ownerReferences: [{ apiVersion: 'apps/v1', kind: 'StatefulSet', name, uid, controller: true }],
    creationTimestamp: LONG_AGO,
  };
  return [
    object('StatefulSet', name, metadata, { spec, status }),
    object('Pod', `${name}-0`, podMetadata, {
      spec: { ...template.spec, nodeName: 'node' },
      status: podStatus(server),
    }),
  ];
}

function followerAt(slot: Slot, server: Server, annotations: object) {
  const { follower, isNewer } = server;
  const presence = follower === 'terminating' ? follower : 'present';
  const isUp = follower === 'up' || follower === 'cloned wrongly';
  return follower === 'absent' ? [] : statefulSetAt(slot, { ...NO_SERVER, isNewer, presence, isUp }, annotations, true);
}

function ofOurs(side: string, part: string): object {
  return { labels: { [SIDE_LABEL]: side, [PART_LABEL]: part }, annotations: { [MADE_BY_ANNOTATION]: UPGRADE_UID } };
}

function upgradeIn(state: State, record: UpgradeRecord) {
  const { isDeleted, ...desired } = state.staleSpec ?? state.spec;
  const metadata = {
    uid: UPGRADE_UID,
    finalizers: state.hasFinalizer ? [FINALIZER] : [],
    ...(isDeleted && { deletionTimestamp: LONG_AGO }),
  };
  const spec = {
    driver: 'redis',
    images: [{ image: 'new' }],
    ...desired,
    deleteGreenVolumes: desired.state === 'RolledBack' && desired.deleteVolumes,
  };
  const status = {
    phase: record.stage,
    message: '',
    serving: '',
    rollbackAvailable: true,
    ...(state.isGroup && state.hasFailed && { failure: [] }),
    record: encodeRecord(record),
  };
  return object('Upgrade', UPGRADE_NAME.name, metadata, { spec, status });
}

export function storeOf(state: State, record: UpgradeRecord): Store {
  const annotations = state.hasLockAnnotations ? { [LOCKED_BY_UPGRADE]: UPGRADE_NAME.name } : {};
  const sides = SLOTS.flatMap((slot) => {
    const [name, server] = [NAMES[slot], state.servers[slot]];
    const labels = slot === 1 && server.claim === 'own' ? SELECTORS[1] : {};
    return [
      ...(server.presence === 'absent' ? [] : statefulSetAt(slot, server, annotations)),
      ...followerAt(slot, server, annotations),
      ...(server.claim === 'none' ? [] : [object('PersistentVolumeClaim', `data-${name}-0`, { labels }, {})]),
      ...(state.links[slot] ? [object('Service', linkName(name), ofOurs(name, 'link'), { spec: {} })] : []),
    ];
  });
  const services = state.services.map((route, i) =>
    object('Service', serviceName(i), { annotations }, { spec: { selector: selectorsOf(state, i)[route] } }),
  );
  const savedManifest = () => {
    const saved = (isFollower: boolean) =>
      JSON.stringify(statefulSetAt(0, { ...NO_SERVER, isNewer: false }, {}, isFollower)[0]?.[1]);
    return object('ConfigMap', linkName(NAMES[1]), ofOurs(NAMES[1], 'home'), {
      data: { 'statefulset.json': saved(false), 'follower-0.json': saved(true) },
    });
  };
  const isSaved = record.isRenaming || record.done?.includes('saveBlueManifest');
  const objects = [upgradeIn(state, record), ...sides, ...services, ...(isSaved ? [savedManifest()] : [])];
  return { objects: Object.fromEntries(objects), version: 1 };
}
