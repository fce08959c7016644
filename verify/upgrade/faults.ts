import { isPreparing } from '../../src/upgrade/resource/record.js';
import { changeUpgrade, isForServer, setRoute, stop } from './cluster.js';
import type { Engine, Transition } from './engine.js';
import { isGone, NAMES, type Records, SLOTS, type Spec, type State, slotOf } from './state.js';

export type Fault =
  'crash' | 'request' | 'takeover' | 'restart' | 'delay' | 'stranger' | 'reset' | 'new Service' | 'failed green';

const KEEP = { keepName: false, deleteVolumes: false };
const SPECS: readonly Omit<Spec, 'isDeleted'>[] = [
  { state: 'Prepared', ...KEEP },
  { state: 'Switched', ...KEEP },
  { state: 'RolledBack', ...KEEP },
  { state: 'Committed', ...KEEP },
  { state: 'Committed', keepName: false, deleteVolumes: true },
  { state: 'Committed', keepName: true, deleteVolumes: true },
];

export function age(state: State, records: Records): void {
  const older = (requests: State['pending']) =>
    requests.map((request) =>
      request.record === undefined ? request : { ...request, record: records.aged(request.record) },
    );
  Object.assign(state, {
    record: records.aged(state.record),
    pending: older(state.pending),
    lateRequests: older(state.lateRequests),
  });
}

function loseLeader(state: State): void {
  Object.assign(state, { pending: [], staleSpec: undefined, error: 'none', isStalled: false, mirror: 'none' });
}

/** `isFrozen`: the CRD lets no one take back a final spec that has not been refused. */
export function specEdits(state: State, isFrozen: boolean, isSwitching: boolean): Transition[] {
  const { spec } = state;
  if (spec.isDeleted) return [];
  const more = state.isGroup ? [{ state: 'RolledBack', keepName: false, deleteVolumes: true } as const] : [];
  const others = isFrozen ? [] : [...SPECS, ...more].filter((one) => one.state !== spec.state);
  return [...others.map((one) => ({ ...one, isDeleted: false })), { ...spec, isDeleted: true }].flatMap(
    (next): Transition[] => {
      const label = next.isDeleted
        ? 'deletes the Upgrade'
        : `asks for ${next.state}${next.keepName ? ' with keepName' : next.deleteVolumes ? ' with deleteVolumes' : ''}`;
      const change = (staleSpec: Spec | undefined) => (draft: State) => {
        Object.assign(draft, { spec: next, staleSpec });
        changeUpgrade(draft);
      };
      // In a switch the leader does not read the Upgrade again for a while.
      const unseen: Transition[] = isSwitching
        ? [[`${label}, and the leader's read is stale`, change(state.staleSpec ?? spec)]]
        : [];
      return [[label, change(undefined)], ...unseen];
    },
  );
}

/** A request that fails, or whose reply is lost, is with the leader's own moves. */
export function faults(state: State, kinds: readonly Fault[], engine: Engine, records: Records): Transition[] {
  const { pending, lateRequests, servers } = state;
  const record = records.get(state.record);
  const { stage, done } = record;
  const [first] = pending;
  const found: Transition[] = [];
  const add = (kind: Fault, isPossible: boolean, label: string, change: Transition[1]) => {
    if (isPossible && kinds.includes(kind)) found.push([label, change]);
  };
  const withCause = (change: Transition[1]) => (next: State) => {
    next.hasCause = true;
    change(next);
  };

  add('crash', first !== undefined || state.mirror !== 'none', 'the leader crashes', loseLeader);
  add(
    'takeover',
    first !== undefined && !first.isVoid && lateRequests.length === 0,
    'the leader hangs, and another takes over',
    (next) => {
      loseLeader(next);
      age(next, records);
      // It sends no request to the API server without its Lease, but one may be on its way. A creation that late is not covered.
      next.lateRequests =
        first && isForServer(first)
          ? next.lateRequests.concat(pending.filter(isForServer))
          : pending.slice(0, 1).filter(({ type }) => type !== 'create');
    },
  );
  add('delay', records.aged(state.record) !== state.record, 'some seconds pass', (next) => age(next, records));
  add(
    'delay',
    !state.isStalled && !isGone(state) && !first,
    'ten minutes pass with no progress',
    withCause((next) => {
      age(next, records);
      next.isStalled = true;
    }),
  );
  for (const slot of SLOTS) {
    const { isUp, role } = servers[slot];
    add('delay', role === 'paused' && first !== undefined, `the pause of ${NAMES[slot]} runs out`, (next) => {
      next.servers[slot].role = 'open';
    });
    add(
      'restart',
      isUp && state.restarts > 0,
      `${NAMES[slot]} restarts${engine.isDurable ? '' : ', and forgets its role'}`,
      withCause((next) => {
        next.restarts--;
        stop(next, slot, engine);
      }),
    );
  }
  const isUnclaimed =
    !first && stage === 'Provisioning' && !done?.includes('provision') && servers[1].presence === 'absent';
  add(
    'stranger',
    isUnclaimed,
    "someone makes a StatefulSet with green's name",
    withCause((next) => {
      next.servers[1].presence = 'foreign';
    }),
  );
  add(
    'stranger',
    isUnclaimed,
    "a claim with green's name and old data appears",
    withCause((next) => {
      next.servers[1].claim = 'stale';
    }),
  );
  const isWaiting = !first && !isGone(state) && !state.spec.isDeleted && (stage === 'Prepared' || stage === 'Switched');
  add('reset', isWaiting, "Helm resets a Service's selector", (next) => {
    setRoute(next, 0, 'reset');
    next.hasLockAnnotations = false;
  });
  add('new Service', isWaiting, 'someone creates a Service that selects both sides', (next) => {
    next.services.push('reset');
    next.hasLockAnnotations = false;
  });
  const green = slotOf(record, 'green');
  // Once a switchover has begun, green may hold the only copy, and nothing but a person can help.
  const mayFail = !first && isPreparing(record) && servers[green].presence === 'present' && servers[green].isNewer;
  add(
    'failed green',
    mayFail && !servers[green].isBroken,
    `${NAMES[green]} crashes, and goes on crashing`,
    withCause((next) => {
      stop(next, green, engine);
      next.servers[green].isBroken = true;
    }),
  );
  return found;
}
