import type { DriverState, Side } from '../../src/upgrade/drivers/driver.js';
import type { Server as Pod } from '../../src/upgrade/drivers/infinispan/connection/server.js';
import { notesOn, noting } from '../../src/upgrade/drivers/infinispan/notes.js';
import type { Reading } from '../../src/upgrade/drivers/infinispan/status.js';
import { blueView, greenView } from '../../src/upgrade/drivers/infinispan/view.js';
import type { UpgradeRecord } from '../../src/upgrade/schema.js';
import { memoOf } from '../../src/upgrade/world.js';
import type { Engine, Happening, Plan } from './engine.js';
import { NAMES, NOW, peerOf, type Slot, type State, sides, slotOf } from './state.js';

// Switch, then copy, as Infinispan does it, seen through that driver's own views. Green reads and writes through its link
// to blue for one cache (`isFull`), and the other is mirrored by the leader (`isLevel`). `areKin` says that what green holds,
// laid over what blue holds, is all there is.

const CACHES = ['linked', 'mirrored'];

const sideAt = (slot: Slot): Side => ({ name: NAMES[slot], statefulSet: {}, pods: [], address: undefined });
const incarnationOf = ({ servers }: State, slot: Slot) => `${slot}.${servers[slot].life}`;

function readingOf(state: State, memo: DriverState, slot: Slot): Reading | undefined {
  const { isUp, role, link, isEmpty } = state.servers[slot];
  if (!isUp) return undefined;
  const [side, incarnation, linked] = [sideAt(slot), incarnationOf(state, slot), link === 'live' ? ['linked'] : []];
  return {
    side,
    incarnation,
    hasRestarted: incarnation !== (notesOn(side, memo).rehearsed ?? incarnation),
    fence: role === 'sealed' ? 'up' : 'down',
    members: [],
    isFormed: true,
    caches: CACHES,
    links: new Map(linked.map((cache) => [cache, [{} as Pod]])),
    linked,
    knot: undefined,
    filled: isEmpty ? [] : CACHES.filter((cache) => !linked.includes(cache)),
  };
}

function planFor(effect: string, slot: Slot, state: State, record: UpgradeRecord): Plan {
  const [from, memo, side, incarnation] = [peerOf(slot), memoOf(record), sideAt(slot), incarnationOf(state, slot)];
  const isGreen = slot === slotOf(record, 'green');
  const noted = (...notes: Record<string, string>[]) => ({ notes: Object.assign({}, record.notes, ...notes) });
  const request = (type: string, at = slot) => ({ type, slot: at });
  switch (effect) {
    case 'replicate': {
      const { linked = { incarnation, at: 0, caches: ['linked'] } } = notesOn(side, memo);
      if (linked.incarnation !== incarnation)
        return { requests: [], learned: { obstacles: ['green has lost its link'] } };
      return {
        requests: [request('seal'), request('link')],
        learned: noted(noting(side, memo, { linked, deadLinks: [] })),
      };
    }
    case 'backfill':
      if (!isGreen || !memo.hasSwitched) return { requests: [request('mirror')] };
      return {
        requests: [request('copy')],
        learned: noted(noting(side, memo, { copy: { incarnation, progress: '' } })),
      };
    case 'rehearse': {
      const lives = [slot, from].map((one) => noting(sideAt(one), memo, { rehearsed: incarnationOf(state, one) }));
      return { requests: [request('mirror')], learned: noted(...lives) };
    }
    case 'fence':
      return { requests: state.mirror === 'none' ? [request('fail')] : [request('seal', from), request('last pass')] };
    case 'promote':
      return { requests: [...(isGreen ? [] : [request('unlink', from)]), request('open')] };
    case 'tidy':
      return { requests: isGreen ? [request('unlink')] : [] };
    case 'seal':
    case 'open':
      return { requests: [request(effect)] };
    default:
      return { requests: [] };
  }
}

export const SWITCH_FIRST: Engine = {
  needsTidy: true,

  view(state, record, slot) {
    const memo = memoOf(record);
    const [own, peer] = [readingOf(state, memo, slot) as Reading, readingOf(state, memo, peerOf(slot))];
    const mirror = { backlog: state.mirror === 'none' ? 'the caches' : undefined, bytes: 0 };
    const isDrained = state.mirror === 'drained' && own.fence === 'up' && peer?.fence === 'up';
    return (slot === slotOf(record, 'green') ? greenView : blueView)(own, peer, { memo, now: NOW, mirror, isDrained });
  },

  plan: planFor,

  perform({ type, slot }, state) {
    const [own, peer] = sides(state, slot);
    switch (type) {
      case 'seal':
        // The filter ends the connections that it rejects.
        Object.assign(own, { role: 'sealed', hasClients: false });
        return 'done';
      case 'open':
        own.role = 'open';
        state.mirror = 'none';
        return 'done';
      case 'unlink':
        own.link = 'none';
        return 'done';
    }
    if (type === 'fail' || !peer.isUp) return 'failed';
    if (type === 'link') {
      if (own.link === 'none' && own.tookWrites) return 'failed';
      own.link = 'live';
      state.areKin = own.claim !== 'stale';
    } else if (type === 'copy') own.isFull ||= state.areKin;
    else if (own.role !== 'sealed') return 'failed';
    else {
      Object.assign(own, { isLevel: peer.isLevel, isEmpty: peer.isEmpty });
      state.mirror = type === 'last pass' && peer.role === 'sealed' ? 'drained' : 'close';
    }
    return 'done';
  },

  outlasts: ({ type }) => type === 'seal',

  progress: () => [],

  writes(state, slot) {
    const [own, peer] = sides(state, slot);
    const toLinked: Happening = [
      `${NAMES[slot]} acknowledges a write to the linked cache`,
      (next) => {
        Object.assign(next.servers[slot], { isEmpty: false, tookWrites: true });
        if (own.link === 'none') next.servers[peerOf(slot)].isFull = false;
        // The copy never overwrites, so what green holds already hides a later write to blue.
        if (own.claim !== 'stale' && !leans(state, slot) && (peer.tookWrites || peer.isFull)) next.areKin = false;
      },
    ];
    const toMirrored: Happening = [
      `${NAMES[slot]} acknowledges a write to the mirrored cache`,
      (next) => {
        next.servers[slot].isEmpty = false;
        next.servers[peerOf(slot)].isLevel = false;
      },
    ];
    return own.link === 'live' && !peer.isUp ? [toMirrored] : [toLinked, toMirrored];
  },

  forget(state, slot) {
    state.servers[slot].link = 'none';
    state.mirror = 'none';
  },

  hasEveryWrite(state, slot) {
    const [own, peer] = sides(state, slot);
    return own.isLevel && (own.isFull || (state.areKin && leans(state, slot) && peer.presence === 'present'));
  },
};

/** Whether it is the later of the two, which was made to lean on the other. */
function leans({ servers }: State, slot: Slot): boolean {
  return slot === 1 ? !servers[0].isNewer : servers[0].isNewer;
}
