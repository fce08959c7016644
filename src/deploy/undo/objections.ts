// What an undo says before it changes anything.

import { valueAt } from '../../base/json.js';
import { enumerate, plural } from '../../base/wording.js';
import { InvalidError } from '../../kube/errors.js';
import { valueAtPath } from '../../kube/field-paths.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import { REPLICAS } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { isReplicas } from '../../release/drift/differences.js';
import type { HandEdit } from '../../release/drift/drift.js';
import { describeEdits, handEditsOf, isLostIn } from '../../release/drift/drift.js';
import type { Shipped } from '../../release/drift/shipped.js';
import { isSecret } from '../../release/secrets.js';
import { majorVersionWarning } from '../plan/databases.js';
import type { UndoInputs, UndoTarget } from './targets.js';

/** The changes made by hand that the undo would overwrite. */
export function driftOverwritten(targets: readonly UndoTarget[], { current, goal, release }: UndoInputs): HandEdit[] {
  return targets.flatMap(({ address, live, content }) => {
    const last = current.get(keyOf(address)) ?? (live && goal?.get(keyOf(address)));
    const edits = last ? handEditsOf(last, live, release) : [];
    return edits.filter(
      (edit) => isLostIn(edit, content) && !(edit.difference && isReplicas(edit.difference) && (!content || !goal)),
    );
  });
}

export const OVERWRITES = 'this undo would overwrite changes that others have made';

/** Throws unless nothing of anyone else's is in the way. `subject` begins the message. */
export function refuseOverwriting(subject: string, targets: readonly UndoTarget[], drift: readonly HandEdit[]): void {
  const drifted = new Set(drift.map(({ address }) => keyOf(address)));
  const others = targets.filter(({ address, conflict }) => conflict && !drifted.has(keyOf(address)));
  const [first] = [...drift, ...others];
  if (!first) return;
  throw new InvalidError(
    [
      `${subject}, so nothing was changed. --force overwrites them, and --keep ${nameOf(first.address)} leaves that object as it is`,
      ...describeEdits(drift),
      ...others.map(({ address, conflict }) => `${nameOf(address)}: ${conflict}`),
    ].join('\n'),
  );
}

export function secretWarning({
  address,
  live,
  content,
}: Pick<UndoTarget, 'address' | 'live' | 'content'>): string | undefined {
  if (!isSecret(live) || !content) return undefined;
  const keys = Object.keys({ ...(live.data as object), ...(content.data as object) }).filter(
    (key) => valueAt(live, 'data', key) !== valueAt(content, 'data', key),
  );
  return keys.length > 0
    ? `${nameOf(address)} gets its earlier values of ${enumerate(keys, 10)}; if those have been revoked, leave it out with --keep ${nameOf(address)}`
    : undefined;
}

export function keptReplicasWarning(address: Address, live: Unstructured | undefined): string {
  const count = Number(valueAtPath(live, REPLICAS));
  return `${nameOf(address)} keeps the ${plural(count, 'replica')} that someone has scaled it to${count === 0 ? ', so no pod shows whether it works' : ''}`;
}

function ofReplicas({ address, live, keepsReplicas }: UndoTarget, goal: Shipped | undefined): string | undefined {
  return keepsReplicas && valueAtPath(live, REPLICAS) !== valueAtPath(goal?.object, REPLICAS)
    ? keptReplicasWarning(address, live)
    : undefined;
}

export function undoWarnings(targets: readonly UndoTarget[], { goal }: UndoInputs): string[] {
  return targets.flatMap((target) => {
    const { address, live, content } = target;
    const messages = [
      secretWarning(target),
      ofReplicas(target, goal?.get(keyOf(address))),
      live && content && majorVersionWarning(address, live, content),
    ];
    return messages.filter((message) => message !== undefined);
  });
}
