import { changeUpgrade, isForServer, setRoute, stop } from './cluster.js';
import type { Engine, Happening } from './engine.js';
import { isGone, NAMES, type Records, SLOTS, type State, type Wish } from './state.js';

export type Fault = 'crash' | 'request' | 'takeover' | 'restart' | 'delay' | 'stranger' | 'reset';

const WISHES: readonly Omit<Wish, 'isDeleted'>[] = [
  { state: 'Prepared', keepName: false },
  { state: 'Switched', keepName: false },
  { state: 'RolledBack', keepName: false },
  { state: 'Committed', keepName: false },
  { state: 'Committed', keepName: true },
];

export function age(state: State, records: Records): void {
  const older = (requests: State['pending']) =>
    requests.map((request) =>
      request.record === undefined ? request : { ...request, record: records.aged(request.record) },
    );
  Object.assign(state, {
    record: records.aged(state.record),
    pending: older(state.pending),
    ghost: older(state.ghost),
  });
}

function loseLeader(state: State): void {
  Object.assign(state, { pending: [], staleWish: undefined, error: 'none', isStalled: false, mirror: 'none' });
}

/** `isFrozen`: the CRD lets no one take back a final wish that has not been refused. */
export function wishes(state: State, isFrozen: boolean, isSwitching: boolean): Happening[] {
  const { wish } = state;
  if (wish.isDeleted) return [];
  const others = isFrozen ? [] : WISHES.filter((one) => one.state !== wish.state);
  return [...others.map((one) => ({ ...one, isDeleted: false })), { ...wish, isDeleted: true }].flatMap(
    (next): Happening[] => {
      const label = next.isDeleted
        ? 'deletes the Upgrade'
        : `wishes ${next.state}${next.keepName ? ' with keepName' : ''}`;
      const change = (staleWish: Wish | undefined) => (draft: State) => {
        Object.assign(draft, { wish: next, staleWish });
        changeUpgrade(draft);
      };
      // In a switch the leader does not read the Upgrade again for a while.
      const unseen: Happening[] = isSwitching
        ? [[`${label}, and the leader's read is stale`, change(state.staleWish ?? wish)]]
        : [];
      return [[label, change(undefined)], ...unseen];
    },
  );
}

/** A request that fails, or whose reply is lost, is with the leader's own moves. */
export function faults(state: State, kinds: readonly Fault[], engine: Engine, records: Records): Happening[] {
  const { pending, ghost, servers } = state;
  const { stage, done } = records.get(state.record);
  const [first] = pending;
  const found: Happening[] = [];
  const add = (kind: Fault, isPossible: boolean, label: string, change: Happening[1]) => {
    if (isPossible && kinds.includes(kind)) found.push([label, change]);
  };
  const withCause = (change: Happening[1]) => (next: State) => {
    next.hasCause = true;
    change(next);
  };

  add('crash', first !== undefined || state.mirror !== 'none', 'the leader crashes', loseLeader);
  add(
    'takeover',
    first !== undefined && !first.isVoid && ghost.length === 0,
    'the leader hangs, and another takes over',
    (next) => {
      loseLeader(next);
      age(next, records);
      // It sends no request to the API server without its Lease, but one may be on its way. A creation that late is not covered.
      next.ghost =
        first && isForServer(first)
          ? next.ghost.concat(pending.filter(isForServer))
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
  add(
    'reset',
    !first && !isGone(state) && !state.wish.isDeleted && (stage === 'Prepared' || stage === 'Switched'),
    "Helm resets a Service's selector",
    (next) => {
      setRoute(next, 0, 'reset');
      next.hasMarks = false;
    },
  );
  return found;
}
