import { valueAt } from '../../base/json.js';
import { ApiError } from '../../kube/errors.js';
import { groupKind, keyOf } from '../../kube/identity.js';
import { Refusal } from '../apply/refusal.js';
import { clashesWith } from './clashes.js';
import { RANK, rankOf } from './order.js';
import type { FileObject, LiveObject, PlanInputs } from './types.js';

export function isFromOwnWebhook(error: unknown, files: readonly FileObject[]): error is ApiError {
  const name = error instanceof ApiError && /failed calling webhook "([^"]+)"/.exec(error.message)?.[1];
  const hooksOf = ({ address, object }: FileObject) =>
    rankOf(address) === RANK.webhooks && Array.isArray(object.webhooks) ? object.webhooks : [];
  return Boolean(name) && files.flatMap(hooksOf).some((webhook) => valueAt(webhook, 'name') === name);
}

type Lifts = (earlier: FileObject, refused: FileObject, message: string) => boolean;

const inNamespace =
  (pattern: RegExp): Lifts =>
  (earlier, refused, message) =>
    earlier.address.namespace === refused.address.namespace && pattern.test(message);
// The server checks that whoever binds a role holds its rights, by the role as it is now.
const isBound: Lifts = ({ object }, refused) =>
  ['kind', 'name'].every(
    (field) => valueAt(refused.object, 'roleRef', field) === { ...object, ...object.metadata }[field],
  );

/** By kind, the refusals that a change to an object may lift, besides those that say it is missing. */
const LIFTS: Readonly<Record<string, Lifts>> = {
  'apiextensions.k8s.io/CustomResourceDefinition': ({ address }, { definedBy }) => address.name === definedBy,
  'rbac.authorization.k8s.io/Role': isBound,
  'rbac.authorization.k8s.io/ClusterRole': isBound,
  '/ResourceQuota': inNamespace(/\bquota\b/),
  '/LimitRange': inNamespace(/ (usage|ratio) per |must specify/),
  '/Namespace': ({ address }, refused, message) =>
    address.name === refused.address.namespace && /PodSecurity|denied/.test(message),
  'storage.k8s.io/StorageClass': (_, __, message) => message.includes('support resize'),
};

function isMissed({ address }: FileObject, message: string): boolean {
  const { kind, plural } = address.resource;
  const wanted = /([\w.]+) "([^"]+)" not found|no (PriorityClass) with name (\S+) was found/.exec(message) ?? [];
  const [type = '', name] = wanted.slice(1).filter(Boolean);
  return name === address.name && [kind.toLowerCase(), plural].includes(type.toLowerCase().replace(/\..*/, ''));
}

/** Tells whether the server's no may be lifted by something that this deploy does first. Such an object is checked in its turn. */
export function liftedBy(
  { files, live }: PlanInputs,
  changing: readonly FileObject[],
  prunedFirst: readonly LiveObject[],
): (error: Error, file: FileObject) => boolean {
  const moving = changing.filter(({ object }) => groupKind(object) === '/Service');
  return (error, file) => {
    if (!(error instanceof Refusal)) return isFromOwnWebhook(error, files);
    const lifts = (other: FileObject) =>
      other !== file &&
      (LIFTS[groupKind(other.object)]?.(other, file, error.message) ||
        (!live.get(keyOf(other.address)) && isMissed(other, error.message)));
    if (changing.some(lifts)) return true;
    if (!/already (allocated|defined|exists|in use)/.test(error.message)) return false;
    const clashes = clashesWith([file.object]);
    const givesWay = (other: FileObject) =>
      other !== file && clashes(live.get(keyOf(other.address))) && !clashes(other.object);
    return prunedFirst.some((one) => clashes(one.live)) || moving.some(givesWay);
  };
}
