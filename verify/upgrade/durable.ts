import type { Engine, Transition } from './engine.js';
import { NAMES, peerOf, SLOTS, type Slot, type State, sides, slotOf } from './state.js';

// Copy, then switch, as PostgreSQL does it. Nothing is forgotten in a restart. The fence refuses new sessions,
// and ends the open ones. A marker row proves the drain, and only then are the sequences copied
// (`isLevel`) and the slot for the way back made (`sharesHistory`). `isMarked` is the row that says so, for this very fence.
// The Services move before the fence, while the leader holds the logins (`mirror`).

function stream(state: State, slot: Slot): Transition[] {
  const [own, peer] = sides(state, slot);
  if (!own.isUp || !peer.isUp || own.link === 'none' || (own.link === 'live' && (own.isFull || !peer.isFull)))
    return [];
  return [
    [`${NAMES[slot]} catches up`, (next) => Object.assign(next.servers[slot], { link: 'live', isFull: peer.isFull })],
  ];
}

export const DURABLE: Engine = {
  needsCleanup: true,
  isDurable: true,
  clonesReplicas: true,

  view(state, record, slot) {
    const [own, peer] = sides(state, slot);
    const linked = ({ none: 'none', copying: 'copying', live: 'close' } as const)[
      own.role === 'sealed' ? own.link : 'none'
    ];
    return {
      runId: String(slot),
      acceptsWrites: own.role === 'open',
      isSealed: own.role !== 'open',
      logins: state.mirror === 'none' ? 'refused' : 'held',
      tookWrites: false,
      isEmpty: false,
      stream: peer.isUp ? linked : 'connecting',
      isAttached: false,
      canFollow: peer.isUp && (slot === slotOf(record, 'green') || state.sharesHistory),
      hasAll: peer.isUp && peer.role !== 'open' && own.isMarked,
      replicas: 'inSync',
    };
  },

  plan(effect, slot, _state, record) {
    const [from, isGreen] = [peerOf(slot), slot === slotOf(record, 'green')];
    const request = (type: string, at = slot) => ({ type, slot: at });
    const fence = (at: Slot) => [request('fence', at)];
    const plans: Partial<Record<typeof effect, ReturnType<typeof request>[]>> = {
      replicate: isGreen
        ? [...fence(slot), request('subscribe and copy')]
        : [request('unsubscribe', from), request('subscribe')],
      fence: [
        ...fence(from),
        request('pass the marker'),
        request('copy sequences'),
        ...(isGreen ? [request('make the slot')] : []),
        request('mark'),
      ],
      holdLogins: [request('hold logins')],
      seal: fence(slot),
      open: [request('open')],
      promote: [request('open')],
      cleanUp: [request('unsubscribe')],
    };
    return { requests: plans[effect] ?? [] };
  },

  perform({ type, slot }, state) {
    const [own, peer] = sides(state, slot);
    switch (type) {
      case 'fence':
        // It is one message, which the server carries through. Each fence has a new token.
        Object.assign(own, { role: 'sealed', hasClients: false });
        peer.isMarked = false;
        return 'done';
      case 'hold logins':
        state.mirror = 'close';
        return 'done';
      case 'open':
        state.mirror = 'none';
        own.role = 'open';
        peer.isMarked = false;
        return 'done';
      case 'unsubscribe':
        own.link = 'none';
        return 'done';
      case 'make the slot':
        state.sharesHistory = true;
        return 'done';
      case 'mark':
        own.isMarked = peer.role !== 'open';
        return 'done';
    }
    if (!peer.isUp) return 'failed';
    if (type === 'copy sequences') own.isLevel = peer.isLevel;
    else if (type !== 'pass the marker')
      own.link = own.link === 'none' ? (type === 'subscribe' ? 'live' : 'copying') : own.link;
    else if (own.link !== 'live') return 'skip';
    else own.isFull = peer.isFull;
    return 'done';
  },

  outlasts: () => false,

  progress: (state) => SLOTS.flatMap((slot) => stream(state, slot)),

  writes: (_state, slot) => [
    [
      `${NAMES[slot]} commits a row with a new id`,
      ({ servers }) => Object.assign(servers[peerOf(slot)], { isFull: false, isLevel: false }),
    ],
  ],

  forget() {},

  hasEveryWrite: ({ servers }, slot) => servers[slot].isFull && servers[slot].isLevel,
};
