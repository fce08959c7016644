import type { SideView } from '../drivers/driver.js';
import type { Failure, UpgradeRecord } from '../resource/schema.js';
import type { Action, Colour, Observed, SideState } from './types.js';

type Deed = NonNullable<UpgradeRecord['done']>[number];

const SOON = 250;
const AT_LEISURE = 2000;

export function other(colour: Colour): Colour {
  return colour === 'blue' ? 'green' : 'blue';
}

export function nameOf({ record }: Pick<Observed, 'record'>, colour: Colour): string {
  return `statefulset/${record[colour]?.name}`;
}

export function isOpen(view: SideView | undefined): boolean {
  return view?.acceptsWrites === true && !view.isSealed;
}

export function isReady({ health }: SideState): boolean {
  return health === 'ready' || health === 'complete';
}

export function isOverdue({ stalledFor, limits }: Observed): boolean {
  return stalledFor > limits.grace;
}

/** The last error, once it has held things up for longer than the grace. */
export function lastingError(observed: Observed): string | undefined {
  return isOverdue(observed) ? observed.lastError : undefined;
}

export function backfill(to: Colour, backlog: string): Action {
  return { type: 'backfill', to, message: `copying ${backlog}` };
}

export function wait(message: string, milliseconds = SOON): Action {
  return { type: 'wait', milliseconds, message, isAtRest: false };
}

export function rest(message: string, isUnwell = false): Action {
  return { type: 'wait', milliseconds: AT_LEISURE, message, isAtRest: true, isUnwell };
}

export function awaitView(observed: Observed, colour: Colour): Action {
  return wait(`waiting for ${nameOf(observed, colour)}: ${observed[colour].unseen}`);
}

/** For what only a person can mend. An Upgrade that is being deleted is not kept for that. */
export function halt({ isDeleted }: Observed, message: string): Action {
  return isDeleted ? { type: 'release' } : rest(message, true);
}

export function refuse(refusal: string): Action {
  return { type: 'wait', milliseconds: AT_LEISURE, message: refusal, refusal, isAtRest: true };
}

export function record(observed: Observed, change: Partial<UpgradeRecord>, warning?: string): Action {
  return { type: 'record', record: { ...observed.record, ...change }, ...(warning && { warning }) };
}

/** Goes back by itself, which is for a green that has not served. */
export function giveUp(observed: Observed, failure: Failure[]): Action {
  return { type: 'record', record: { ...observed.record, stage: 'RollingBack' }, failure };
}

export function isDone({ record }: Observed, deed: Deed): boolean {
  return record.done?.includes(deed) ?? false;
}

export function withDeed({ record }: Observed, deed: Deed): UpgradeRecord {
  return { ...record, done: [...(record.done ?? []), deed] };
}

export function tidy(observed: Observed, staying: Colour): Action {
  return { type: 'tidy', staying, next: withDeed(observed, 'tidy') };
}

export function rehearse({ record, now }: Observed, to: Colour): Action {
  return { type: 'rehearse', to, next: { ...record, rehearsedAt: now } };
}

/** Moves the Services that do not lead there, if there are any. A Service is written down before it is touched. */
export function routeTo(observed: Observed, to: Colour | 'original', only?: 'clients'): Action | undefined {
  if (observed.newServices.length > 0)
    return record(observed, { services: [...(observed.record.services ?? []), ...observed.newServices] });
  const astray = observed.services.filter(
    ({ leadsTo, canLeadTo, takesClients }) => !leadsTo[to] && canLeadTo[to] && (takesClients || !only),
  );
  return astray.length > 0 ? { type: 'route', to, services: astray.map(({ name }) => name) } : undefined;
}

/** The same, where they led there already, so that someone else must have moved them. Clients may have gone astray. */
export function keepRouted(observed: Observed, to: Colour): Action | undefined {
  const action = routeTo(observed, to);
  const { hasStrays } = observed.record;
  if (action?.type === 'route' && !hasStrays) {
    const moved = observed.services.filter(({ name, takesClients }) => takesClients && action.services.includes(name));
    const names = moved.map(({ name }) => `service/${name}`).join(', ');
    const warning = `${names} no longer led to ${nameOf(observed, to)} alone, and was pinned again. Check that Helm, Argo CD and Flux leave it alone`;
    return moved.length > 0 ? record(observed, { hasStrays: true }, warning) : action;
  }
  if (action || !hasStrays) return action;
  const next = { ...observed.record, hasStrays: undefined };
  return observed[other(to)].view ? { type: 'evict', side: other(to), next } : { type: 'record', record: next };
}

export function wantsBack({ wish, isDeleted, record }: Observed): boolean {
  return isDeleted || (wish.state === 'RolledBack' && !record.isSecond);
}
