import type { DriverState, Side } from '../driver.js';
import type { Settings } from './connection/config.js';
import type { Info } from './connection/info.js';

// What the Upgrade's status keeps of a side as it was before we changed anything.

export interface Origin {
  /** Its leader's. */
  settings: Settings;
  /** Where its other pods find the leader once our Services are gone. */
  upstream?: { host: string; port: number; settings: Settings } | undefined;
  incarnation: string;
  errors: number;
}

export function noteOrigin({ name }: Side, origin: Origin): Record<string, string> {
  return { [`origin.${name}`]: JSON.stringify(origin) };
}

export function originOf({ name }: Pick<Side, 'name'>, { notes }: DriverState): Origin | undefined {
  const note = notes[`origin.${name}`];
  return note === undefined ? undefined : JSON.parse(note);
}

/** How many commands from its stream have failed since. A restart starts the count again. */
export function errorsSince(origin: Origin | undefined, info: Info): number {
  const errors = info.number('unexpected_error_replies');
  return origin?.incarnation === info.text('run_id') && errors >= origin.errors ? errors - origin.errors : errors;
}

export function tlsReplication({ notes }: DriverState): Settings {
  return { 'tls-replication': notes.tls === 'yes' ? 'yes' : 'no' };
}
