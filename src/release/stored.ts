import { allDone } from '../base/all-done.js';
import { uniqueBy } from '../base/collections.js';
import type { Client } from '../kube/client.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import { keyOf } from '../kube/identity.js';
import type { Run } from '../rollout/run.js';
import { filesOfRecord } from './helm/objects.js';
import type { HelmRecord } from './helm/record.js';
import type { HelmRevision } from './helm/revisions.js';
import { listHelmRevisions, readHelmRecord } from './helm/revisions.js';
import type { JournalBody, RestorePoint } from './journal/format.js';
import { isUnfinished, Journal } from './journal/journal.js';
import type { Release } from './release.js';
import { noSuchRelease } from './release.js';

/** All that the cluster remembers of a release. A chart's history is in Helm's records, and the journal only serves its deploys. */
export interface StoredRelease {
  release: Release;
  journal: Journal;
  /** Oldest first. */
  helm: readonly HelmRevision[];
  /** The record of the last of those. */
  latest: HelmRecord | undefined;
}

function isRecordOf({ helm }: RestorePoint, record: HelmRecord | undefined): boolean {
  return (
    helm !== undefined &&
    helm.revision === record?.version &&
    Date.parse(helm.deployedAt) === Date.parse(record.info.last_deployed ?? '')
  );
}

/** Once Helm's records have moved on from a deploy that wrote none, there is no going back to what that found. */
function isOvertaken({ helm, operation }: RestorePoint, latest: HelmRecord | undefined): boolean {
  const isRemoved = operation === 'remove' && latest?.info.status === 'uninstalled';
  return helm !== undefined && (helm.revision !== (latest?.version ?? 0) + 1 || isRemoved);
}

/** Adds Helm's side to a journal. A user who may not list Secrets is taken to have no chart. */
export async function withHelmRecords(client: Client, journal: Journal): Promise<StoredRelease> {
  const { release, current } = journal;
  const helm = await listHelmRevisions(client, release).catch((error: unknown) =>
    hasCode(error, 403) && !current?.helm ? [] : Promise.reject(error),
  );
  const last = helm.at(-1);
  const latest = last && (await readHelmRecord(client, last));
  if (current && isUnfinished(current) && isOvertaken(current, latest))
    journal.overtake(current, isRecordOf(current, latest) ? 'complete' : 'superseded');
  return { release, journal, helm, latest };
}

export function withoutHelmRecords(journal: Journal): StoredRelease {
  return { release: journal.release, journal, helm: [], latest: undefined };
}

/** Whether it was last shipped as a chart, by Helm or by us, and not as files. */
export function isChart({ journal: { current, points }, helm }: StoredRelease): boolean {
  const [last, lastOfFiles] = [helm.at(-1), points.findLast(({ helm, failed }) => !helm && !failed)];
  if (current?.helm) return true;
  if (current && isUnfinished(current)) return false;
  return last !== undefined && (!lastOfFiles || (last.metadata.creationTimestamp ?? '') > lastOfFiles.created);
}

/** The restore point that the cluster reflects, unless Helm has changed the release since. */
export function currentPoint(stored: StoredRelease): RestorePoint | undefined {
  const {
    journal: { current },
    latest,
  } = stored;
  if (!current || !isChart(stored) || (current.helm && !isOvertaken(current, latest))) return current;
  return isRecordOf(current, latest) && latest?.info.status === 'deployed' ? current : undefined;
}

/** Who shipped one of Helm's revisions, if we did. */
export function pointOfRecord({ journal }: StoredRelease, record: HelmRecord): RestorePoint | undefined {
  return journal.points.findLast((point) => isRecordOf(point, record));
}

/** The number that users see. */
export function numberOf({ helm, revision }: RestorePoint): number {
  return helm?.revision ?? revision;
}

export function liveRevision(stored: StoredRelease): number | undefined {
  const point = currentPoint(stored);
  return point ? numberOf(point) : stored.latest?.version;
}

export async function openRelease(client: Client, release: Release): Promise<StoredRelease> {
  return withHelmRecords(client, await Journal.open(client, release));
}

/** False also for a chart that Helm has uninstalled, and of which only our journal is left. */
export function exists(stored: StoredRelease): boolean {
  return isChart(stored) ? liveRevision(stored) !== undefined : stored.journal.points.length > 0;
}

export async function openExisting({ client }: Run, release: Release): Promise<StoredRelease> {
  const stored = await openRelease(client, release);
  if (!exists(stored)) throw noSuchRelease(release);
  return stored;
}

export function refuseUnknownRevisions(
  { name }: Release,
  numbers: readonly number[],
  wanted: readonly (number | undefined)[],
): void {
  const absent = wanted.find((number) => number !== undefined && !numbers.includes(number));
  if (absent !== undefined)
    throw new InvalidError(`release/${name} has no revision ${absent}; it has ${numbers.join(', ')}`);
}

/** What Helm has left in the cluster: its last good revision, and what those that failed since may have made. */
export async function bodyFromHelm(client: Client, { helm, latest }: StoredRelease): Promise<JournalBody> {
  const since =
    latest?.info.status === 'uninstalled'
      ? []
      : helm.slice(
          Math.max(
            helm.findLastIndex(({ status }) => status === 'deployed'),
            0,
          ),
        );
  const read = async (one: HelmRevision) =>
    filesOfRecord(client, one.version === latest?.version ? latest : await readHelmRecord(client, one));
  const revisions = await allDone(since.map(read));
  const files = uniqueBy(revisions.flat(), ({ address }) => keyOf(address));
  const held = new Set(revisions.at(-1)?.map(({ address }) => keyOf(address)));
  return {
    entries: [],
    files,
    inventory: files.map(({ address }) => ({ address, dropped: !held.has(keyOf(address)) })),
  };
}

/** A chart's last deploy or undo, if that has not come to a record of Helm's. Its number goes to the next one. */
export function unrecordedPoint({ journal, latest }: StoredRelease): RestorePoint | undefined {
  const last = journal.points.at(-1);
  return last?.helm && !isOvertaken(last, latest) ? last : undefined;
}

export function revisionNumbers(stored: StoredRelease): number[] {
  if (!isChart(stored)) return stored.journal.points.map(numberOf);
  return [...stored.helm.map(({ version }) => version), ...[unrecordedPoint(stored) ?? []].flat().map(numberOf)];
}
