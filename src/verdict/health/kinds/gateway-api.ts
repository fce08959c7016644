import { valueAt } from '../../../base/json.js';
import type { Condition } from '../conditions.js';
import { conditionsOf, healthFrom, listAt, worstOf } from '../conditions.js';
import type { HealthDetail, HealthRules } from '../types.js';

const EXPECTED = ['Accepted', 'ResolvedRefs', 'Programmed'];
/** Reasons of a false condition that say only that something is still to come, such as a load balancer's address. */
const WAITING = /Pending|NotReconciled|AddressNotAssigned|Progress|NoResources/;

function ofCondition(condition: Condition): HealthDetail {
  const { status, reason } = condition;
  if (status === 'True') return healthFrom('ready', condition);
  return healthFrom(status === 'False' && !WAITING.test(reason) ? 'failed' : 'progressing', condition);
}

/** A route has conditions for each of its parents, a policy for each ancestor, and a Gateway for each listener too. */
export const GATEWAY_API: HealthRules = {
  'gateway.networking.k8s.io': (object) => {
    const parts = ['parents', 'ancestors', 'listeners'].flatMap((field) => listAt(object, 'status', field));
    const all = [valueAt(object, 'status'), ...parts].map((holder) =>
      conditionsOf(object, holder).filter(({ type }) => EXPECTED.includes(type)),
    );
    // The entry for a parent that a route has left can stay behind.
    const current = all.filter((conditions) => conditions.some(({ isStale }) => !isStale));
    const conditions = (current.length > 0 ? current : all).flat();
    // The CRD gives a new Gateway or class these conditions, also where no controller will ever come.
    const isDefault = conditions.every(({ status, since }) => status === 'Unknown' && since === 0);
    if (isDefault) return { state: 'unknown', message: 'no controller has reported on it' };
    const isAccepted = conditions.some(({ type }) => type === 'Accepted');
    return worstOf([
      ...conditions.map(ofCondition),
      isAccepted ? undefined : { state: 'progressing', message: 'it is not accepted yet' },
    ]);
  },
};
