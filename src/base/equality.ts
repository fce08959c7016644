function isUnset(value: unknown): boolean {
  return value === undefined || value === null;
}

function fieldOf(object: object, key: string): unknown {
  return Object.hasOwn(object, key) ? (object as Record<string, unknown>)[key] : undefined;
}

/** Deep equality of JSON in which a null field and an absent one are the same, as they are to the API server. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b || (isUnset(a) && isUnset(b))) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (Array.isArray(a) || Array.isArray(b)) {
    return Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  }
  return (
    Object.keys(b).every((key) => sameJson(fieldOf(a, key), fieldOf(b, key))) &&
    Object.keys(a).every((key) => Object.hasOwn(b, key) || isUnset(fieldOf(a, key)))
  );
}
