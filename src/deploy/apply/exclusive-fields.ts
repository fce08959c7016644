import type { Json } from '../../base/json.js';
import { isMap, valueAt } from '../../base/json.js';
import { groupKind } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { podSpecPath } from '../../rollout/pod-spec.js';
import { asWorkload } from '../../rollout/workloads.js';

/** One place in the live object and in the files. The path is written as in `managedFields`. */
interface Place {
  live: Json | undefined;
  given: Json | undefined;
  path: string[];
}

const HANDLERS = ['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'];
const HANDLED = [
  ['readinessProbe'],
  ['livenessProbe'],
  ['startupProbe'],
  ['lifecycle', 'postStart'],
  ['lifecycle', 'preStop'],
];

function inside({ live, given, path }: Place, ...fields: string[]): Place {
  return {
    live: valueAt(live, ...fields),
    given: valueAt(given, ...fields),
    path: [...path, ...fields.map((field) => `f:${field}`)],
  };
}

function namedItems({ live, given, path }: Place): Place[] {
  if (!Array.isArray(live) || !Array.isArray(given)) return [];
  return given.map((item) => {
    const name = valueAt(item, 'name');
    const twin = live.find((other) => valueAt(other, 'name') === name);
    return { live: twin, given: item, path: [...path, `k:${JSON.stringify({ name })}`] };
  });
}

/** Of the `choices`, or of all fields but the name, only one may be set. */
function displaced({ live, given, path }: Place, choices?: readonly string[]): string[][] {
  const chosenIn = (value: Json | undefined) =>
    Object.entries(isMap(value) ? value : {})
      .filter(([field, inner]) => inner !== null && (choices?.includes(field) ?? field !== 'name'))
      .map(([field]) => field);
  const chosen = chosenIn(given);
  return chosenIn(live)
    .filter((field) => chosen.length > 0 && !chosen.includes(field))
    .map((field) => [...path, `f:${field}`]);
}

/** A port's key is its number, so one that is renumbered would be there twice under one name. A Service may have only one without. */
function renumbered({ live, given, path }: Place, number: 'port' | 'containerPort'): string[][] {
  if (!Array.isArray(live) || !Array.isArray(given)) return [];
  const stepOf = (port: Json) =>
    `k:${JSON.stringify({ [number]: valueAt(port, number), protocol: valueAt(port, 'protocol') ?? 'TCP' })}`;
  const [steps, names] = [given.map(stepOf), given.map((port) => valueAt(port, 'name'))];
  const isService = number === 'port';
  const clashes = (name: Json | undefined) =>
    name ? names.includes(name) || (isService && names.includes(undefined)) : isService && live.length === 1;
  return live
    .filter((port) => !steps.includes(stepOf(port)) && clashes(valueAt(port, 'name')))
    .map((port) => [...path, stepOf(port)]);
}

function inPod(pod: Place): string[][] {
  const containers = ['containers', 'initContainers'].flatMap((field) => namedItems(inside(pod, field)));
  const variables = containers.flatMap((container) => namedItems(inside(container, 'env')));
  return [
    ...containers.flatMap((container) => HANDLED.flatMap((path) => displaced(inside(container, ...path), HANDLERS))),
    ...containers.flatMap((container) => renumbered(inside(container, 'ports'), 'containerPort')),
    ...variables.flatMap((variable) => [...displaced(variable), ...displaced(inside(variable, 'valueFrom'))]),
    ...namedItems(inside(pod, 'volumes')).flatMap((volume) => displaced(volume)),
  ];
}

function inStrategy(strategy: Place): string[][] {
  const type = valueAt(strategy.given, 'type');
  const isStale = type && type !== 'RollingUpdate' && type !== valueAt(strategy.live, 'type');
  return isStale ? [inside(strategy, 'rollingUpdate').path] : [];
}

/**
 * The live fields that cannot stand beside what the files set: a probe's other handler, a volume's other source, the
 * settings of another strategy. An apply leaves them unless they are its own, and a default belongs to no one.
 */
export function exclusiveFields(live: Unstructured, object: Unstructured): string[][] {
  const root = { live: live as Json, given: object as Json, path: [] };
  if (groupKind(object) === '/Service') return renumbered(inside(root, 'spec', 'ports'), 'port');
  const pod = podSpecPath(object);
  const strategy = asWorkload(object) && (object.kind === 'Deployment' ? 'strategy' : 'updateStrategy');
  return [...(pod ? inPod(inside(root, ...pod)) : []), ...(strategy ? inStrategy(inside(root, 'spec', strategy)) : [])];
}
