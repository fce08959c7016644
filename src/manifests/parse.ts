import { isUtf8 } from 'node:buffer';
import type { Json } from '../base/json.js';
import { countLines, invalidAt, type Parsed, type Place } from './document.js';
import { JsonStream } from './json.js';
import { InputLimits, TOO_MANY } from './limits.js';
import { type Manifest, objectsOf } from './objects.js';
import { parseYaml, type YamlContext } from './yaml/values.js';

interface Section {
  text: string;
  line: number;
}

/** The objects in the bytes of one input. */
export function* parseManifests(
  bytes: Buffer,
  place: Place,
  budget: InputLimits,
  lastKeyWins = false,
): Generator<Manifest> {
  for (const document of parseDocuments(bytes, place, budget, lastKeyWins)) yield* objectsOf(document, place, budget);
}

/** The documents as plain values, for input that need not be whole objects. */
export function* parseValues(bytes: Buffer, place: Place, lastKeyWins = false): Generator<Json> {
  for (const { value } of parseDocuments(bytes, place, new InputLimits(), lastKeyWins)) yield value;
}

export function decodeText(bytes: Buffer, name: string): string {
  return decode(bytes, () => name).text;
}

function* parseDocuments(bytes: Buffer, place: Place, budget: InputLimits, lastKeyWins: boolean): Generator<Parsed> {
  const { text, damaged } = decode(bytes, place);
  budget.spendLines(Math.max(countLines(text), countLines(text, 0, text.length, '\r')), place(1));
  for (const section of split(text.replace(/\r\n?/g, '\n'), place, budget)) {
    for (const document of documentsOf(section, { place, budget, damaged, lastKeyWins })) {
      if (document.value !== null) yield document;
    }
  }
}

function decode(bytes: Buffer, place: Place): { text: string; damaged: boolean } {
  const [first, second] = bytes;
  const little = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const big = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  if (!little && !big) return { text: bytes.toString(), damaged: !isUtf8(bytes) };
  try {
    return { text: new TextDecoder(little ? 'utf-16le' : 'utf-16be', { fatal: true }).decode(bytes), damaged: false };
  } catch {
    throw invalidAt(place(1), 'this is neither UTF-8 nor UTF-16 text; save the file as UTF-8');
  }
}

/** kubectl cuts at every line that starts with "---" before it parses, and ends each part with a line break. */
function split(text: string, place: Place, budget: InputLimits): Section[] {
  const sections: Section[] = [];
  let start = 0;
  let line = 1;
  const cut = (end: number) => {
    // Files that were joined with cat keep their byte-order marks.
    const part = text.slice(start, end).replace(/^\ufeff/, '');
    if (/^[ \t]*[^\s#]/m.test(part)) sections.push({ text: part.endsWith('\n') ? part : `${part}\n`, line });
    // Counting ahead spares parsing 20,000 documents only to refuse the next.
    if (sections.length > budget.objects) throw invalidAt(place(line), TOO_MANY);
    line += countLines(text, start, end);
  };
  for (const separator of text.matchAll(/(?<![^\n])\ufeff?---([^\n]*)\n?/g)) {
    cut(separator.index);
    if (!/^\s*(#|$)/.test(separator[1] ?? '')) {
      throw invalidAt(
        place(line),
        'only a comment may follow "---"; move the rest to the next line, or indent this one',
      );
    }
    start = separator.index + separator[0].length;
    line++;
  }
  cut(text.length);
  return sections;
}

function* documentsOf({ text, line }: Section, context: YamlContext): Generator<Parsed> {
  const json = new JsonStream(text, line, context.place);
  if (!context.damaged) for (let document = json.next(); document; document = json.next()) yield document;
  // As in kubectl, what is not strict JSON gets a second chance as YAML.
  const rest = json.rest();
  if (/\S/.test(rest)) yield parseYaml(rest, json.line, context);
}
