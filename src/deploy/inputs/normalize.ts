// Forms that `kubectl apply` and Helm take, and that a server-side apply refuses or reads otherwise.
import type { Json } from '../../base/json.js';
import { isMap, valueAt, withValue } from '../../base/json.js';
import { reference } from '../../base/wording.js';
import type { Unstructured } from '../../kube/objects.js';
import { podSpecPath } from '../../rollout/pod-spec.js';
import { textAt } from '../../verdict/health/conditions.js';
import { isBuiltIn } from '../../verdict/resources/kinds.js';

/** Here a null stands for an empty text. */
const TEXT_MAPS = ['data', 'binaryData', 'labels', 'annotations'];

/** A template that renders `storageClassName:` means to leave it out. Applied, it would erase the server's default. */
function withoutNulls(value: Json | undefined): Json | undefined {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item) ?? null);
  if (!isMap(value)) return value;
  const fields = Object.entries(value).filter(([, inner]) => inner !== null);
  return Object.fromEntries(fields.map(([key, inner]) => [key, TEXT_MAPS.includes(key) ? inner : withoutNulls(inner)]));
}

type OnRepeat = (what: string) => void;

function lastOfEach(items: Json[], nameOf: (item: Json) => string, onRepeat: OnRepeat): Json[] {
  const last = new Map(items.map((item, i) => [nameOf(item), i]));
  return items.filter((item, i) => {
    const isLast = last.get(nameOf(item)) === i;
    if (!isLast) onRepeat(nameOf(item));
    return isLast;
  });
}

/** `$(NAME)` means the definition before it, so the value of one that goes is written out where it was used. */
function withEarlierValuesInlined(variables: Json[]): Json[] {
  const last = new Map(variables.map((one, i) => [textAt(one, 'name'), i]));
  const going = new Map<string, string>();
  return variables.map((one, i) => {
    const [name, value] = [textAt(one, 'name'), valueAt(one, 'value')];
    const inlined =
      typeof value === 'string'
        ? value.replace(/\$\$|\$\(([^()]*)\)/g, (all, used) => going.get(used) ?? all)
        : undefined;
    if (inlined !== undefined && last.get(name) !== i) going.set(name, inlined);
    else going.delete(name);
    return inlined === undefined ? one : withValue(one, ['value'], inlined);
  });
}

function editList<T>(holder: T, path: readonly string[], edit: (items: Json[]) => Json[]): T {
  const items = valueAt(holder, ...path);
  return Array.isArray(items) ? withValue(holder, path, edit(items)) : holder;
}

function withoutRepeats(object: Unstructured, onRepeat: OnRepeat): Unstructured {
  const pod = podSpecPath(object);
  if (!pod) return object;
  const variable = (item: Json) => `the variable ${textAt(item, 'name')}`;
  const port = (item: Json) => `the port ${valueAt(item, 'containerPort')}/${textAt(item, 'protocol') || 'TCP'}`;
  const pullSecret = (item: Json) => `the image pull secret ${textAt(item, 'name')}`;
  const inContainer = (container: Json) =>
    editList(
      editList(container, ['env'], (items) => lastOfEach(withEarlierValuesInlined(items), variable, onRepeat)),
      ['ports'],
      (items) => lastOfEach(items, port, onRepeat),
    );
  return ['containers', 'initContainers'].reduce(
    (result, field) => editList(result, [...pod, field], (containers) => containers.map(inContainer)),
    editList(object, [...pod, 'imagePullSecrets'], (items) => lastOfEach(items, pullSecret, onRepeat)),
  );
}

export function normalized(given: Unstructured): { object: Unstructured; warnings: string[] } {
  const repeats = new Set<string>();
  // In a schema or a custom resource, null can be a value.
  const hasNoNulls = isBuiltIn(given) && given.kind !== 'CustomResourceDefinition';
  const object = withoutRepeats(hasNoNulls ? (withoutNulls(given as Json) as Unstructured) : given, (what) =>
    repeats.add(what),
  );
  return { object, warnings: [...repeats].map((what) => `${reference(given)} has ${what} twice; the last one counts`) };
}
