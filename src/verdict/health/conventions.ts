// Health by what most controllers do: conditions first, and a phase beside them or in their place.

import type { JsonMap } from '../../base/json.js';
import { isMap, valueAt } from '../../base/json.js';
import { plural } from '../../base/wording.js';
import type { Condition } from './conditions.js';
import { conditionsOf, healthFrom, textAt, worstOf } from './conditions.js';
import type { HealthDetail } from './types.js';
import { meaningOf } from './vocabulary.js';

/** The conditions that sum an object up, the most telling first. */
const SUMMARIES = ['Ready', 'Available', 'Healthy', 'Succeeded', 'Successful', 'Complete', 'Completed'];
/** With no summary, each condition whose type ends like this must hold. */
const PARTS =
  /(Ready|Available|Healthy|Succe\w+|Deployed|Installed|Established|Synced|Reconciled|Accepted|Admitted|Programmed|Valid|Configured|Applied|Compliant)$/;
/** These are bad news even beside `Ready`. Others, such as `BackupFailed`, are about a part. */
const FAILURES = ['Degraded', 'Failed', 'Failure', 'Error', 'Errored', 'HasErrors', 'InvalidSpec'];
/** Fields that hold text only once something has gone wrong. */
const ERRORS = ['failureMessage', 'failureReason', 'errorMessage', 'error'];
const PAUSES = ['Paused', 'Suspended', 'Stopped'];
const PHASE = /^(phase|state|status|health)$/;
const OTHER_PHASE = /(Phase|State|Status|Health)$|^compliant$/;
/** How deep in the status a phase is looked for, as in `health.status`. */
const DEEPEST_PHASE = 2;

/** A condition that should hold and does not is a failure only where its controller's words say so. */
function ofExpected(condition: Condition): HealthDetail {
  const { status, reason, message, severity } = condition;
  if (status === 'True') return healthFrom('ready', condition);
  const said = meaningOf(reason);
  if (said === 'suspended') return healthFrom(said, condition);
  // A reason may name only the step, as Migrating does. Then the message tells how that went.
  const telling = said === 'progressing' ? (/^\w+/.exec(message)?.[0] ?? '') : message;
  const isFailure = said === 'failed' || severity === 'Error' || meaningOf(telling) === 'failed';
  return healthFrom(status === 'False' && isFailure ? 'failed' : 'progressing', condition);
}

function ofActivity(condition: Condition): HealthDetail | undefined {
  const { type, status, reason } = condition;
  if (type !== 'Progressing' && type !== 'Reconciling') return undefined;
  if (status === 'False' && meaningOf(reason) === 'failed') return healthFrom('failed', condition);
  // As on a Deployment, Progressing may stay true once all is done, with a reason that says so.
  return status === 'True' && meaningOf(reason) !== 'ready' ? healthFrom('progressing', condition) : undefined;
}

function ofConditions(conditions: readonly Condition[]): HealthDetail | undefined {
  const summary = SUMMARIES.map((type) => conditions.find((one) => one.type === type)).find(Boolean);
  const isFailure = ({ type }: Condition) =>
    FAILURES.includes(type) || (summary?.status !== 'True' && meaningOf(type) === 'failed' && !/^No[A-Z]/.test(type));
  const holding = conditions.filter(({ status, isStale }) => status === 'True' && !isStale);
  const parts = conditions.filter(({ type }) => PARTS.test(type) && !/^Not|Partial/.test(type)).map(ofExpected);
  // A part explains a summary that does not hold, but does not overrule one that does.
  const expected = summary
    ? [ofExpected(summary), ...(summary.status === 'True' ? [] : parts.filter(({ state }) => state === 'failed'))]
    : parts;
  return worstOf([
    ...expected,
    ...conditions
      .filter(({ type, status }) => SUMMARIES.slice(0, 3).includes(type) && status === 'False')
      .map(ofExpected),
    ...holding.filter(isFailure).map((one) => healthFrom('failed', one)),
    ...holding.filter(({ type }) => PAUSES.includes(type)).map((one) => healthFrom('suspended', one)),
    ...conditions.map(ofActivity),
  ]);
}

function ofFields(status: JsonMap, name: RegExp, prefix: string): HealthDetail | undefined {
  return worstOf(
    Object.entries(status).map(([field, value]) => {
      const state = typeof value === 'string' && name.test(field) ? meaningOf(value) : undefined;
      const why = textAt(status, 'message') || textAt(status, 'reason');
      return state && { state, message: `${prefix}${field} is ${value}${why && `: ${why.trim()}`}` };
    }),
  );
}

/** For a status that has neither conditions nor a plain phase. */
function ofNestedPhase(status: JsonMap, prefix = '', depth = 0): HealthDetail | undefined {
  const own = ofFields(status, PHASE, prefix) ?? ofFields(status, OTHER_PHASE, prefix);
  if (own || depth === DEEPEST_PHASE) return own;
  return worstOf(
    Object.entries(status).map(([field, inner]) =>
      isMap(inner) ? ofNestedPhase(inner, `${prefix}${field}.`, depth + 1) : undefined,
    ),
  );
}

function ofError(status: JsonMap): HealthDetail | undefined {
  const field = ERRORS.find((one) => textAt(status, one));
  return field === undefined ? undefined : { state: 'failed', message: `${field}: ${textAt(status, field).trim()}` };
}

/** As in `ingress[].conditions`, where each of several controllers reports for itself. */
function ofNestedConditions(object: JsonMap, status: JsonMap): HealthDetail | undefined {
  return worstOf(
    Object.values(status)
      .flat()
      .map((holder) => ofConditions(conditionsOf(object, holder ?? null))),
  );
}

function ofFlag(status: JsonMap): HealthDetail | undefined {
  const field = ['ready', 'healthy'].find((one) => typeof status[one] === 'boolean');
  return field === undefined
    ? undefined
    : { state: status[field] ? 'ready' : 'progressing', message: `${field} is ${status[field]}` };
}

function ofReplicas(object: JsonMap, { readyReplicas, replicas }: JsonMap): HealthDetail | undefined {
  const desired = valueAt(object, 'spec', 'replicas') ?? replicas;
  if (typeof readyReplicas !== 'number' || typeof desired !== 'number') return undefined;
  return {
    state: readyReplicas >= desired ? 'ready' : 'progressing',
    message: `${readyReplicas} of ${plural(desired, 'replica')} ready`,
  };
}

export function conventionalHealth(object: JsonMap, status: JsonMap): HealthDetail | undefined {
  const told =
    worstOf([ofConditions(conditionsOf(object)), ofFields(status, PHASE, '')]) ??
    ofFlag(status) ??
    ofNestedConditions(object, status) ??
    ofNestedPhase(status);
  // An old error may have stayed behind, so it counts only beside other bad news or alone.
  return worstOf([told, told?.state === 'ready' ? undefined : ofError(status), ofReplicas(object, status)]);
}
