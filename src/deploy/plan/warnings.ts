import { valueAt } from '../../base/json.js';
import { enumerate } from '../../base/wording.js';
import { groupKind, isWorkloadType, keyOf, nameOf } from '../../kube/identity.js';
import { belongsTo, releasesOf } from '../../release/release.js';
import { isSecret } from '../../release/secrets.js';
import { hasVolumes, podSpecPath, reads } from '../../rollout/pod-spec.js';
import type { Run } from '../../rollout/run.js';
import { REPLICAS } from '../apply/takeover.js';
import type { FileObject } from '../inputs/files.js';
import type { Situation, Task } from './plan.js';

function ofReplicas({ item, intent }: Task): string[] {
  return intent.keptFields.includes(REPLICAS) && valueAt(item.object, 'spec', 'replicas') !== undefined
    ? [
        `${nameOf(item.address)} is steered by an autoscaler, so it keeps its live count of replicas, not that in the files`,
      ]
    : [];
}

function ofShedding({ item, closing }: Task): string[] {
  return closing
    ? [
        `${nameOf(item.address)} scales down, and keeps the volume claims of the pods that go in spite of whenScaled: Delete, ` +
          'so that a restore has their data; delete them once they are not needed',
      ]
    : [];
}

/** The workload need not exist: its claims outlive it. */
function ofPasswords({ item }: Task, replacedSecrets: readonly FileObject[]): string[] {
  if (!isWorkloadType(item.object) || !hasVolumes(item.object)) return [];
  return replacedSecrets
    .filter(({ address }) => reads(item.object, address))
    .map(
      ({ address }) =>
        `${nameOf(address)} changes, and ${nameOf(item.address)} uses it and keeps data on volumes, which may hold the old password. ` +
        'A chart rendered by helm template invents new passwords each time, unless they are given as values',
    );
}

function ofOtherReleases({ items, lives, release }: Situation): string[] {
  const [taken, shared]: [string[], string[]] = [[], []];
  for (const { address, object } of items) {
    const live = lives.get(keyOf(address));
    const [other] = releasesOf(live);
    if (!other || belongsTo(live, release) || groupKind(object) === '/Namespace') continue;
    if (podSpecPath(object)) taken.push(`${nameOf(address)} from release/${other.name}`);
    else shared.push(`${nameOf(address)} with release/${other.name}`);
  }
  return [
    ...(taken.length > 0 ? [`release/${release.name} takes over ${enumerate(taken, 10)}`] : []),
    ...(shared.length > 0
      ? [`release/${release.name} shares ${enumerate(shared, 10)}; the last deploy sets the content`]
      : []),
  ];
}

/** Tells where a plan departs from the files, or may do harm. `changed` is the configuration that gets other data. */
export function warnOf(run: Run, situation: Situation, tasks: readonly Task[], changed: readonly FileObject[]): void {
  const secrets = changed.filter(({ address }) => isSecret(situation.lives.get(keyOf(address))));
  const messages = tasks.flatMap((task) => [...ofReplicas(task), ...ofShedding(task), ...ofPasswords(task, secrets)]);
  for (const message of [...ofOtherReleases(situation), ...messages]) run.emit({ type: 'warning', message });
}
