import { allDone } from '../base/all-done.js';
import { uniqueBy } from '../base/collections.js';
import { compareText } from '../base/wording.js';
import type { Client } from '../kube/client.js';
import { InvalidError } from '../kube/errors.js';
import type { CanaryStep } from '../locks/steering.js';
import { readRunning } from '../locks/steering.js';
import type { Run } from '../rollout/run.js';
import { warning } from '../rollout/run.js';
import { chartOf, isHelmPending } from './helm/record.js';
import { listHelmRevisions } from './helm/revisions.js';
import { isUnfinished } from './journal/journal.js';
import { releasesWithJournal } from './journal/store.js';
import { pauseMessage } from './pause.js';
import type { Release } from './release.js';
import { leaseNameOf } from './release.js';
import type { StoredRelease } from './stored.js';
import { currentPoint, exists, isChart, liveRevision, openRelease } from './stored.js';

export interface ReleaseRow extends Release {
  /** Null where all its deploys were taken back. */
  revision: number | null;
  /** `deploying` while a command is changing it, and `unfinished` once that was killed. `pending` is the same for Helm. */
  state: 'deployed' | 'deploying' | 'unfinished' | 'pending' | 'failed' | 'superseded' | 'paused' | 'removed';
  updated: string | null;
  chart: string | null;
  /** While its deploy is at a canary step. */
  canary?: CanaryStep;
}

function stateOf(stored: StoredRelease, isRunning: boolean): ReleaseRow['state'] {
  const { journal, latest } = stored;
  const point = currentPoint(stored);
  if (point && isUnfinished(point)) return isRunning ? 'deploying' : point.failed ? 'failed' : 'unfinished';
  if (pauseMessage(journal)) return 'paused';
  if (point) return point.operation === 'remove' ? 'removed' : point.state === 'superseded' ? 'superseded' : 'deployed';
  if (!latest || !isChart(stored)) return journal.points.at(-1)?.failed ? 'failed' : 'removed';
  const { status } = latest.info;
  return isHelmPending(status)
    ? 'pending'
    : status === 'uninstalled'
      ? 'removed'
      : status === 'failed'
        ? 'failed'
        : 'deployed';
}

async function rowOf(client: Client, release: Release): Promise<ReleaseRow[]> {
  const stored = await openRelease(client, release);
  if (!exists(stored)) return [];
  const point = currentPoint(stored);
  const running = point && isUnfinished(point) ? await readRunning(client, leaseNameOf(release)) : undefined;
  const step = running?.step;
  const record = isChart(stored) ? stored.latest : undefined;
  const updated =
    point?.created ?? (record ? stored.helm.at(-1)?.metadata.creationTimestamp : stored.journal.points.at(-1)?.created);
  const chart = point?.helm?.chart ?? (record && chartOf(record)) ?? null;
  return [
    {
      ...release,
      revision: liveRevision(stored) ?? null,
      state: stateOf(stored, Boolean(running)),
      ...(step && { canary: step }),
      updated: updated ?? null,
      chart,
    },
  ];
}

/** Ours and Helm's, in a namespace or anywhere. One that cannot be read does not hide the others. */
export async function listReleases({ client, emit }: Run, namespace: string | undefined): Promise<ReleaseRow[]> {
  const [ours, helms] = await Promise.all([
    releasesWithJournal(client, namespace),
    listHelmRevisions(client, { namespace }),
  ]);
  const releases = uniqueBy([...ours, ...helms.map(({ release }) => release)], (one) => `${one.namespace}/${one.name}`);
  const read = (release: Release) =>
    rowOf(client, release).catch((error: unknown) => {
      if (!(error instanceof InvalidError)) throw error;
      emit(warning(`release/${release.name} in ${release.namespace} is left out: ${error.message}`));
      return [];
    });
  return (await allDone(releases.map(read)))
    .flat()
    .sort((a, b) => compareText(a.namespace, b.namespace) || compareText(a.name, b.name));
}
