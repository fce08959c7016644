import { formatDuration } from '../../base/duration.js';
import type { SideView } from '../drivers/driver.js';
import type {
  PreparingRecord,
  SwitchedRecord,
  Switchover,
  SwitchoverRecord,
  UpgradeRecord,
} from '../resource/record.js';
import { other } from '../resource/record.js';
import { awaitView, isWritable, nameOf, routeTo, save, takesWriters, wait, wantsRollback } from './actions.js';
import type { Action, Observed } from './types.js';

// Fence, drain, route, promote and evict, in either direction. Writes stand still from the fence to the promotion.

const AT_ONCE = 2;
/** What an older rehearsal found may have changed. It must outlast the next look, also on a slow cluster. */
const REHEARSAL_LASTS = 15_000;
const LONGEST_DELAY = 60_000;

interface Direction {
  switchover: Switchover;
  from: SideView | undefined;
  to: SideView | undefined;
  fromRestarted: boolean;
  toRestarted: boolean;
  /** Of the Services that take writers, how many lead to `to`. */
  routed: 'none' | 'some' | 'all';
}

function directionOf(observed: Observed<SwitchoverRecord>, switchover: Switchover): Direction {
  const [from, to] = [observed[other(switchover.to)].view, observed[switchover.to].view];
  const services = observed.services.filter(takesWriters);
  const moved = services.filter(({ leadsTo }) => leadsTo[switchover.to]).length;
  return {
    switchover,
    from,
    to,
    fromRestarted: from !== undefined && from.runId !== switchover.fromRunId,
    toRestarted: to !== undefined && to.runId !== switchover.toRunId,
    routed: moved === 0 ? 'none' : moved === services.length ? 'all' : 'some',
  };
}

function enter(
  observed: Observed<SwitchoverRecord>,
  switchover: Switchover,
  stage: Switchover['stage'],
  warning?: string,
): Action {
  const wasRouted =
    switchover.wasRouted || switchover.stage === 'Promoting' || directionOf(observed, switchover).routed !== 'none';
  return save(
    { ...observed.record, switchover: { ...switchover, stage, wasRouted, hasBumpedServices: undefined } },
    warning,
  );
}

/** To green before the switch, and back to blue after it. */
export function beginSwitchover(observed: Observed<PreparingRecord | SwitchedRecord>, isLossy = false): Action {
  const { now, record } = observed;
  const { rehearsedAt, notBefore = 0 } = record;
  const to = record.stage === 'Switched' ? 'blue' : 'green';
  if (!isLossy) {
    if (now < notBefore) return wait(`about to switch to ${nameOf(observed, to)}`, Math.min(notBefore - now, 1000));
    if (rehearsedAt === undefined || now - rehearsedAt > REHEARSAL_LASTS) return { type: 'rehearse', to };
  }
  const [fromRunId = '', toRunId = ''] = [observed[other(to)].view?.runId, observed[to].view?.runId];
  const switchover: Switchover = { to, stage: 'Fencing', since: now, fromRunId, toRunId, ...(isLossy && { isLossy }) };
  const begun = { switchover, rehearsedAt: undefined };
  return save(
    record.stage === 'Switched'
      ? { ...record, ...begun, stage: 'RollingBack' }
      : { ...record, ...begun, stage: 'Switching' },
  );
}

/** A `to` that restarted forgot to refuse writes. Those that clients have made there are nowhere else. */
function hasOwnWrites({ to, toRestarted }: Direction): boolean {
  return toRestarted && to?.tookWrites === true;
}

function takeOverRestarted(observed: Observed<SwitchoverRecord>, { switchover }: Direction): Action {
  const [from, to] = [nameOf(observed, other(switchover.to)), nameOf(observed, switchover.to)];
  const warning = `${to} restarted in mid-switch and has taken writes since, so it serves. If it keeps nothing on a volume, what came before is only on ${from}`;
  return enter(observed, switchover, 'Promoting', warning);
}

function fencing(observed: Observed<SwitchoverRecord>, direction: Direction): Action {
  const { switchover, from, to, fromRestarted, toRestarted, routed } = direction;
  const side = other(switchover.to);
  const abort = enter(observed, switchover, 'Aborting');
  const giveUp = (why: string) =>
    enter(
      observed,
      switchover,
      'Aborting',
      `${why} within ${formatDuration(observed.limits.maxPause)}${observed.lastError ? `: ${observed.lastError}` : ''}; --max-pause allows more time`,
    );
  const isLate = observed.now - switchover.since > observed.limits.maxPause;
  if (switchover.isLossy) {
    if (from?.acceptsWrites) return { type: 'seal', side };
    return routeTo(observed, switchover.to, 'writers') ?? enter(observed, switchover, 'Promoting');
  }
  if (routed !== 'none' && hasOwnWrites(direction)) return takeOverRestarted(observed, direction);
  if (toRestarted || (switchover.to === 'green' && routed === 'none' && wantsRollback(observed))) return abort;
  // Unless logins can be held, the Services move only after the drain. So `to` has all that `from` had, if that took no writes since.
  if (routed === 'all' && to && !to.logins && (!from || fromRestarted)) {
    if (from?.acceptsWrites) return { type: 'seal', side };
    if (!from)
      return isLate && observed[side].presence !== 'present'
        ? enter(observed, switchover, 'Promoting')
        : wait(`waiting for ${nameOf(observed, side)}`);
    return from.tookWrites ? abort : enter(observed, switchover, 'Promoting');
  }
  if (!from || !to) return isLate ? abort : wait('waiting for both sides to answer', AT_ONCE);
  if (fromRestarted || to.dropped || to.acceptsWrites) return abort;
  if (from.acceptsWrites) {
    // Holding the logins may itself take long, and no write stands still for that.
    if (isLate && (to.logins !== 'held' || observed.lastError))
      return giveUp(`${nameOf(observed, side)} could not be fenced and drained`);
    if (to.logins === 'held')
      return routeTo(observed, switchover.to, 'writers') ?? { type: 'fence', to: switchover.to };
    return routed !== 'none' ? abort : { type: to.logins ? 'holdLogins' : 'fence', to: switchover.to };
  }
  if (!to.hasAll)
    return isLate
      ? giveUp(`${nameOf(observed, switchover.to)} did not get the last writes`)
      : wait('draining', AT_ONCE);
  if (isLate && observed.lastError && routed !== 'all') return abort;
  return routeTo(observed, switchover.to, 'writers') ?? enter(observed, switchover, 'Promoting');
}

function afterPromotion({ switchover, attempts: _, notBefore: __, ...record }: SwitchoverRecord): UpgradeRecord {
  return record.stage === 'Switching' ? { ...record, stage: 'Switched', promotedRunId: switchover.toRunId } : record;
}

/** The next try comes later, and each after a longer wait. */
function afterAbort({ switchover: _, ...record }: SwitchoverRecord, now: number): UpgradeRecord {
  const attempts = (record.attempts ?? 0) + 1;
  const retry = { attempts, notBefore: now + Math.min(1000 * 2 ** attempts, LONGEST_DELAY) };
  return record.stage === 'Switching'
    ? { ...record, ...retry, stage: 'Replicating', errors: [] }
    : { ...record, ...retry, stage: 'Switched' };
}

function promoting(observed: Observed<SwitchoverRecord>, direction: Direction): Action {
  const { switchover, from, to, fromRestarted, toRestarted } = direction;
  const side = other(switchover.to);
  // Whatever `to` acknowledged went with its restart, and `from` has all the rest.
  const isBlank = toRestarted && to?.isEmpty && !to.tookWrites && from && !from.isEmpty && !fromRestarted;
  if (isBlank && !switchover.isLossy) return enter(observed, switchover, 'Aborting');
  if (from?.acceptsWrites || (toRestarted && from?.isAttached)) return { type: 'seal', side };
  const route = routeTo(observed, switchover.to, 'writers');
  if (route) return route;
  if (!to) return awaitView(observed, switchover.to);
  if (!isWritable(to))
    return from && !toRestarted && !switchover.isLossy
      ? { type: 'promote', to: switchover.to }
      : { type: 'open', side: switchover.to };
  // kube-proxy acts on one change at once and on the next a second later, so readers must not come before writers.
  const readers = routeTo(observed, switchover.to, 'clients');
  if (readers) return readers;
  const next = afterPromotion(observed.record);
  return from ? { type: 'evict', side, next } : save(next);
}

function aborting(observed: Observed<SwitchoverRecord>, direction: Direction): Action {
  const { switchover, from, to } = direction;
  const side = other(switchover.to);
  if (to?.acceptsWrites) return { type: 'seal', side: switchover.to };
  if (!switchover.hasBumpedServices) {
    const bumped = {
      ...switchover,
      hasBumpedServices: true,
      wasRouted: switchover.wasRouted || direction.routed !== 'none',
    };
    return { type: 'bumpServices', next: { ...observed.record, switchover: bumped } };
  }
  if (switchover.wasRouted && hasOwnWrites(direction) && !from?.acceptsWrites)
    return takeOverRestarted(observed, direction);
  const route = routeTo(observed, side);
  if (route) return route;
  if (from && !isWritable(from)) return { type: 'open', side };
  const mayForce = switchover.to === 'blue' && observed.desired.force;
  if (!from && !mayForce && observed[side].presence === 'present') return awaitView(observed, side);

  const next = afterAbort(observed.record, observed.now);
  const warning = `the switch to ${nameOf(observed, switchover.to)} was called off before it took over, and ${nameOf(observed, side)} serves on`;
  return to ? { type: 'evict', side: switchover.to, next, warning } : save(next, warning);
}

export function switchingOver(observed: Observed<SwitchoverRecord>): Action {
  const { switchover } = observed.record;
  const direction = directionOf(observed, switchover);
  switch (switchover.stage) {
    case 'Fencing':
      return fencing(observed, direction);
    case 'Promoting':
      return promoting(observed, direction);
    case 'Aborting':
      return aborting(observed, direction);
  }
}
