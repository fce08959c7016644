import type { SideView } from '../drivers/driver.js';
import type { Handover, UpgradeRecord } from '../resource/schema.js';
import { awaitView, isOpen, nameOf, other, record, rehearse, routeTo, wait, wantsBack } from './actions.js';
import type { Action, Colour, Observed } from './types.js';

// Fence, drain, route, promote and evict, in either direction. Writes stand still from the fence to the promotion.

/** How long the fence and the drain may take before `from` is opened again. */
const DRAIN_LIMIT = 1000;
const AT_ONCE = 2;
/** What an older rehearsal found may have changed. It must outlast the next look, also on a slow cluster. */
const REHEARSAL_LASTS = 15_000;
const LONGEST_DELAY = 60_000;

interface Ends {
  handover: Handover;
  from: SideView | undefined;
  to: SideView | undefined;
  fromRestarted: boolean;
  toRestarted: boolean;
  /** Of the Services that take clients, how many lead to `to`. */
  routed: 'none' | 'some' | 'all';
}

function endsOf(observed: Observed, handover: Handover): Ends {
  const [from, to] = [observed[other(handover.to)].view, observed[handover.to].view];
  const services = observed.services.filter(({ takesClients }) => takesClients);
  const moved = services.filter(({ leadsTo }) => leadsTo[handover.to]).length;
  return {
    handover,
    from,
    to,
    fromRestarted: from !== undefined && from.runId !== handover.fromIncarnation,
    toRestarted: to !== undefined && to.runId !== handover.toIncarnation,
    routed: moved === 0 ? 'none' : moved === services.length ? 'all' : 'some',
  };
}

function enter(observed: Observed, handover: Handover, stage: Handover['stage'], warning?: string): Action {
  const wasRouted =
    handover.wasRouted || handover.stage === 'Promoting' || endsOf(observed, handover).routed !== 'none';
  return record(observed, { handover: { ...handover, stage, wasRouted, isTouched: undefined } }, warning);
}

export function beginHandover(observed: Observed, to: Colour, isLossy = false): Action {
  const { now } = observed;
  const { rehearsedAt, notBefore = 0 } = observed.record;
  if (!isLossy) {
    if (now < notBefore) return wait(`about to switch to ${nameOf(observed, to)}`, Math.min(notBefore - now, 1000));
    if (rehearsedAt === undefined || now - rehearsedAt > REHEARSAL_LASTS) return rehearse(observed, to);
  }
  const [fromIncarnation = '', toIncarnation = ''] = [observed[other(to)].view?.runId, observed[to].view?.runId];
  return record(observed, {
    stage: to === 'green' ? 'Switching' : 'RollingBack',
    handover: { to, stage: 'Fencing', since: now, fromIncarnation, toIncarnation, ...(isLossy && { isLossy }) },
    rehearsedAt: undefined,
  });
}

/** A `to` that restarted forgot to refuse writes. Those that clients have made there are nowhere else. */
function hasOwnWrites({ to, toRestarted }: Ends): boolean {
  return toRestarted && to?.tookWrites === true;
}

function takeOverRestarted(observed: Observed, { handover }: Ends): Action {
  const [from, to] = [nameOf(observed, other(handover.to)), nameOf(observed, handover.to)];
  const warning = `${to} restarted in mid-switch and has taken writes since, so it serves. If it keeps nothing on a volume, what came before is only on ${from}`;
  return enter(observed, handover, 'Promoting', warning);
}

function fencing(observed: Observed, ends: Ends): Action {
  const { handover, from, to, fromRestarted, toRestarted, routed } = ends;
  const side = other(handover.to);
  const abort = enter(observed, handover, 'Aborting');
  const isLate = observed.now - handover.since > DRAIN_LIMIT;
  if (handover.isLossy) {
    if (from?.acceptsWrites) return { type: 'seal', side };
    return routeTo(observed, handover.to, 'clients') ?? enter(observed, handover, 'Promoting');
  }
  if (routed !== 'none' && hasOwnWrites(ends)) return takeOverRestarted(observed, ends);
  if (toRestarted || (handover.to === 'green' && routed === 'none' && wantsBack(observed))) return abort;
  // The Services move only after the drain. So `to` has all that `from` had, unless `from` has taken writes since.
  if (routed === 'all' && to && (!from || fromRestarted)) {
    if (from?.acceptsWrites) return { type: 'seal', side };
    if (!from)
      return isLate && observed[side].presence !== 'present'
        ? enter(observed, handover, 'Promoting')
        : wait(`waiting for ${nameOf(observed, side)}`);
    return from.tookWrites ? abort : enter(observed, handover, 'Promoting');
  }
  if (!from || !to) return isLate ? abort : wait('waiting for both sides to answer', AT_ONCE);
  if (fromRestarted || to.dropped || to.acceptsWrites) return abort;
  if (from.acceptsWrites) return isLate || routed !== 'none' ? abort : { type: 'fence', to: handover.to };
  if (!to.hasAll) return isLate ? abort : wait('draining', AT_ONCE);
  if (isLate && observed.lastError && routed !== 'all') return abort;
  return routeTo(observed, handover.to, 'clients') ?? enter(observed, handover, 'Promoting');
}

function afterHandover({ record }: Observed, { handover }: Ends): UpgradeRecord {
  const settled = { ...record, handover: undefined, attempts: undefined, notBefore: undefined };
  return handover.to === 'blue'
    ? settled
    : { ...settled, stage: 'Switched', promotedIncarnation: handover.toIncarnation };
}

function promoting(observed: Observed, ends: Ends): Action {
  const { handover, from, to, fromRestarted, toRestarted } = ends;
  const side = other(handover.to);
  // Whatever `to` acknowledged went with its restart, and `from` has all the rest.
  const isBlank = toRestarted && to?.isEmpty && !to.tookWrites && from && !from.isEmpty && !fromRestarted;
  if (isBlank && !handover.isLossy) return enter(observed, handover, 'Aborting');
  if (from?.acceptsWrites || (toRestarted && from?.isAttached)) return { type: 'seal', side };
  const route = routeTo(observed, handover.to, 'clients');
  if (route) return route;
  if (!to) return awaitView(observed, handover.to);
  if (!isOpen(to))
    return from && !toRestarted && !handover.isLossy
      ? { type: 'promote', to: handover.to }
      : { type: 'open', side: handover.to };
  const next = afterHandover(observed, ends);
  return from ? { type: 'evict', side, next } : { type: 'record', record: next };
}

function aborting(observed: Observed, ends: Ends): Action {
  const { handover, from, to } = ends;
  const side = other(handover.to);
  if (to?.acceptsWrites) return { type: 'seal', side: handover.to };
  if (!handover.isTouched) {
    const touched = { ...handover, isTouched: true, wasRouted: handover.wasRouted || ends.routed !== 'none' };
    return { type: 'touch', next: { ...observed.record, handover: touched } };
  }
  if (handover.wasRouted && hasOwnWrites(ends) && !from?.acceptsWrites) return takeOverRestarted(observed, ends);
  const route = routeTo(observed, side);
  if (route) return route;
  if (from && !isOpen(from)) return { type: 'open', side };
  const mayForce = handover.to === 'blue' && observed.wish.force;
  if (!from && !mayForce && observed[side].presence === 'present') return awaitView(observed, side);

  const attempts = (observed.record.attempts ?? 0) + 1;
  const notBefore = observed.now + Math.min(1000 * 2 ** attempts, LONGEST_DELAY);
  const next: UpgradeRecord = {
    ...observed.record,
    stage: handover.to === 'green' ? 'Replicating' : 'Switched',
    handover: undefined,
    attempts,
    notBefore,
  };
  const warning = `the switch to ${nameOf(observed, handover.to)} was called off before it took over, and ${nameOf(observed, side)} serves on`;
  return to ? { type: 'evict', side: handover.to, next, warning } : { type: 'record', record: next, warning };
}

export function handOver(observed: Observed, handover: Handover): Action {
  const ends = endsOf(observed, handover);
  switch (handover.stage) {
    case 'Fencing':
      return fencing(observed, ends);
    case 'Promoting':
      return promoting(observed, ends);
    case 'Aborting':
      return aborting(observed, ends);
  }
}
