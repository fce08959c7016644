import { isMap } from '../base/json.js';
import { lineOf, type Outline, partOf } from './document.js';

type Step = [key: string | number, length: number];

/** The line of a field path as the API server writes it, or of the deepest part of the path that exists. */
export function locateLine(value: unknown, outline: Outline, path: string): number {
  const step = Array.isArray(value) ? itemStep(value, path) : isMap(value) ? fieldStep(value, path) : undefined;
  if (!step) return lineOf(outline);
  const [key, length] = step;
  return locateLine((value as Record<string, unknown>)[key], partOf(outline, key), path.slice(length));
}

/** Keys may hold dots and brackets, so the path cannot be split without the object. The longest key that fits wins. */
function fieldStep(map: object, path: string): Step | undefined {
  let best: Step | undefined;
  for (const key of Object.keys(map)) {
    for (const form of [key, `.${key}`, `[${key}]`, `[${JSON.stringify(key)}]`]) {
      const fits = form !== '' && path.startsWith(form) && '.['.includes(path.charAt(form.length));
      if (fits && form.length > (best?.[1] ?? 0)) best = [key, form.length];
    }
  }
  return best;
}

function itemStep(list: unknown[], path: string): Step | undefined {
  const [whole, selector] = /^\[((?:"(?:[^"\\]|\\.)*"|[^\]"])+)\]/.exec(path) ?? [];
  if (whole === undefined || selector === undefined) return undefined;
  const index = /^\d+$/.test(selector) ? Number(selector) : indexByKeys(list, selector);
  return index >= 0 && index < list.length ? [index, whole.length] : undefined;
}

/** Finds `[name="main"]`, or `[="value"]` in a set. The server also names keys that it defaulted, such as `protocol`. */
function indexByKeys(list: unknown[], selector: string): number {
  const wanted = [...selector.matchAll(/([^=,]*)=("(?:[^"\\]|\\.)*"|[^,]*)/g)];
  const scores = list.map((item) =>
    wanted.reduce((score, [, key, text]) => {
      const value = !key ? item : isMap(item) && Object.hasOwn(item, key) ? item[key] : undefined;
      if (value === undefined) return score;
      return JSON.stringify(value) === text || value === text ? score + 1 : -Infinity;
    }, 0),
  );
  return scores.indexOf(scores.reduce((best, score) => Math.max(best, score), 1));
}
