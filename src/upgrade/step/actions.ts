// The actions and questions that several stages share.

import type { SideView } from '../drivers/driver.js';
import type { Colour, StartedRecord, Task, UpgradeRecord } from '../resource/record.js';
import { other } from '../resource/record.js';
import type { Action, Observed, ServiceState, SideState } from './types.js';

const SOON = 250;
const IDLE_INTERVAL = 2000;

export function nameOf({ record }: { record: StartedRecord }, colour: Colour): string {
  return `statefulset/${record[colour].name}`;
}

export function isWritable(view: SideView | undefined): boolean {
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

/** Before the switch, deleting the Upgrade is a rollback too. */
export function wantsRollback({ desired, isDeleted, record }: Observed): boolean {
  return isDeleted || (desired.state === 'RolledBack' && !record.isRenaming);
}

export function backfill(to: Colour, backlog: string): Action {
  return { type: 'backfill', to, message: `copying ${backlog}` };
}

export function wait(message: string, milliseconds = SOON): Action {
  return { type: 'wait', milliseconds, message, isIdle: false };
}

export function idle(message: string): Action {
  return { type: 'wait', milliseconds: IDLE_INTERVAL, message, isIdle: true };
}

export function degraded(message: string): Action {
  return { type: 'wait', milliseconds: IDLE_INTERVAL, message, isIdle: true, isDegraded: true };
}

export function refuse(refusal: string): Action {
  return { type: 'wait', milliseconds: IDLE_INTERVAL, message: refusal, refusal, isIdle: true };
}

export function awaitView(observed: Observed<StartedRecord>, colour: Colour): Action {
  return wait(`waiting for ${nameOf(observed, colour)}: ${observed[colour].viewError}`);
}

/** For what only a person can mend. An Upgrade that is being deleted is not kept for that. */
export function halt({ isDeleted }: Observed, message: string): Action {
  return isDeleted ? { type: 'removeFinalizer' } : degraded(message);
}

export function save(record: UpgradeRecord, warning?: string): Action {
  return { type: 'record', record, ...(warning && { warning }) };
}

export function withDone<Record extends StartedRecord>(record: Record, task: Task): Record {
  return { ...record, done: [...record.done, task] };
}

export function cleanUp({ record }: Observed<StartedRecord>, staying: Colour): Action {
  return { type: 'cleanUp', staying, next: withDone(record, 'cleanUp') };
}

export function createFollowers({ record }: Observed<StartedRecord>): Action {
  return {
    type: 'provisionFollowers',
    next: withDone(record, 'provisionFollowers'),
    message: "creating green's replicas",
  };
}

export function takesWriters({ takesClients, isOfFollower }: ServiceState): boolean {
  return takesClients && !isOfFollower;
}

/** Moves the Services that do not lead there, if there are any. A Service is recorded before it is changed. */
export function routeTo(
  { record, services, newServices }: Observed<StartedRecord>,
  to: Colour | 'original',
  only?: 'clients' | 'writers',
): Action | undefined {
  if (newServices.length > 0) return save({ ...record, services: [...record.services, ...newServices] });
  const misrouted = services.filter(
    (one) =>
      !one.leadsTo[to] && one.canLeadTo[to] && (!only || (only === 'writers' ? takesWriters(one) : one.takesClients)),
  );
  return misrouted.length > 0 ? { type: 'route', to, services: misrouted.map(({ name }) => name) } : undefined;
}

/** The same, where they led there already, so that someone else must have moved them. Clients may be on the wrong side. */
export function keepRouted(observed: Observed<StartedRecord>, to: Colour): Action | undefined {
  const action = routeTo(observed, to);
  const { record } = observed;
  if (action?.type === 'route' && !record.hasMisroutedClients) {
    const moved = observed.services.filter(({ name, takesClients }) => takesClients && action.services.includes(name));
    const names = moved.map(({ name }) => `service/${name}`).join(', ');
    const warning = `${names} no longer led to ${nameOf(observed, to)} alone, and was pinned again. Check that Helm, Argo CD and Flux leave it alone`;
    return moved.length > 0 ? save({ ...record, hasMisroutedClients: true }, warning) : action;
  }
  if (action || !record.hasMisroutedClients) return action;
  const next = { ...record, hasMisroutedClients: undefined };
  return observed[other(to)].view ? { type: 'evict', side: other(to), next } : save(next);
}
