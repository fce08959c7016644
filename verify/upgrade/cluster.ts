import type { Engine, Transition } from './engine.js';
import {
  FOLLOWER_NAMES,
  invalidate,
  isRouted,
  NAMES,
  NO_SERVER,
  peerOf,
  type Request,
  SLOTS,
  type Slot,
  type State,
} from './state.js';

// The API server, the StatefulSet controller and kube-proxy.

export type Outcome = ReturnType<Engine['perform']>;

const ON_THE_UPGRADE = ['record', 'add finalizer', 'remove finalizer'];
const ON_OBJECTS = [
  ...ON_THE_UPGRADE,
  'route',
  'bump',
  'annotate',
  'remove annotations',
  'create link',
  'delete link',
  'create',
  'delete',
  'create follower',
  'delete follower',
  'delete claims',
];

export const isForServer = ({ type }: Request) => !ON_OBJECTS.includes(type);

export function changeUpgrade(state: State): void {
  invalidate(state, ({ type, isGuarded = false }) => isGuarded && ON_THE_UPGRADE.includes(type));
}

export function setRoute(state: State, service: number, route: State['services'][number]): void {
  state.services[service] = route;
  invalidate(state, (request) => request.isGuarded === true && request.service === service);
}

/** Connections end with the process. It takes longer to come back than kube-proxy takes to follow a Service. */
export function stop(state: State, slot: Slot, engine: Engine): void {
  const server = state.servers[slot];
  Object.assign(server, { isUp: false, hasClients: false });
  if (!engine.isDurable) Object.assign(server, { life: server.life + 1, role: 'open', tookWrites: false });
  engine.forget(state, slot);
  invalidate(state, (request) => isForServer(request) && request.slot === slot);
}

export function remove(state: State, slot: Slot, engine: Engine): void {
  const server = state.servers[slot];
  const isStrangers = server.presence === 'foreign';
  stop(state, slot, engine);
  Object.assign(server, { presence: 'terminating', isFull: false, isLevel: false, life: 0 });
  server.wasDeletedAsOnlyCopy = isStrangers || !engine.hasEveryWrite(state, peerOf(slot));
  invalidate(state, ({ type, isGuarded = false, slot: target }) => isGuarded && type === 'delete' && target === slot);
}

export function perform(request: Request, state: State, engine: Engine): Outcome {
  const { type, slot = 0, service = 0, route = 'original', record = 0 } = request;
  const server = state.servers[slot];
  if (ON_THE_UPGRADE.includes(type)) changeUpgrade(state);
  switch (type) {
    case 'record':
      Object.assign(state, { record, hasFailed: state.hasFailed || request.isFailure, isStalled: false });
      break;
    case 'add finalizer':
    case 'remove finalizer':
      state.hasFinalizer = type === 'add finalizer';
      break;
    case 'route':
      setRoute(state, service, route);
      break;
    case 'bump':
      setRoute(state, service, state.services[service] ?? route);
      break;
    case 'annotate':
    case 'remove annotations':
      state.hasLockAnnotations = type === 'annotate';
      break;
    case 'create link':
    case 'delete link':
      state.links = state.links.with(slot, type === 'create link');
      break;
    case 'create':
      if (server.presence !== 'absent') return server.presence === 'present' ? 'done' : 'failed';
      state.servers[slot] = {
        ...NO_SERVER,
        follower: server.follower,
        presence: 'present',
        claim: server.claim === 'none' ? 'own' : 'stale',
      };
      break;
    case 'delete':
      remove(state, slot, engine);
      break;
    case 'create follower':
      if (server.follower === 'absent') server.follower = 'starting';
      break;
    case 'delete follower':
      if (server.follower !== 'absent') server.follower = 'terminating';
      break;
    case 'delete claims':
      state.hasDeletedUnasked ||=
        server.claim === 'stale' || !(state.spec.deleteVolumes || (slot === 1 && state.hasFailed));
      server.claim = 'none';
      server.wasDeletedAsOnlyCopy ||= !engine.hasEveryWrite(state, peerOf(slot));
      invalidate(state, (other) => other.isGuarded === true && other.type === type);
      break;
    case 'evict':
      server.hasClients &&= isRouted(state, slot);
      break;
    default:
      return server.isUp ? engine.perform({ ...request, slot }, state) : 'failed';
  }
  return 'done';
}

export function followersOf(state: State, engine: Engine): Transition[] {
  return SLOTS.flatMap((slot): Transition[] => {
    const { follower } = state.servers[slot];
    // Under our names it is told of green's own primary.
    const isMisled = engine.clonesReplicas && slot === 0 && (!isRouted(state, 0) || isRouted(state, 1));
    const next = follower === 'terminating' ? 'absent' : isMisled ? 'cloned wrongly' : 'up';
    return follower === 'terminating' || follower === 'starting'
      ? [[`${FOLLOWER_NAMES[slot]} is ${next}`, ({ servers }) => Object.assign(servers[slot], { follower: next })]]
      : [];
  });
}

export function kubelet({ servers }: State): Transition[] {
  return SLOTS.flatMap((slot): Transition[] => {
    const { presence, isUp, isBroken } = servers[slot];
    if (presence === 'terminating')
      return [[`${NAMES[slot]} is gone`, (next) => Object.assign(next.servers[slot], { presence: 'absent' })]];
    return presence === 'present' && !isUp && !isBroken
      ? [[`${NAMES[slot]} starts`, (next) => Object.assign(next.servers[slot], { isUp: true })]]
      : [];
  });
}

/** Wherever a Service leads, some client connects at once, and stays until it is thrown out. */
export function connectClients(state: State): void {
  for (const slot of SLOTS) state.servers[slot].hasClients ||= state.servers[slot].isUp && isRouted(state, slot);
}
