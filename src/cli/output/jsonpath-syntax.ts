// kubectl's JSONPath is a dialect of its own, with text, ranges and backslashes in names, which no library reads.
import { InvalidError } from '../../kube/errors.js';

export type Operator = '==' | '!=' | '<=' | '>=' | '<' | '>';

export type Step =
  | { type: 'literal'; value: string | number | boolean }
  | { type: 'field'; name: string }
  | { type: 'children' }
  | { type: 'descendants' }
  | { type: 'index'; index: number }
  | { type: 'slice'; start: number; end: number | undefined; stride: number }
  | { type: 'union'; paths: Path[] }
  | { type: 'filter'; left: Path; comparison?: { operator: Operator; right: Path } };

export type Path = Step[];

/** With a body, a range. */
export type Part = { path: Path; body?: Part[] };

const NAME = /(?:\\.|[^\s.,[\]$@{}!<>=()\\])*/y;
const QUOTED = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/y;
const ESCAPES: Readonly<Record<string, string>> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

class Reader {
  #at = 0;

  constructor(private readonly source: string) {}

  /** `pattern` must be sticky. */
  take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.source)?.[0];
    this.#at += found?.length ?? 0;
    return found;
  }

  expect(pattern: RegExp, what: string): void {
    if (this.take(pattern) === undefined) this.refuse(`expected ${what}`);
  }

  refuse(why: string): never {
    throw new InvalidError(`the JSONPath template is not valid at character ${this.#at + 1}: ${why}`);
  }
}

function unquote(quoted: string, reader: Reader): string {
  return quoted.slice(1, -1).replace(/\\(x[\da-f]{2}|u[\da-f]{4}|[0-7]{3}|.)/gi, (whole, code: string) => {
    if (/^[0-7]{3}/.test(code)) return String.fromCharCode(Number.parseInt(code, 8));
    if (code.length > 1) return String.fromCharCode(Number.parseInt(code.slice(1), 16));
    return ESCAPES[code] ?? (`"'\\`.includes(code) ? code : reader.refuse(`${whole} is no escape`));
  });
}

function member(name = ''): Step {
  return name === '*' ? { type: 'children' } : { type: 'field', name: name.replaceAll('\\', '') };
}

function readSubscript(reader: Reader): Path {
  const key = reader.take(/'[^']*'/y);
  // Even in quotes a dot separates names, unless it has a backslash.
  if (key)
    return key
      .slice(1, -1)
      .split(/(?<!\\)\./)
      .map(member);
  const subscript =
    reader.take(/\*|(-?\d+)?:(-?\d+)?(:\d*)?|-?\d+/y) ?? reader.refuse('expected an index or a name in single quotes');
  if (/^-?\d+$/.test(subscript)) return [{ type: 'index', index: Number(subscript) }];
  const [start = 0, end, stride = 1] = subscript
    .replace('*', '')
    .split(':')
    .map((text) => (text ? Number(text) : undefined));
  if (stride === 0) reader.refuse('a step must be above 0');
  return [{ type: 'slice', start, end, stride }];
}

function readFilter(reader: Reader): Step {
  const left = readPath(reader);
  const operator = reader.take(/[=!<>]=|[<>]/y) as Operator | undefined;
  const comparison = operator && { operator, right: readPath(reader) };
  if (comparison?.right.length === 0) reader.refuse('expected a value to compare with');
  reader.expect(/\)\]/y, 'a comparison or )]');
  return { type: 'filter', left, ...(comparison && { comparison }) };
}

function readStep(reader: Reader): Path | undefined {
  reader.take(/[ @$]*/y);
  if (reader.take(/\[\?\(/y)) return [readFilter(reader)];
  if (reader.take(/\[/y)) {
    const paths = [readSubscript(reader)];
    while (reader.take(/ *, */y)) paths.push(readSubscript(reader));
    reader.expect(/\]/y, ']');
    return [{ type: 'union', paths }];
  }
  if (reader.take(/\.\.(?!\.\.)/y)) {
    const name = reader.take(NAME);
    return name ? [{ type: 'descendants' }, member(name)] : [{ type: 'descendants' }];
  }
  if (reader.take(/\.(?!\.)/y)) return [member(reader.take(NAME))];
  const quoted = reader.take(QUOTED);
  if (quoted) return [{ type: 'literal', value: unquote(quoted, reader) }];
  const word = reader.take(/[-+]?\d+(\.\d+)?|(true|false)\b/y);
  return word ? [{ type: 'literal', value: /\d/.test(word) ? Number(word) : word === 'true' }] : undefined;
}

function readPath(reader: Reader): Path {
  const path: Path = [];
  for (let steps = readStep(reader); steps; steps = readStep(reader)) path.push(...steps);
  return path;
}

function readParts(reader: Reader, inRange: boolean): Part[] {
  const parts: Part[] = [];
  for (;;) {
    const value = reader.take(/[^{]+/y);
    if (value) parts.push({ path: [{ type: 'literal', value }] });
    // As in kubectl, the end of the template also ends a range.
    if (!reader.take(/\{ */y)) return parts;
    if (reader.take(/end *\}/y)) return inRange ? parts : reader.refuse('{end} has no {range}');
    const isRange = reader.take(/range\b/y);
    const path = readPath(reader);
    reader.expect(/\}/y, 'a path such as .metadata.name, or }');
    parts.push(isRange ? { path, body: readParts(reader, true) } : { path });
  }
}

export function parseJsonPath(template: string): Part[] {
  return readParts(new Reader(template), false);
}
