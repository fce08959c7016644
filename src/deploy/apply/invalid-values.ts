import type { Json } from '../../base/json.js';
import { isMap } from '../../base/json.js';

interface Fault {
  complaint: RegExp;
  problem: string;
  isAt(path: string, value: Json): boolean;
}

const QUANTITY = /^[+-]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$/;
const HOLDS_QUANTITY =
  /\.(limits|requests|hard|capacity|overhead|default|defaultRequest|min|max)\.[^[]+$|\.(sizeLimit|divisor|averageValue|target\.value)$/;

const FAULTS: Fault[] = [
  {
    complaint: /quantities must match|unable to parse (quantity's suffix|numeric part of quantity)/,
    problem: 'is not a quantity, such as 500m or 1Gi',
    isAt: (path, value) => HOLDS_QUANTITY.test(path) && !QUANTITY.test(String(value).trim()),
  },
  {
    complaint: /cannot convert float64 to int/,
    problem: 'must be a whole number',
    isAt: (path, value) => typeof value === 'number' && !Number.isInteger(value) && !HOLDS_QUANTITY.test(path),
  },
  {
    complaint: /illegal base64 data/,
    problem: 'is not base64',
    isAt: (path, value) =>
      /^\.binaryData\.|\.caBundle$/.test(path) &&
      Buffer.from(String(value), 'base64').toString('base64') !== String(value).replace(/[\r\n]/g, ''),
  },
];

function* leavesOf(value: Json | undefined, path: string): Generator<[string, Json]> {
  if (Array.isArray(value)) for (const [i, item] of value.entries()) yield* leavesOf(item, `${path}[${i}]`);
  else if (isMap(value)) for (const [key, inner] of Object.entries(value)) yield* leavesOf(inner, `${path}.${key}`);
  else if (value !== null && value !== undefined) yield [path, value];
}

/** Where a value fits the schema and not the type behind it, the API server says what is wrong, but not where. */
export function findInvalidValue(object: Json, message: string): { field: string; problem: string } | undefined {
  const fault = FAULTS.find(({ complaint }) => complaint.test(message));
  const [field] = (fault && [...leavesOf(object, '')].find((leaf) => fault.isAt(...leaf))) ?? [];
  return fault && field ? { field, problem: `${field.slice(1)} ${fault.problem}` } : undefined;
}
