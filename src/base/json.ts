export function valueAt(value: unknown, ...path: string[]): Json | undefined {
  return path.reduce(
    (node: Json | undefined, key) => (isMap(node) && Object.hasOwn(node, key) ? node[key] : undefined),
    value as Json,
  );
}

/** A copy with one field set or, given undefined, removed. */
export function withValue<T>(object: T, [key = '', ...below]: readonly string[], value: unknown): T {
  const map: JsonMap = isMap(object) ? object : {};
  const { [key]: child, ...rest } = map;
  if (value === undefined && child === undefined) return object;
  const inner = below.length > 0 ? withValue(child, below, value) : value;
  return (inner === undefined ? rest : { ...map, [key]: inner }) as T;
}

/** Whether every field that `part` sets has that value in `whole`, which may have more, as after defaulting. */
export function isPartOf(part: unknown, whole: unknown): boolean {
  if (part === null || part === undefined) return true;
  if (Array.isArray(part)) {
    const items = Array.isArray(whole) ? whole : [];
    return part.length === items.length && part.every((item, i) => isPartOf(item, items[i]));
  }
  return isMap(part)
    ? Object.entries(part).every(([key, field]) => isPartOf(field, valueAt(whole, key)))
    : part === whole;
}

/** A key as one step of a JSON pointer. */
export function pointer(key: string): string {
  return `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
}

export type Json = null | boolean | number | string | Json[] | JsonMap;
export type JsonMap = { [key: string]: Json | undefined };

export function isMap(value: unknown): value is JsonMap {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Undefined for text that is missing or garbled, as an annotation may be. */
export function parseJson(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}
