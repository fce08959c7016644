import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Service } from 'kubernetes-types/core/v1.js';
import type { Client } from '../../kube/client.js';
import { hasCode, InvalidError } from '../../kube/errors.js';
import { nameOf, sameAddress } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { type Address, KNOWN } from '../../kube/resources.js';
import { deployConflict } from '../../locks/deploy-lock.js';
import { isUnfinished, Journal } from '../../release/journal/journal.js';
import { releasesOf } from '../../release/ownership.js';
import type { Release } from '../../release/release.js';
import { undoCommand } from '../../release/release.js';

/** A deploy that started in the same instant has seen the upgrade too, and unlocks within this time. */
const BACK_OFF = { tries: 6, milliseconds: 250 };

/** A deploy that gave up has no lock left, but the undo that it advises would write over the upgrade. */
async function unfinishedDeploy(client: Client, release: Release, addresses: Address[]): Promise<string | undefined> {
  try {
    const journal = await Journal.open(client, release);
    const entries = await journal.entriesOf(journal.points.filter(isUnfinished));
    const changed = addresses.find((address) => entries.some((entry) => sameAddress(entry.address, address)));
    return (
      changed &&
      `a deploy of release/${release.name} changed ${nameOf(changed)} and did not finish; deploy again, or run "${undoCommand(release)}"`
    );
  } catch (error) {
    // A journal that is out of reach or damaged must not prevent every upgrade. Its undo is refused while one is open.
    if (hasCode(error, 403) || error instanceof InvalidError) return undefined;
    throw error;
  }
}

/** The preflight's errors for a deploy that is changing blue or its Services, or has left them half changed. */
export async function deployConflicts(
  client: Client,
  blue: readonly StatefulSet[],
  services: readonly Service[],
): Promise<string[]> {
  const namespace = blue[0]?.metadata?.namespace ?? '';
  const addresses: Address[] = [
    ...blue.map(({ metadata }) => ({ resource: KNOWN.StatefulSet, namespace, name: metadata?.name ?? '' })),
    ...services.map(({ metadata }) => ({ resource: KNOWN.Service, namespace, name: metadata?.name ?? '' })),
  ];
  for (let tries = 1; ; tries++) {
    const conflict = await deployConflict(client, namespace, addresses);
    if (!conflict) break;
    if (tries === BACK_OFF.tries) return [conflict];
    await client.clock.sleep(BACK_OFF.milliseconds, client.signal);
  }
  const releases = new Map(
    [...blue, ...services]
      .flatMap((object) => releasesOf(object as Unstructured))
      .map((release) => [`${release.namespace}/${release.name}`, release]),
  );
  const unfinished = await Promise.all([...releases.values()].map((one) => unfinishedDeploy(client, one, addresses)));
  return unfinished.filter((conflict) => conflict !== undefined);
}
