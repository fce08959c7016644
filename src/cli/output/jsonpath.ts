import { isMap } from '../../base/json.js';
import { compareText } from '../../base/wording.js';
import { InvalidError } from '../../kube/errors.js';
import type { Operator, Part, Path, Step } from './jsonpath-syntax.js';

function misfit(why: string): never {
  throw new InvalidError(`the JSONPath template does not fit the object: ${why}`);
}

const sortedEntries = (map: object) => Object.entries(map).sort(([a], [b]) => compareText(a, b));

function childrenOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return isMap(value) ? sortedEntries(value).map(([, child]) => child) : [];
}

function descendantsOf(value: unknown): unknown[] {
  const children = childrenOf(value);
  return children.length > 0 ? [value, ...children.flatMap(descendantsOf)] : [];
}

function itemsOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : misfit('only a list can be indexed or filtered');
}

function sliceOf(items: unknown[], { start, end = items.length, stride }: Extract<Step, { type: 'slice' }>): unknown[] {
  const absolute = (index: number) => (index < 0 ? index + items.length : index);
  const [from, to] = [absolute(start), absolute(end)];
  if (from === to) return [];
  if (from < 0 || from > to || to > items.length) misfit(`a list of ${items.length} has no items ${start}:${end}`);
  return items.slice(from, to).filter((_, i) => i % stride === 0);
}

function holds(left: unknown, operator: Operator, right: unknown): boolean {
  if (typeof left !== typeof right || typeof left === 'object') misfit('a filter compares values of different types');
  const order = typeof left === 'string' ? compareText(left, String(right)) : Number(left) - Number(right);
  const outcomes = {
    '==': order === 0,
    '!=': order !== 0,
    '<': order < 0,
    '<=': order <= 0,
    '>': order > 0,
    '>=': order >= 0,
  };
  return outcomes[operator];
}

function passes(item: unknown, { left, comparison }: Extract<Step, { type: 'filter' }>, strict: boolean): boolean {
  if (!comparison) return follow(left, [item], false).length > 0;
  const [lefts, rights] = [follow(left, [item], strict), follow(comparison.right, [item], strict)];
  if (lefts.length > 1 || rights.length > 1) misfit('a filter compares more than one value');
  return lefts.length > 0 && rights.length > 0 && holds(lefts[0], comparison.operator, rights[0]);
}

function take(step: Step, values: unknown[], strict: boolean): unknown[] {
  const lists = () => values.filter((value) => value !== null).map(itemsOf);
  switch (step.type) {
    case 'literal':
      return [step.value];
    case 'field': {
      const found = values.flatMap((value) =>
        isMap(value) && Object.hasOwn(value, step.name) ? [value[step.name]] : [],
      );
      return strict && values.length > 0 && found.length === 0 ? misfit(`it has no field "${step.name}"`) : found;
    }
    case 'children':
      return values.flatMap(childrenOf);
    case 'descendants':
      return values.flatMap(descendantsOf);
    case 'index':
      return lists().map(
        (items) => items.at(step.index) ?? misfit(`a list of ${items.length} has no item ${step.index}`),
      );
    case 'slice':
      return lists().flatMap((items) => sliceOf(items, step));
    case 'union':
      return step.paths.flatMap((path) => follow(path, values, strict));
    case 'filter':
      return lists().flatMap((items) => items.filter((item) => passes(item, step, strict)));
  }
}

function follow(path: Path, values: unknown[], strict: boolean): unknown[] {
  return path.reduce((found, step) => take(step, found, strict), values);
}

/** The values that each piece of the template prints, in order. With `strict`, a missing field is an error. */
export function evaluate(parts: readonly Part[], root: unknown, strict: boolean): unknown[][] {
  return parts.flatMap(({ path, body }) => {
    const values = follow(path, [root], strict);
    return body ? values.flatMap((value) => evaluate(body, value, strict)) : [values];
  });
}

export function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  return isMap(value)
    ? Object.fromEntries(sortedEntries(value).map(([key, child]) => [key, withSortedKeys(child)]))
    : value;
}
