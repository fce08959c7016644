import { driverStateOf } from '../../src/upgrade/cluster-state.js';
import type { DriverState, Side } from '../../src/upgrade/drivers/driver.js';
import type { Server as Pod } from '../../src/upgrade/drivers/infinispan/connection/server.js';
import { sideNotesOf, updatedSideNotes } from '../../src/upgrade/drivers/infinispan/notes.js';
import type { ClusterStatus } from '../../src/upgrade/drivers/infinispan/status.js';
import { blueView, greenView } from '../../src/upgrade/drivers/infinispan/view.js';
import type { UpgradeRecord } from '../../src/upgrade/resource/record.js';
import type { Engine, Plan, Transition } from './engine.js';
import { NAMES, NOW, peerOf, type Slot, type State, sides, slotOf } from './state.js';

// Switch, then copy, as Infinispan does it, seen through that driver's own views. Green reads and writes through its link
// to blue for one cache (`isFull`), and the other is mirrored by the leader (`isLevel`). `sharesHistory` says that what green holds,
// laid over what blue holds, is all there is.

const CACHES = ['linked', 'mirrored'];

const sideAt = (slot: Slot): Side => ({
  name: NAMES[slot],
  statefulSet: {},
  pods: [],
  address: undefined,
  followers: [],
});
const incarnationOf = ({ servers }: State, slot: Slot) => `${slot}.${servers[slot].life}`;

function readingOf(state: State, memo: DriverState, slot: Slot): ClusterStatus | undefined {
  const { isUp, role, link, isEmpty } = state.servers[slot];
  if (!isUp) return undefined;
  const [side, incarnation, linked] = [sideAt(slot), incarnationOf(state, slot), link === 'live' ? ['linked'] : []];
  return {
    side,
    runId: incarnation,
    hasRestarted: incarnation !== (sideNotesOf(side, memo).rehearsed ?? incarnation),
    fence: role === 'sealed' ? 'up' : 'down',
    members: [],
    isFormed: true,
    caches: CACHES,
    remoteStores: new Map(linked.map((cache) => [cache, [{} as Pod]])),
    linked,
    cleanupBlocker: undefined,
    nonEmptyCaches: isEmpty ? [] : CACHES.filter((cache) => !linked.includes(cache)),
  };
}

function planFor(effect: string, slot: Slot, state: State, record: UpgradeRecord): Plan {
  const [from, memo, side, incarnation] = [
    peerOf(slot),
    driverStateOf(record),
    sideAt(slot),
    incarnationOf(state, slot),
  ];
  const isGreen = slot === slotOf(record, 'green');
  const noted = (...notes: Record<string, string>[]) => ({ notes: Object.assign({}, ...notes) });
  const request = (type: string, at = slot) => ({ type, slot: at });
  switch (effect) {
    case 'replicate': {
      const { linked = { incarnation, at: 0, caches: ['linked'] } } = sideNotesOf(side, memo);
      if (linked.incarnation !== incarnation) return { requests: [], found: { errors: ['green has lost its link'] } };
      return {
        requests: [request('seal'), request('link')],
        found: noted(updatedSideNotes(side, memo, { linked, deadLinks: [] })),
      };
    }
    case 'backfill':
      if (!isGreen || !memo.hasSwitched) return { requests: [request('mirror')] };
      return {
        requests: [request('copy')],
        found: noted(updatedSideNotes(side, memo, { copy: { incarnation, progress: '' } })),
      };
    case 'rehearse': {
      const lives = [slot, from].map((one) =>
        updatedSideNotes(sideAt(one), memo, { rehearsed: incarnationOf(state, one) }),
      );
      return { requests: [request('mirror')], found: noted(...lives) };
    }
    case 'fence':
      return { requests: state.mirror === 'none' ? [request('fail')] : [request('seal', from), request('last pass')] };
    case 'promote':
      return { requests: [...(isGreen ? [] : [request('unlink', from)]), request('open')] };
    case 'cleanUp':
      return { requests: isGreen ? [request('unlink')] : [] };
    case 'seal':
    case 'open':
      return { requests: [request(effect)] };
    default:
      return { requests: [] };
  }
}

export const SWITCH_FIRST: Engine = {
  needsCleanup: true,

  view(state, record, slot) {
    const memo = driverStateOf(record);
    const [own, peer] = [readingOf(state, memo, slot) as ClusterStatus, readingOf(state, memo, peerOf(slot))];
    const mirror = { backlog: state.mirror === 'none' ? 'the caches' : undefined, bytes: 0 };
    const isDrained = state.mirror === 'drained' && own.fence === 'up' && peer?.fence === 'up';
    return (slot === slotOf(record, 'green') ? greenView : blueView)(own, peer, {
      state: memo,
      now: NOW,
      mirror,
      isDrained,
      isRefill: false,
    });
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
      state.sharesHistory = own.claim !== 'stale';
    } else if (type === 'copy') own.isFull ||= state.sharesHistory;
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
    const toLinked: Transition = [
      `${NAMES[slot]} acknowledges a write to the linked cache`,
      (next) => {
        Object.assign(next.servers[slot], { isEmpty: false, tookWrites: true });
        if (own.link === 'none') next.servers[peerOf(slot)].isFull = false;
        // The copy never overwrites, so what green holds already hides a later write to blue.
        if (own.claim !== 'stale' && !leans(state, slot) && (peer.tookWrites || peer.isFull))
          next.sharesHistory = false;
      },
    ];
    const toMirrored: Transition = [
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
    return own.isLevel && (own.isFull || (state.sharesHistory && leans(state, slot) && peer.presence === 'present'));
  },
};

/** Whether it is the later of the two, which was made to lean on the other. */
function leans({ servers }: State, slot: Slot): boolean {
  return slot === 1 ? !servers[0].isNewer : servers[0].isNewer;
}
