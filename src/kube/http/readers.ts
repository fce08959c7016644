import type { ListMeta } from 'kubernetes-types/meta/v1.js';
import { isMap } from '../../base/json.js';

/** Takes the text of one reply as it comes. Both methods throw a SyntaxError for what no API server would send. */
export interface Reader<T> {
  push(text: string): void;
  end(): T;
}

export interface Page<T> {
  items: T[];
  metadata: ListMeta;
}

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\[]{}');

export function textReader(): Reader<string> {
  const chunks: string[] = [];
  return { push: (text) => void chunks.push(text), end: () => chunks.join('') };
}

export function objectReader<T>(): Reader<T> {
  const whole = textReader();
  const end = () => {
    const object: unknown = JSON.parse(whole.end());
    if (!isMap(object) || typeof object.kind !== 'string') throw new SyntaxError('not a Kubernetes object');
    return object as T;
  };
  return { push: whole.push, end };
}

/**
 * Parses and trims the items of a list one by one. A page that is parsed whole lives just long enough to reach V8's old
 * generation, where such garbage may grow to three times all that is kept.
 */
export class PageReader<T> implements Reader<Page<T>> {
  readonly #items: T[] = [];
  /** The list with a 0 for each item. */
  readonly #envelope = objectReader<{ metadata?: ListMeta }>();
  /** What has come of the item that is being read. */
  #item: string | undefined;
  #depth = 0;
  #isInList = false;
  #isInString = false;
  /** 1 where the last text ended in a backslash. */
  #skip = 0;

  constructor(private readonly trim: (item: T) => T) {}

  push(text: string): void {
    let [from, i, isInString] = [0, this.#skip, this.#isInString];
    for (; i < text.length; i++) {
      const code = text.charCodeAt(i);
      if (code === QUOTE) isInString = !isInString;
      else if (isInString) i += code === BACKSLASH ? 1 : 0;
      else if (code === OPEN_MAP || code === OPEN_LIST) from = this.#open(text, from, i);
      else if (code === CLOSE_MAP || code === CLOSE_LIST) from = this.#close(text, from, i + 1);
    }
    [this.#skip, this.#isInString] = [i - text.length, isInString];
    if (this.#item === undefined) this.#envelope.push(text.slice(from));
    else this.#item += text.slice(from);
  }

  end(): Page<T> {
    return { items: this.#items, metadata: this.#envelope.end().metadata ?? {} };
  }

  /** This and `#close` give the place from which the text has yet to be stored. */
  #open(text: string, from: number, at: number): number {
    if (++this.#depth === 2) this.#isInList = text.charCodeAt(at) === OPEN_LIST;
    if (this.#depth !== 3 || !this.#isInList) return from;
    this.#envelope.push(`${text.slice(from, at)}0`);
    this.#item = '';
    return at;
  }

  #close(text: string, from: number, to: number): number {
    if (--this.#depth !== 2 || this.#item === undefined) return from;
    this.#items.push(this.trim(JSON.parse(this.#item + text.slice(from, to))));
    this.#item = undefined;
    return to;
  }
}
