import { parseDuration } from '../../base/duration.js';
import { InvalidError } from '../../kube/errors.js';

export interface FlagTraits {
  /** Default: the key that it is declared under, in kebab case. */
  name?: string;
  short?: string;
  /** What help calls the value. A flag without this takes one only after `=`, and never the next word. */
  value?: string;
  /** What help calls a value that may follow `=`. */
  inline?: string;
  completes?: readonly string[] | 'files' | 'namespaces' | 'contexts';
}

export interface Flag<T = unknown> extends FlagTraits {
  /** Empty for a flag that is accepted but not shown. */
  about: string;
  /** What a good value looks like, for the message about a bad one. */
  expects: string;
  /** Undefined for a bad value. `earlier` is what the same flag gave further left. */
  read(text: string, earlier: T | undefined): T | undefined;
}

export type Flags = Readonly<Record<string, Flag>>;
export type Values<F extends Flags> = { [Key in keyof F]?: F[Key] extends Flag<infer T> ? T : never };
export type NamedFlag = Flag & { key: string; name: string };

export function named(flags: Flags): NamedFlag[] {
  return Object.entries(flags).map(([key, flag]) => ({
    name: key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`),
    ...flag,
    key,
  }));
}

/** A flag that stands alone means true. */
export function readFlag(flag: NamedFlag, given: string | undefined, earlier: unknown): unknown {
  if (given === undefined && flag.value) throw new InvalidError(`--${flag.name} needs a value: ${flag.expects}`);
  const value = flag.read(given ?? 'true', earlier);
  if (value === undefined) throw new InvalidError(`--${flag.name} takes ${flag.expects}, not "${given}"`);
  return value;
}

/** Go's spellings, which are kubectl's. */
export function readBoolean(text: string): boolean | undefined {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : undefined;
}

export function readCount(text: string): number | undefined {
  return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}

export function toggle(about: string, traits?: FlagTraits): Flag<boolean> {
  return { about, expects: 'true or false', read: readBoolean, ...traits };
}

export function text(value: string, about: string, traits?: FlagTraits): Flag<string> {
  return { value, about, expects: value, read: (given) => given, ...traits };
}

export function repeated(value: string, about: string, traits?: FlagTraits): Flag<string[]> {
  const read = (given: string, earlier: string[] = []) => (given.trim() ? [...earlier, given] : undefined);
  return { value, about, expects: value, read, ...traits };
}

/** Repeats, and splits at commas as well. */
export function commaList(value: string, about: string, traits?: FlagTraits): Flag<string[]> {
  const read = (given: string, earlier: string[] = []) =>
    given.split(',').every(Boolean) ? [...earlier, ...given.split(',')] : undefined;
  return { value, about, expects: value, read, ...traits };
}

export function count(about: string): Flag<number> {
  return { value: 'N', about, expects: 'a whole number from 0 up', read: readCount };
}

/** In milliseconds. */
export function duration(about: string): Flag<number> {
  return { value: 'DURATION', about, expects: 'a duration such as 90s, 5m or 1m30s', read: parseDuration };
}
