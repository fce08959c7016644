import type { LabelSelector } from 'kubernetes-types/meta/v1.js';

const MOST_VALUES = 20;

function requirements({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Map<string, string[]> {
  return new Map([
    ...matchExpressions
      .filter(({ operator }) => operator === 'In')
      .map(({ key, values = [] }) => [key, values] as const),
    ...Object.entries(matchLabels).map(([key, value]): [string, string[]] => [key, [value]]),
  ]);
}

/** One selector that matches all that any of these do, and little else; undefined where there is none so short. */
export function coveringSelector(selectors: readonly (LabelSelector | undefined)[]): string | undefined {
  const all = selectors.map((selector) => requirements(selector ?? {}));
  const terms = [...(all[0]?.keys() ?? [])].flatMap((key) => {
    if (!all.every((one) => one.has(key))) return [];
    const values = [...new Set(all.flatMap((one) => one.get(key) ?? []))];
    if (values.length === 1) return [`${key}=${values[0]}`];
    return values.length > MOST_VALUES || values.includes('') ? [] : [`${key} in (${values.join(',')})`];
  });
  return terms.join(',') || undefined;
}
