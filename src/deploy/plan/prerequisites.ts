import { valueAt } from '../../base/json.js';
import { ApiError } from '../../kube/errors.js';
import { keyOf } from '../../kube/identity.js';
import { Refusal } from '../apply/refusal.js';
import { RANK, rankOf } from './order.js';
import type { FileObject, LiveObjects } from './types.js';

export function isFromOwnWebhook(error: unknown, files: readonly FileObject[]): error is ApiError {
  const name = error instanceof ApiError && /failed calling webhook "([^"]+)"/.exec(error.message)?.[1];
  const hooksOf = ({ address, object }: FileObject) =>
    rankOf(address) === RANK.webhooks && Array.isArray(object.webhooks) ? object.webhooks : [];
  return Boolean(name) && files.flatMap(hooksOf).some((webhook) => valueAt(webhook, 'name') === name);
}

/** Whether the server's no is only for want of something that this deploy brings. */
export function awaitsPrerequisite(
  error: unknown,
  file: FileObject,
  files: readonly FileObject[],
  live: LiveObjects,
  changedDefinitions: ReadonlySet<string>,
): boolean {
  if (!(error instanceof Refusal)) return isFromOwnWebhook(error, files);
  if (changedDefinitions.has(file.definedBy ?? '')) return true;
  const isMissed = ({ address }: FileObject) => {
    const { kind, plural } = address.resource;
    const wanted =
      /([\w.]+) "([^"]+)" not found|no (PriorityClass) with name (\S+) was found/.exec(error.message) ?? [];
    const [type = '', name] = wanted.slice(1).filter(Boolean);
    return name === address.name && [kind.toLowerCase(), plural].includes(type.toLowerCase().replace(/\..*/, ''));
  };
  return files.some((other) => other !== file && !live.get(keyOf(other.address)) && isMissed(other));
}
