import type { Json, JsonMap } from '../base/json.js';
import {
  invalidAt,
  lineOf,
  type Outline,
  type Parsed,
  type Path,
  type Place,
  partOf,
  repeatedKey,
  setField,
  startingAt,
} from './document.js';
import { MAX_DEPTH, MAX_TOKENS, TOO_DEEP, TOO_DENSE } from './limits.js';
import { exactNumber, INEXACT } from './yaml/scalars.js';

/** Reads JSON objects that follow one another. `JSON.parse` tells no lines, hides repeated keys and rounds integers. */
export class JsonStream {
  private offset = 0;
  private values = 0;
  private path: Path = [];
  private readonly literal = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?/y;

  constructor(
    private readonly text: string,
    public line: number,
    private readonly place: Place,
  ) {}

  /** The next object, or undefined where what follows is not one in strict JSON. */
  next(): Parsed | undefined {
    const { offset, line } = this;
    this.values = 0;
    this.path = [];
    const parsed = this.peek() === '{' ? this.value() : undefined;
    if (!parsed) Object.assign(this, { offset, line });
    return parsed;
  }

  /** The text that `next` has not taken. It starts on `line`. */
  rest(): string {
    return this.text.slice(this.offset);
  }

  private peek(): string | undefined {
    for (; ; this.offset++) {
      const character = this.text[this.offset];
      if (character === '\n') this.line++;
      else if (character !== ' ' && character !== '\t') return character;
    }
  }

  private take(character: string): boolean {
    if (this.peek() !== character) return false;
    this.offset++;
    return true;
  }

  private value(): Parsed | undefined {
    const first = this.peek();
    if (++this.values > MAX_TOKENS) throw invalidAt(this.place(this.line), TOO_DENSE);
    if (first === '{' || first === '[') {
      if (this.path.length >= MAX_DEPTH) throw invalidAt(this.place(this.line), TOO_DEEP);
      this.offset++;
      return first === '{' ? this.map() : this.list();
    }
    const value = first === '"' ? this.string() : this.word();
    return value === undefined ? undefined : { value, outline: this.line };
  }

  private map(): Parsed | undefined {
    const value: JsonMap = {};
    const parts: Record<string, Outline> = {};
    const outline = { line: this.line, parts };
    if (this.take('}')) return { value, outline };
    do {
      const key = this.peek() === '"' ? this.string() : undefined;
      const { line } = this;
      if (key === undefined || !this.take(':')) return undefined;
      if (Object.hasOwn(value, key)) {
        throw invalidAt(this.place(line), repeatedKey(key, this.path, lineOf(partOf(outline, key))));
      }
      const field = this.valueAt(key);
      if (!field) return undefined;
      setField(value, key, field.value);
      setField(parts, key, startingAt(line, field.outline));
    } while (this.take(','));
    return this.take('}') ? { value, outline } : undefined;
  }

  private list(): Parsed | undefined {
    const value: Json[] = [];
    const parts: Outline[] = [];
    const outline = { line: this.line, parts };
    if (this.take(']')) return { value, outline };
    do {
      const item = this.valueAt(value.length);
      if (!item) return undefined;
      value.push(item.value);
      parts.push(item.outline);
    } while (this.take(','));
    return this.take(']') ? { value, outline } : undefined;
  }

  private valueAt(key: string | number): Parsed | undefined {
    this.path.push(key);
    const parsed = this.value();
    this.path.pop();
    return parsed;
  }

  private string(): string | undefined {
    const start = this.offset++;
    while (this.offset < this.text.length && this.text[this.offset] !== '"') {
      this.offset += this.text[this.offset] === '\\' ? 2 : 1;
    }
    try {
      return JSON.parse(this.text.slice(start, ++this.offset));
    } catch {
      return undefined;
    }
  }

  private word(): Json | undefined {
    this.literal.lastIndex = this.offset;
    const [word] = this.literal.exec(this.text) ?? [];
    if (word === undefined) return undefined;
    this.offset += word.length;
    const value: Json = JSON.parse(word);
    if (typeof value !== 'number') return value;
    if (!Number.isFinite(value)) throw invalidAt(this.place(this.line), 'this number is too large; put it in quotes');
    const number = /^-?\d+$/.test(word) ? exactNumber(BigInt(word), this.path) : value;
    if (number === undefined) throw invalidAt(this.place(this.line), INEXACT);
    return number;
  }
}
