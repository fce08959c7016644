// Reads `status.conditions` from objects that may have any shape.

import type { Json } from '../../base/json.js';
import { valueAt } from '../../base/json.js';
import { latest } from '../time.js';
import type { HealthDetail, HealthState } from './types.js';

export interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
  /** Cluster API's word on how bad a false one is. */
  severity: string;
  since: number;
  /** It is about an earlier generation of the spec. */
  isStale: boolean;
}

export function textAt(value: unknown, ...path: string[]): string {
  const found = valueAt(value, ...path);
  return typeof found === 'string' ? found : '';
}

export function listAt(value: unknown, ...path: string[]): Json[] {
  const found = valueAt(value, ...path);
  return Array.isArray(found) ? found : [];
}

/** Undefined where the holder does not say which generation it is about. Some controllers write it as text. */
export function isAboutGeneration(object: unknown, holder: unknown): boolean | undefined {
  const [generation, observed] = [valueAt(object, 'metadata', 'generation'), valueAt(holder, 'observedGeneration')];
  const number = typeof observed === 'string' && /^\d+$/.test(observed) ? Number(observed) : observed;
  return typeof generation === 'number' && typeof number === 'number' && number > 0 ? number >= generation : undefined;
}

/** Those of the status, or of a part of it. Of a type that is listed twice, the last counts. */
export function conditionsOf(object: unknown, holder: unknown = valueAt(object, 'status')): Condition[] {
  const all = listAt(holder, 'conditions').map((one): Condition => {
    const status = valueAt(one, 'status');
    return {
      type: textAt(one, 'type'),
      status: typeof status === 'boolean' ? (status ? 'True' : 'False') : textAt(one, 'status'),
      reason: textAt(one, 'reason'),
      message: textAt(one, 'message'),
      severity: textAt(one, 'severity'),
      since: latest(textAt(one, 'lastTransitionTime')),
      isStale: isAboutGeneration(object, one) === false,
    };
  });
  return [...new Map(all.map((one) => [one.type, one])).values()];
}

export function conditionIn(object: unknown, type: string): Condition | undefined {
  return conditionsOf(object).find((one) => one.type === type);
}

export const NOT_OBSERVED: HealthDetail = {
  state: 'progressing',
  message: 'waiting for its controller to see the new spec',
};

/** The health that a condition stands for, in its controller's words. */
export function healthFrom(
  state: HealthState,
  { type, status, reason, message, since, isStale }: Condition,
): HealthDetail {
  if (isStale) return NOT_OBSERVED;
  const why = reason && reason !== type ? ` (${reason})` : '';
  return { state, since, message: `${type} is ${status}${why}${message && `: ${message.trim()}`}` };
}

/** The health that it stands for, if the condition is there and has that status. */
export function when(object: unknown, type: string, status: string, state: HealthState): HealthDetail | undefined {
  const condition = conditionIn(object, type);
  return condition?.status === status ? healthFrom(state, condition) : undefined;
}

const WORST_FIRST: readonly HealthState[] = ['failed', 'suspended', 'progressing', 'ready'];

export function worstOf(all: readonly (HealthDetail | undefined)[]): HealthDetail | undefined {
  return WORST_FIRST.map((state) => all.find((one) => one?.state === state)).find(Boolean);
}
