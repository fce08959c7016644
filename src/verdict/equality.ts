function isUnset(value: unknown): boolean {
  return value === undefined || value === null;
}

/** Deep equality of JSON in which a null field and an absent one are the same, as they are to the API server. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b || (isUnset(a) && isUnset(b))) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (Array.isArray(a) || Array.isArray(b)) {
    return Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  }
  const left = new Map(Object.entries(a));
  return (
    Object.entries(b).every(([key, value]) => sameJson(left.get(key), value)) &&
    Object.entries(a).every(([key, value]) => isUnset(value) || Object.hasOwn(b, key))
  );
}
