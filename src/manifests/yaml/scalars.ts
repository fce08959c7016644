import type { Path } from '../document.js';

/** Integers are bigints until they are known to fit; floats are numbers. */
export type Resolved = null | boolean | bigint | number | string;

const WORDS: ReadonlyMap<string, Resolved> = new Map(
  (
    [
      [true, 'y Y yes Yes YES true True TRUE on On ON'],
      [false, 'n N no No NO false False FALSE off Off OFF'],
      [null, '~ null Null NULL'],
      [Number.NaN, '.nan .NaN .NAN'],
      [Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'],
      [-Infinity, '-.inf -.Inf -.INF'],
    ] as const
  ).flatMap(([value, words]) => words.split(' ').map((word): [string, Resolved] => [word, value])),
);
const INTEGER = /^([-+]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|0[0-7]*|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const STRAY_UNDERSCORE = /(?<!\d)_|_(?!\d)/;

/** Resolves an unquoted scalar as go-yaml 2 does for kubectl: YAML 1.1 with `0o`, without base 60 and dates. */
export function resolvePlain(text: string): Resolved {
  if (text === '') return null;
  const word = text.length <= 5 ? WORDS.get(text) : undefined;
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text) || (text[0] === '.' && STRAY_UNDERSCORE.test(text))) return text;
  const digits = text.replaceAll('_', '');
  const integer = integerOf(digits);
  if (integer !== undefined) return integer;
  if (!FLOAT.test(digits) || !Number.isFinite(Number(digits))) return text;
  return /^[-+]?\d+$/.test(digits) ? BigInt(digits) : Number(digits);
}

function integerOf(digits: string): bigint | undefined {
  // go-yaml also takes a sign that follows `0b`.
  const [, sign, magnitude] = INTEGER.exec(digits.replace(/^0b([-+])/, (_, inner) => `${inner}0b`)) ?? [];
  if (magnitude === undefined || magnitude.replace(/^0[box]?0*/i, '').length > 64) return undefined;
  const size = BigInt(magnitude.replace(/^0(?=\d)/, '0o'));
  const value = sign === '-' ? -size : size;
  return value >= -(2n ** 63n) && value < 2n ** (sign ? 63n : 64n) ? value : undefined;
}

/** Applies an explicit tag such as `!!int`. Undefined if the text does not fit it. Unknown tags give text. */
export function resolveTagged(text: string, tag: string): Resolved | undefined {
  const value = resolvePlain(text);
  switch (tag) {
    case 'tag:yaml.org,2002:null':
      return value === null ? value : undefined;
    case 'tag:yaml.org,2002:bool':
      return typeof value === 'boolean' ? value : undefined;
    case 'tag:yaml.org,2002:int':
      return typeof value === 'bigint' ? value : undefined;
    case 'tag:yaml.org,2002:float':
      return typeof value === 'bigint' || typeof value === 'number' ? Number(value) : undefined;
    case 'tag:yaml.org,2002:binary': {
      const base64 = text.replaceAll('\n', '');
      const valid = base64.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(base64);
      return valid ? Buffer.from(base64, 'base64').toString() : undefined;
    }
    default:
      return text;
  }
}

export const INEXACT = 'this integer is beyond 2^53 and would be rounded; put it in quotes, or use a smaller one';

/** The number that is sent with the same digits, if there is one. */
export function exactNumber(value: bigint, path: Path): number | undefined {
  const number = Number(value);
  if (Number.isSafeInteger(number) || String(number) === String(value)) return number;
  // Generated CRDs bound int64 fields by 2^63 - 1, and the API server itself keeps these bounds as floats.
  const isBound = path.includes('openAPIV3Schema') && (path.at(-1) === 'maximum' || path.at(-1) === 'minimum');
  return isBound && Number.isFinite(number) ? number : undefined;
}

/** JSON keys are text, and kubectl prints a float key as Go prints a float32. */
export function keyText(key: Exclude<Resolved, null>): string {
  if (typeof key !== 'number') return String(key);
  const single = Math.fround(key);
  if (Number.isNaN(single)) return '.nan';
  if (!Number.isFinite(single)) return single > 0 ? '.inf' : '-.inf';
  if (single === 0) return Object.is(single, -0) ? '-0' : '0';
  let precision = 1;
  while (Math.fround(Number(single.toPrecision(precision))) !== single) precision++;
  const shortest = Number(single.toPrecision(precision));
  if (Math.abs(shortest) >= 1e-4 && Math.abs(shortest) < 1e6) return String(shortest);
  return shortest.toExponential().replace(/e([-+])(\d)$/, (_, sign, digit) => `e${sign}0${digit}`);
}
