import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** `deployment/web`, as a command takes it. */
export function reference(object: { kind?: string; name?: string; metadata?: ObjectMeta }): string {
  return `${object.kind?.toLowerCase()}/${object.name ?? object.metadata?.name}`;
}

/** The first few of many names. */
export function enumerate(names: readonly string[], most = 3): string {
  const rest = names.length - most;
  return names.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

/** Orders text by code unit, the same in every locale. */
export function compareText(a = '', b = ''): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
