import { hostname } from 'node:os';
import { UPDATE_MANAGER } from '../kube/managed-fields.js';
import { KNOWN } from '../kube/resources.js';
import { putNote, readRunning } from '../locks/steering.js';
import type { Run } from '../rollout/run.js';
import type { Journal } from './journal/journal.js';
import type { Release } from './release.js';
import { leaseNameOf } from './release.js';
import { openExisting } from './stored.js';

/** On the journal's index. docs/formats.md describes it. */
const PAUSED = 'rollwright.dev/paused';

/** Why nothing may change the release now, if anything forbids it. Any value of the annotation counts, so no newer one is misread. */
export function pauseMessage({ annotations, release: { name, namespace } }: Journal): string | undefined {
  const text = annotations[PAUSED];
  return text && `release/${name} was paused ${text}; to go on: rollwright resume release/${name} -n ${namespace}`;
}

/** Resolves to the deploy that is running, if one is. That holds its step for as long as the pause lasts. */
export async function setReleasePaused(run: Run, release: Release, isPaused: boolean): Promise<string | undefined> {
  const { client } = run;
  const { journal } = await openExisting(run, release);
  const { holder } = (await readRunning(client, leaseNameOf(release))) ?? {};
  if (holder) await putNote(client, leaseNameOf(release), holder, 'pause', isPaused ? {} : null);
  if (Boolean(pauseMessage(journal)) === isPaused) return holder;
  // A release that only Helm has touched has no index yet.
  if (journal.points.length === 0) await journal.mark([], () => ({}));
  const annotations = { [PAUSED]: isPaused ? `on ${hostname()} at ${client.timestamp()}` : null };
  const index = { ...leaseNameOf(release), resource: KNOWN.Secret };
  await client.patch(index, { type: 'merge', body: { metadata: { annotations } } }, { fieldManager: UPDATE_MANAGER });
  run.emit({ type: 'change', change: { action: isPaused ? 'paused' : 'resumed', kind: 'Release', ...release } });
  return holder;
}
