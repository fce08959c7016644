import type { DriverState, Side } from '../driver.js';
import type { Settings } from './connection/config.js';
import type { Info } from './connection/info.js';

// What the Upgrade's status keeps of a side as it was before we changed anything.

export interface InitialState {
  /** Its primary's. */
  settings: Settings;
  /** Where its other pods find the primary once our Services are gone. */
  upstream?: { host: string; port: number; settings: Settings } | undefined;
  /** Its `run_id`. The key is stored in open upgrades. */
  incarnation: string;
  /** Its `unexpected_error_replies`. */
  errors: number;
}

export function initialStateNote({ name }: Side, initial: InitialState): Record<string, string> {
  return { [`origin.${name}`]: JSON.stringify(initial) };
}

export function initialStateOf({ name }: Pick<Side, 'name'>, { notes }: DriverState): InitialState | undefined {
  const note = notes[`origin.${name}`];
  return note === undefined ? undefined : JSON.parse(note);
}

/** How many commands from its stream have failed since. A restart starts the count again. */
export function errorsSince(initial: InitialState | undefined, info: Info): number {
  const errors = info.number('unexpected_error_replies');
  return initial?.incarnation === info.text('run_id') && errors >= initial.errors ? errors - initial.errors : errors;
}

export function tlsReplication({ notes }: DriverState): Settings {
  return { 'tls-replication': notes.tls === 'yes' ? 'yes' : 'no' };
}
