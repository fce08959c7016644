import type { Json } from '../base/json.js';
import { InvalidError } from '../kube/errors.js';

/** The lines of a value and of its parts: far smaller than a syntax tree, so it can be kept for later errors. */
export type Outline = number | { line: number; parts: Record<string, Outline> | Outline[] };

export interface Parsed {
  value: Json;
  outline: Outline;
}

/** The keys and indexes that lead from the top of a document to a value. */
export type Path = (string | number)[];

/** Names a line of one input, as "file:line". */
export type Place = (line: number) => string;

export function invalidAt(place: string, problem: string): InvalidError {
  return new InvalidError(`${place}: ${problem}`);
}

export function lineOf(outline: Outline): number {
  return typeof outline === 'number' ? outline : outline.line;
}

/** A field is found on the line of its key, though its value may start further down. */
export function startingAt(line: number, outline: Outline): Outline {
  return typeof outline === 'number' ? line : { line, parts: outline.parts };
}

export function partOf(outline: Outline, key: string | number): Outline {
  if (typeof outline === 'number' || !Object.hasOwn(outline.parts, key)) return lineOf(outline);
  return (outline.parts as Record<string, Outline>)[key] ?? outline.line;
}

export function setField<T>(map: Record<string, T>, key: string, value: T): void {
  // Assigning to `__proto__` would swap the prototype instead of adding a field.
  if (key !== '__proto__') map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

export function repeatedKey(key: string, path: Path, firstLine: number): string {
  // A Secret's value that lost its quotes or its indentation is read as keys.
  const harmless = /^[\w./-]{1,63}$/.test(key) && !path.includes('data') && !path.includes('stringData');
  return `${harmless ? `the key "${key}"` : 'this key'} is repeated (first on line ${firstLine}); remove one of the two`;
}

export function countLines(text: string, start = 0, end = text.length, lineEnd = '\n'): number {
  const code = lineEnd.charCodeAt(0);
  let count = 0;
  for (let index = start; index < end; index++) if (text.charCodeAt(index) === code) count++;
  return count;
}
