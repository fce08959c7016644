import { invalidAt } from './document.js';

export const MAX_BYTES = 64 * 1024 * 1024;
const MAX_OBJECTS = 20_000;
/** The parser keeps some 100 bytes for each line, however short. */
const MAX_LINES = 4_000_000;
export const MAX_DEPTH = 100;
/** A document's syntax tree is built whole, at a few hundred bytes a token, so its size in bytes is no bound. */
export const MAX_TOKENS = 3_000_000;

/** The API server takes no request over 3 MiB, and indentation can make a value several times as long. */
export const MAX_VALUE_LENGTH = 16 * 1024 * 1024;

export const TOO_LONG = 'this value is longer than 16 MiB, which no Kubernetes object can hold';
export const TOO_LARGE = 'the input is larger than 64 MiB; deploy it in parts';
export const TOO_MANY = 'the input holds more than 20,000 objects; deploy it in parts';
export const TOO_DEEP = 'values are nested more than 100 levels deep; flatten them';
export const TOO_DENSE = 'this document has more than 3 million tokens; split it into several documents';

/** What is left of the limits that all inputs of one read share. */
export class InputLimits {
  bytes = MAX_BYTES;
  objects = MAX_OBJECTS;
  #lines = MAX_LINES;

  spendBytes(count: number, place: string, problem = TOO_LARGE): void {
    this.bytes -= count;
    if (this.bytes < 0) throw invalidAt(place, problem);
  }

  spendLines(count: number, place: string): void {
    this.#lines -= count;
    if (this.#lines < 0) throw invalidAt(place, 'the input has more than 4 million lines; deploy it in parts');
  }

  spendObject(place: string): void {
    if (--this.objects < 0) throw invalidAt(place, TOO_MANY);
  }
}
