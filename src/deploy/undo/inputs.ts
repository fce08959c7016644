import { allDone } from '../../base/all-done.js';
import { uniqueBy } from '../../base/collections.js';
import type { Client } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { hasCode, InvalidError } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import { groupKind, keyOf } from '../../kube/identity.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { readObjects } from '../../kube/read-objects.js';
import type { Address } from '../../kube/resources.js';
import { contentOf, patchBetween, withContent } from '../../release/content.js';
import { readShipped } from '../../release/drift/shipped.js';
import type { RestorePoint } from '../../release/journal/format.js';
import type { Journal } from '../../release/journal/journal.js';
import type { Release } from '../../release/release.js';
import { encodedValuesOf, redactEntries } from '../../release/secrets.js';
import { uses } from '../../rollout/pod-spec.js';
import { REVISIONS_ANNOTATION } from '../../rollout/revision-marks.js';
import { withRoutesWhole } from '../canary/traffic/routers.js';
import type { UndoRoute } from './route.js';
import { invertEntries } from './route.js';
import type { UndoInputs, UndoTarget } from './targets.js';

/** The keys of the objects that some `KIND/NAME`s mean. */
export async function resolveKept(
  client: Client,
  words: readonly string[],
  addresses: readonly Address[],
  release: Release,
): Promise<string[]> {
  const resolve = async (word: string) => {
    const [, kind = '', name] = /^([^/]+)\/(.+)$/.exec(word) ?? [];
    const named = addresses.filter((address) => address.name === name);
    const resource = named.length > 0 ? await new Discovery(client).findByName(kind) : undefined;
    const found = named.filter((address) => resource && groupKind(address.resource) === groupKind(resource));
    if (found.length > 0) return found.map(keyOf);
    throw new InvalidError(
      `--keep ${word}: release/${release.name} has no such object; write it as KIND/NAME, as in secret/db`,
    );
  };
  return (await allDone(words.map(resolve))).flat();
}

/** Reads the journal's side of an undo, and the objects that it names. */
export async function readUndoInputs(
  client: Client,
  journal: Journal,
  { undone, redone }: UndoRoute,
  goal: RestorePoint | undefined,
  followsFiles: boolean,
): Promise<UndoInputs> {
  const entries = [...invertEntries(await journal.entriesOf(redone)), ...(await journal.entriesOf(undone))];
  redactEntries(client.redactor, entries);
  const current = await readShipped(client, journal, journal.current);
  // While an undo is bringing a revision back, that counts as unfinished.
  const wanted = followsFiles ? await readShipped(client, journal, goal && { ...goal, state: 'complete' }) : undefined;
  const addresses = [...(wanted?.values() ?? []), ...entries].map(({ address }) => address);
  const live = withRoutesWhole(await readObjects(client, uniqueBy(addresses, keyOf)), entries);
  client.redactor.add(encodedValuesOf([...live.values()]));
  return { release: journal.release, entries, current, goal: wanted, live };
}

/** Files may say 0.5 where the API server stores 500m. Its dry run tells whether their fields change anything. */
export async function asStored(client: Client, target: UndoTarget): Promise<UndoTarget> {
  const { address, live, content, isAdjusted } = target;
  if (!live || !content || !isAdjusted) return target;
  const body = patchBetween(live, withContent(live, content, live.metadata.annotations?.[REVISIONS_ANNOTATION]));
  try {
    const stored = await client.patch<Unstructured>(
      address,
      { type: 'json', body },
      { fieldManager: UPDATE_MANAGER, dryRun: true },
    );
    return { ...target, content: contentOf(stored) };
  } catch (error) {
    // The undo's own dry run reports it.
    if (isRejection(error) || hasCode(error, 403, 404)) return target;
    throw error;
  }
}

/** The keys of those among some objects, about to be deleted, that the pods of a kept one need. */
export async function usedByKept(
  client: Client,
  kept: readonly Address[],
  doomed: readonly Address[],
): Promise<string[]> {
  const users = [...(await readObjects(client, kept)).values()].filter((live) => live !== undefined);
  return doomed
    .filter((address) => users.some((live) => live.metadata.namespace === address.namespace && uses(live, address)))
    .map(keyOf);
}
