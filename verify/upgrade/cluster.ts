import type { Engine, Happening } from './engine.js';
import { invalidate, isRouted, NAMES, NO_SERVER, peerOf, type Request, SLOTS, type Slot, type State } from './state.js';

// The API server, the StatefulSet controller and kube-proxy.

export type Outcome = ReturnType<Engine['perform']>;

const ON_THE_UPGRADE = ['record', 'hold', 'release'];
const ON_OBJECTS = [
  ...ON_THE_UPGRADE,
  'route',
  'touch',
  'annotate',
  'make links',
  'create',
  'retire',
  'delete claims',
  'sweep',
];

export const isForServer = ({ type }: Request) => !ON_OBJECTS.includes(type);

export function changeUpgrade(state: State): void {
  invalidate(state, ({ type }) => ON_THE_UPGRADE.includes(type));
}

export function setRoute(state: State, service: number, route: State['services'][number]): void {
  state.services[service] = route;
  invalidate(state, (request) => request.service === service);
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
  // Deletions go by UID.
  invalidate(state, ({ type, slot: target }) => type === 'retire' && target === slot);
}

export function perform(request: Request, state: State, engine: Engine): Outcome {
  const { type, slot = 0, service = 0, route = 'original', record = 0 } = request;
  const server = state.servers[slot];
  if (ON_THE_UPGRADE.includes(type)) changeUpgrade(state);
  switch (type) {
    case 'record':
      Object.assign(state, { record, hasFailed: state.hasFailed || request.isFailure, isStalled: false });
      break;
    case 'hold':
    case 'release':
      state.hasFinalizer = type === 'hold';
      break;
    case 'route':
      setRoute(state, service, route);
      break;
    case 'touch':
      setRoute(state, service, state.services[service] ?? route);
      break;
    case 'annotate':
      state.hasMarks = true;
      break;
    case 'make links':
      state.hasLinks = true;
      break;
    case 'sweep':
      Object.assign(state, { hasLinks: false, hasMarks: false });
      break;
    case 'create':
      if (server.presence !== 'absent') return server.presence === 'present' ? 'done' : 'failed';
      state.servers[slot] = { ...NO_SERVER, presence: 'present', claim: server.claim === 'none' ? 'own' : 'stale' };
      break;
    case 'retire':
      remove(state, slot, engine);
      break;
    case 'delete claims':
      server.claim = 'none';
      invalidate(state, (other) => other.type === type);
      break;
    case 'evict':
      server.hasClients &&= isRouted(state, slot);
      break;
    default:
      return server.isUp ? engine.perform({ ...request, slot }, state) : 'failed';
  }
  return 'done';
}

export function kubelet({ servers }: State): Happening[] {
  return SLOTS.flatMap((slot): Happening[] => {
    const { presence, isUp } = servers[slot];
    if (presence === 'terminating')
      return [[`${NAMES[slot]} is gone`, (next) => Object.assign(next.servers[slot], { presence: 'absent' })]];
    return presence === 'present' && !isUp
      ? [[`${NAMES[slot]} starts`, (next) => Object.assign(next.servers[slot], { isUp: true })]]
      : [];
  });
}

/** Wherever a Service leads, some client connects at once, and stays until it is thrown out. */
export function connectClients(state: State): void {
  for (const slot of SLOTS) state.servers[slot].hasClients ||= state.servers[slot].isUp && isRouted(state, slot);
}
