import type { Engine, Transition } from './engine.js';
import { NAMES, peerOf, SLOTS, type Slot, type State, sides } from './state.js';

// Copy, then switch, as Redis does it. The fence is a pause that runs out, made lasting by following no one.

function canResume(state: State, slot: Slot): boolean {
  return state.sharesHistory && sides(state, slot)[1].isFull;
}

/** An older server cannot load a newer one's snapshot. */
function canFollow(state: State, slot: Slot): boolean {
  const [own, peer] = sides(state, slot);
  return peer.isUp && (own.isNewer || !peer.isNewer || canResume(state, slot));
}

function follow(state: State, slot: Slot): void {
  Object.assign(state.servers[slot], { role: 'follower', link: canResume(state, slot) ? 'live' : 'copying' });
}

function stream(state: State, slot: Slot): Transition[] {
  const [own, peer] = sides(state, slot);
  if (!own.isUp || !peer.isUp || own.role !== 'follower' || state.links.includes(false)) return [];
  if (own.link === 'live') {
    const catchUp: Transition = [
      `${NAMES[slot]} catches up`,
      ({ servers }) => Object.assign(servers[slot], { isFull: true, tookWrites: true }),
    ];
    return !own.isFull && peer.isFull ? [catchUp] : [];
  }
  const isLoadable = canFollow(state, slot);
  if (own.link === 'none' || (!isLoadable && own.isEmpty)) return [];
  const load = (next: State) => {
    Object.assign(next.servers[slot], {
      isFull: isLoadable && peer.isFull,
      isEmpty: !isLoadable || peer.isEmpty,
      link: isLoadable ? 'live' : 'copying',
    });
    next.sharesHistory = isLoadable;
  };
  return [[`${NAMES[slot]} drops its data for a full copy`, load]];
}

export const COPY_FIRST: Engine = {
  needsCleanup: false,

  view(state, _record, slot) {
    const [own, peer] = sides(state, slot);
    const linked = !peer.isUp ? 'connecting' : ({ none: 'none', copying: 'copying', live: 'close' } as const)[own.link];
    return {
      runId: `${slot}.${own.life}`,
      acceptsWrites: own.role === 'open' || own.role === 'paused',
      tookWrites: own.tookWrites,
      isEmpty: own.isEmpty,
      stream: own.role === 'follower' ? linked : 'none',
      isAttached: own.role === 'follower',
      canFollow: canFollow(state, slot),
      hasAll: peer.isUp && peer.role === 'sealed' && state.sharesHistory && own.isFull,
      replicas: 'inSync',
    };
  },

  plan(effect, slot) {
    const from = peerOf(slot);
    switch (effect) {
      case 'fence':
        return {
          requests: [
            { type: 'pause', slot: from },
            { type: 'drain', slot },
            { type: 'seal', slot: from },
          ],
        };
      case 'promote':
        return {
          requests: [
            { type: 'open', slot },
            { type: 'follow if sealed', slot: from },
          ],
        };
      case 'replicate':
        return { requests: [{ type: 'follow', slot }] };
      case 'seal':
      case 'open':
        return { requests: [{ type: effect, slot }] };
      default:
        return { requests: [] };
    }
  },

  perform({ type, slot }, state) {
    const [own, peer] = sides(state, slot);
    if (type === 'pause' && own.role === 'open') own.role = 'paused';
    if (type === 'seal' || type === 'open')
      Object.assign(own, { role: type === 'seal' ? 'sealed' : 'open', link: 'none' });
    if (type === 'follow' && !peer.isUp) return 'failed';
    if (type === 'follow' || (type === 'follow if sealed' && own.role === 'sealed' && canFollow(state, slot)))
      follow(state, slot);
    if (type !== 'drain' || (own.isFull && state.sharesHistory)) return 'done';
    if (own.link === 'live' && peer.isUp) {
      Object.assign(own, { isFull: peer.isFull, tookWrites: true });
      return 'done';
    }
    if (peer.role === 'paused') peer.role = 'open';
    return 'skip';
  },

  outlasts: () => false,

  progress: (state) => SLOTS.flatMap((slot) => stream(state, slot)),

  writes: (_state, slot) => [
    [
      `${NAMES[slot]} acknowledges a write`,
      (next) => {
        Object.assign(next.servers[slot], { isEmpty: false, tookWrites: true });
        next.servers[peerOf(slot)].isFull = false;
      },
    ],
  ],

  forget(state) {
    // The user that the other side follows as is forgotten too.
    for (const server of state.servers) server.link = 'none';
    state.sharesHistory = false;
  },

  hasEveryWrite: ({ servers }, slot) => servers[slot].isFull,
};
