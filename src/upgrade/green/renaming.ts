// Scripts and settings name blue's pods and Services. Green's must name its own, or its replicas would follow blue.

import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Container, PodSpec } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import { isMap } from '../../base/json.js';
import type { Unstructured } from '../../kube/objects.js';
import { configurationOf } from '../../rollout/pod-spec.js';

export type Rename = (text: string) => string;

const literal = (name = '') => name.replaceAll('.', '\\.');

/** For the pods of one StatefulSet, whose copy is `green` and has the headless Service `peers`. */
export function podRenamer({ metadata, spec }: StatefulSet, green: string, peers: string): Rename {
  const [first, count] = [spec?.ordinals?.start ?? 0, spec?.replicas ?? 1];
  const ordinals = Array.from({ length: count }, (_, i) => first + i).join('|');
  const pod = `(?<![\\w./-])${literal(metadata?.name)}-(?:${ordinals})`;
  const domain = new RegExp(
    `(${pod}|(?:HOSTNAME|POD_NAME|hostname)[)}\`"]?)\\.${literal(spec?.serviceName)}(?![\\w-])`,
    'g',
  );
  const name = new RegExp(`${pod}(?![\\w-])`, 'g');
  return (text) =>
    text.replace(domain, `$1.${peers}`).replace(name, (found) => green + found.slice(metadata?.name?.length));
}

/** A Service's name can be any word, so it counts only where a host is given. */
const BEFORE_HOST = String.raw`(?<=(?:host\w*=|(?:primary|master)(?:_\w*(?:name|service|addr\w*))?=|(?:-h|--host|replicaof|slaveof) +)["']?)`;

/** For the Services that lead to the primary. */
export function hostRenamer(services: readonly string[], namespace: string | undefined, host: string): Rename {
  const domain = String.raw`(?=(?:\.${literal(namespace)}(?:\.svc[\w.-]*)?)?(?![\w.-]))`;
  const mention = new RegExp(`${BEFORE_HOST}(?:${services.map(literal).join('|')})${domain}`, 'gi');
  return (text) => (services.length > 0 ? text.replace(mention, host) : text);
}

/** The pod with its commands, arguments and variables renamed. A flag is seen with its value, and a variable with its name. */
export function renamedPod(pod: PodSpec, rename: Rename): PodSpec {
  const after = (before: string, text: string) => rename(before + text).slice(rename(before).length);
  const words = (list: string[] | undefined) =>
    list?.map((word, i) => after(/^-[-\w]+$/.test(list[i - 1] ?? '') ? `${list[i - 1]} ` : '', String(word)));
  const renamed = (container: Container): Container => ({
    ...container,
    command: words(container.command),
    args: words(container.args),
    env: container.env?.map((one) =>
      typeof one.value === 'string' ? { ...one, value: after(`${one.name}=`, one.value) } : one,
    ),
  });
  const probed = mapTexts(pod, (text, path) => (path.at(-2) === 'exec' ? rename(text) : text));
  return { ...probed, containers: probed.containers.map(renamed), initContainers: probed.initContainers?.map(renamed) };
}

export function mapTexts<T>(
  value: T,
  change: (text: string, path: readonly string[]) => string,
  path: readonly string[] = [],
): T {
  if (typeof value === 'string') return change(value, path) as T;
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change, path)) as T;
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([field, inner]) => [field, mapTexts(inner, change, [...path, field])]),
  ) as T;
}

/** Whether a StatefulSet's pod, or one of these ConfigMaps that it reads, has a text that would be renamed. */
export function mentions(statefulSet: StatefulSet, configMaps: readonly ConfigMap[], rename: Rename): boolean {
  const pod = statefulSet.spec?.template.spec ?? { containers: [] };
  const read = configurationOf(statefulSet as Unstructured, 'ConfigMap');
  const texts = configMaps.flatMap(({ metadata, data }) =>
    read.includes(metadata?.name ?? '') ? Object.values(data ?? {}) : [],
  );
  return !sameJson(renamedPod(pod, rename), renamedPod(pod, String)) || texts.some((text) => rename(text) !== text);
}
