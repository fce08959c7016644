import { isUtf8 } from 'node:buffer';

export const MASK = '[redacted]';

/** Anything shorter turns up in ordinary words and numbers. */
const SHORTEST = 4;
/** So much of a long value's start or end gives it away, where a program, the kubelet or a limit has cut off the rest. */
const FRAGMENT = 32;
/** No program quotes a larger value in another spelling, or at all if it is binary. Its lines still count. */
const LARGEST_RESPELT = 16 * 1024;
const LONGEST_LOG_LINE = 500;
const COMMONPLACE = /^(true|false|null|none)$/i;

/** Fields of reports and events that hold names, or objects to be applied, which a mask would spoil. All others are text. */
// biome-ignore format: a table
const VERBATIM = new Set([
  'type', 'outcome', 'code', 'action', 'result', 'phase', 'apiVersion', 'kind', 'namespace', 'name', 'pod', 'container',
  'node', 'serving', 'images', 'created', 'serverTime', 'command', 'manifests', 'patch',
]);

/** Programs quote one line of a file, or the password out of a URL, a setting or a JSON document. */
function* partsOf(value: string): Generator<string> {
  for (const [line] of value.matchAll(/\S.{6,}\S/g)) yield line;
  for (const pattern of [
    /:\/\/[^\s:/@]*:([^\s/@]+)@/g,
    /(?:password|passwd|secret|token|key|auth)["']?[ \t]*[:=][ \t]*["']?([^\s"',;&]+)/gi,
  ]) {
    for (const [, password = ''] of value.matchAll(pattern)) yield password;
  }
}

/** As it is, and as JSON, Go's JSON, YAML and a URL write it. */
function spellingsOf(text: string): Set<string> {
  const json = JSON.stringify(text).slice(1, -1);
  const goJson = json.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  return new Set([text, json, goJson, text.replaceAll("'", "''"), encodeURIComponent(text)]);
}

function* formsOf(encoded: string): Generator<string> {
  yield encoded;
  const bytes = Buffer.from(encoded, 'base64');
  const isLarge = bytes.length > LARGEST_RESPELT;
  if (isLarge && !isUtf8(bytes)) return;
  const value = bytes.toString().trim();
  yield* isLarge ? [value] : spellingsOf(value);
  for (const part of partsOf(value)) yield* isLarge ? [part] : spellingsOf(part);
}

/** A number for the first few characters at a place, so that most places are passed over without cutting out a string. */
function openingAt(text: string, at: number): number {
  let code = 0;
  for (let i = at; i < at + SHORTEST; i++) code = ((code << 7) ^ text.charCodeAt(i)) & 0x3fffffff;
  return code;
}

/** Keeps the values of known Secrets out of text. Its cost for a text does not grow with their number. */
export class Redactor {
  readonly #added = new Set<string>();
  /** By its first `FRAGMENT` characters, which for a short one are all, and by its last. */
  readonly #byStart = new Map<string, string[]>();
  readonly #byEnd = new Map<string, string[]>();
  /** For each opening, the lengths of the keys that begin with it, as bits. */
  readonly #lengths = new Map<number, number>();
  #names = '';

  /** Takes the values as a Secret's `data` holds them. */
  add(encodedValues: Iterable<string>): void {
    for (const encoded of encodedValues) {
      if (this.#added.has(encoded)) continue;
      this.#added.add(encoded);
      for (const form of formsOf(encoded)) {
        if (form.length < SHORTEST || COMMONPLACE.test(form)) continue;
        this.#index(this.#byStart, form.slice(0, FRAGMENT), form);
        if (form.length > FRAGMENT) this.#index(this.#byEnd, form.slice(-FRAGMENT), form);
      }
    }
  }

  /** What is part of an object's or an image's name is no secret, though a Secret holds it too, as it does a user's name. */
  allow(names: readonly string[]): void {
    this.#names += ` ${names.join(' ')}`;
  }

  text(text: string): string {
    if (this.#lengths.size === 0) return text;
    let [result, done] = ['', 0];
    for (const [start, end] of this.#spansIn(text).sort(([a], [b]) => a - b)) {
      if (start >= done) result += text.slice(done, start) + MASK;
      done = Math.max(done, end);
    }
    return result + text.slice(done);
  }

  /** The last lines of a program's output, for a report. They are cut only once redacted, or half a value would show. */
  lastLines(output: string, count: number): string[] {
    if (output.trim() === '') return [];
    const lines = this.text(output).trimEnd().split(/\r?\n/).slice(-count);
    return lines.map((line) => (line.length > LONGEST_LOG_LINE ? `${line.slice(0, LONGEST_LOG_LINE)}…` : line));
  }

  /** A report, an event or a status, with all its text redacted. The fields that are `verbatim` stay. */
  deep<T>(value: T, verbatim: ReadonlySet<string> = VERBATIM): T {
    if (this.#lengths.size === 0 || value === null) return value;
    if (typeof value === 'string') return this.text(value) as T;
    if (Array.isArray(value)) return value.map((item: unknown) => this.deep(item, verbatim)) as T;
    if (typeof value !== 'object') return value;
    const fields = Object.entries(value).map(([key, field]) => [
      key,
      verbatim.has(key) ? field : this.deep(field, verbatim),
    ]);
    return Object.fromEntries(fields) as T;
  }

  #index(index: Map<string, string[]>, key: string, form: string): void {
    const forms = index.get(key);
    if (!forms) index.set(key, [form]);
    else if (forms.at(-1) !== form) forms.push(form);
    const opening = openingAt(key, 0);
    this.#lengths.set(opening, (this.#lengths.get(opening) ?? 0) | (1 << (key.length - SHORTEST)));
  }

  #spansIn(text: string): [start: number, end: number][] {
    const spans: [number, number][] = [];
    let covered = 0;
    for (let at = 0; at <= text.length - SHORTEST; at++) {
      let lengths = this.#lengths.get(openingAt(text, at)) ?? 0;
      for (let length = SHORTEST; lengths !== 0 && at + length <= text.length; length++, lengths >>>= 1) {
        if (!(lengths & 1) || at + length <= covered) continue;
        const span = this.#spanAround(text, at, at + length);
        if (!span || this.#names.includes(text.slice(...span))) continue;
        spans.push(span);
        covered = span[1];
      }
    }
    return spans;
  }

  /** Where the text between two places is a key, as far as it goes on to agree with a value on either side. */
  #spanAround(text: string, from: number, to: number): [number, number] | undefined {
    const key = text.slice(from, to);
    const [starting = [], ending = []] = [this.#byStart.get(key), this.#byEnd.get(key)];
    if (starting.length + ending.length === 0) return undefined;
    let [start, end] = [from, to];
    for (const form of starting) {
      let length = key.length;
      while (length < form.length && form[length] === text[from + length]) length++;
      end = Math.max(end, from + length);
    }
    for (const form of ending) {
      let length = key.length;
      while (length < form.length && form.at(-1 - length) === text[to - 1 - length]) length++;
      start = Math.min(start, to - length);
    }
    return [start, end];
  }
}
