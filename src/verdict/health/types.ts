import type { JsonMap } from '../../base/json.js';

export type HealthState = 'ready' | 'progressing' | 'failed' | 'suspended' | 'unknown';

/** What an object's own status says of it. `failed` can pass, as when a controller tries again. */
export interface Health {
  state: HealthState;
  message: string;
}

export interface HealthDetail extends Health {
  /** Its controller has said that it will not try again. */
  isStalled?: boolean;
  /** When the condition that decides it last changed. */
  since?: number;
}

/** The rule for kinds that depart from the conventions. Where it gives nothing, the conventions decide. */
export type HealthRule = (object: JsonMap) => HealthDetail | undefined;

/** By `GROUP/KIND`, or by `GROUP` for all its kinds. */
export type HealthRules = Readonly<Record<string, HealthRule>>;
