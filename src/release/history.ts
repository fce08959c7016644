import { allDone } from '../base/all-done.js';
import { isMap } from '../base/json.js';
import { MASK } from '../base/redaction.js';
import { plural } from '../base/wording.js';
import { InvalidError } from '../kube/errors.js';
import { keyOf } from '../kube/identity.js';
import type { KubeObject, Unstructured } from '../kube/objects.js';
import type { RevisionRow } from '../rollout/history.js';
import { imagesOf } from '../rollout/history.js';
import type { CommandResult, RevisionDiff, RevisionSpan } from '../rollout/reports.js';
import type { Run } from '../rollout/run.js';
import { templateOf } from '../rollout/workloads.js';
import { reportDrift } from './drift/drift.js';
import { readShipped } from './drift/shipped.js';
import { filesOfRecord, manifestsOf } from './helm/objects.js';
import type { HelmRecord } from './helm/record.js';
import { chartOf, isHelmPending, isRollback } from './helm/record.js';
import { readHelmRecord } from './helm/revisions.js';
import type { RestorePoint } from './journal/format.js';
import { isUnfinished, type Journal } from './journal/journal.js';
import { historiesOf } from './journal/object-history.js';
import type { Release } from './release.js';
import { encodedValuesOf, isSecret, redactEntries } from './secrets.js';
import type { StoredRelease } from './stored.js';
import {
  isChart,
  liveRevision,
  numberOf,
  openExisting,
  pointOfRecord,
  refuseUnknownRevisions,
  revisionNumbers,
  unrecordedPoint,
} from './stored.js';

function resultOf(point: RestorePoint): RevisionRow['result'] {
  if (point.failed) return 'failed';
  if (point.operation === 'remove' && point.state === 'complete') return 'removed';
  if (point.state === 'superseded') return 'superseded';
  return isUnfinished(point) ? 'unfinished' : point.state === 'restored' ? 'undone' : null;
}

/** For a revision whose files are not kept. It shows what the deploys changed, and not what others did in between. */
async function writesBetween(
  run: Run,
  journal: Journal,
  from: number,
  to: number,
): Promise<(Unstructured | null | undefined)[][]> {
  const between = journal.points.filter(
    ({ revision, state }) => revision > from && (revision === to || (revision < to && state !== 'restored')),
  );
  const entries = await journal.entriesOf(between, 'readable');
  redactEntries(run.client.redactor, entries);
  return historiesOf(entries.filter(({ temporary }) => !temporary)).map(({ entries: writes }) => [
    writes[0]?.before,
    writes.at(-1)?.after,
  ]);
}

function shipperFields(point: RestorePoint | undefined): Pick<RevisionRow, 'shippedBy' | 'commit' | 'runUrl'> {
  const { name: shippedBy = null, commit = null, runUrl = null } = point?.shipper ?? {};
  return { shippedBy, commit, runUrl };
}

function rowOfPoint({ release, journal }: StoredRelease, point: RestorePoint): RevisionRow {
  const { created, images, changeCause = null, helm } = point;
  return {
    ...{ kind: 'Release', ...release, revision: numberOf(point), current: point === journal.current },
    ...{ created, images, changeCause, result: resultOf(point), ...shipperFields(point), chart: helm?.chart ?? null },
  };
}

function resultInHelm({ info: { status } }: HelmRecord, next: HelmRecord | undefined): RevisionRow['result'] {
  if (status === 'failed') return 'failed';
  if (status === 'uninstalled') return 'removed';
  return isHelmPending(status) ? 'unfinished' : next && isRollback(next) ? 'undone' : null;
}

function rowsOfChart(stored: StoredRelease, records: readonly HelmRecord[]): RevisionRow[] {
  const rows = records.map((record, i): RevisionRow => {
    const point = pointOfRecord(stored, record);
    const images = point?.images ?? manifestsOf(record).flatMap(({ object }) => imagesOf(templateOf(object)));
    return {
      ...{
        kind: 'Release',
        ...stored.release,
        revision: record.version,
        current: record.version === liveRevision(stored),
      },
      ...{ created: stored.helm[i]?.metadata.creationTimestamp ?? null, images: [...new Set(images)] },
      ...{
        changeCause: point?.changeCause ?? record.info.description ?? null,
        result: resultInHelm(record, records[i + 1]),
      },
      ...{ ...shipperFields(point), chart: chartOf(record) },
    };
  });
  const unrecorded = unrecordedPoint(stored);
  return unrecorded ? [...rows, rowOfPoint(stored, unrecorded)] : rows;
}

/** One revision's objects as its files or its chart gave them. Format 1 has not kept them. */
async function filesOf(
  { client }: Run,
  { journal }: StoredRelease,
  records: readonly HelmRecord[],
  revision: number,
): Promise<Map<string, Unstructured> | undefined> {
  const record = records.find(({ version }) => version === revision);
  const point = record ? undefined : journal.points.findLast((one) => numberOf(one) === revision);
  const body = point && (await journal.read(point, 'readable'));
  const files = record
    ? await filesOfRecord(client, record)
    : revision === 0 || point?.operation === 'remove'
      ? []
      : body?.files;
  client.redactor.add(encodedValuesOf(files?.map(({ object }) => object) ?? []));
  return files && new Map(files.map(({ address, object }) => [keyOf(address), object]));
}

async function diffOf(
  run: Run,
  stored: StoredRelease,
  records: readonly HelmRecord[],
  span: RevisionSpan,
): Promise<RevisionDiff> {
  const { journal, release } = stored;
  const numbers = revisionNumbers(stored);
  const standing = isChart(stored) ? numbers : journal.points.filter(({ state }) => state !== 'restored').map(numberOf);
  const { to = numbers.at(-1) ?? 0, from = standing.findLast((number) => number < to) ?? 0 } = span;
  if (from >= to)
    throw new InvalidError(`a release's revisions are compared from older to newer, not from ${from} to ${to}`);
  const [before, after] = await Promise.all([filesOf(run, stored, records, from), filesOf(run, stored, records, to)]);
  const pairs =
    before && after
      ? [...new Set([...before.keys(), ...after.keys()])].map((key) => [before.get(key), after.get(key)])
      : await writesBetween(run, journal, from, to);
  const { objectDiff } = await import('./diff.js');
  const labels = { before: `revision ${from}`, after: `revision ${to}` };
  return {
    kind: 'Release',
    ...release,
    from,
    to,
    diff: pairs.map(([was, is]) => objectDiff(was, is, labels)).join(''),
  };
}

async function objectsOf(
  run: Run,
  stored: StoredRelease,
  records: readonly HelmRecord[],
  revision: number,
): Promise<Unstructured[]> {
  const files = await filesOf(run, stored, records, revision);
  if (files) return [...files.values()];
  const shipped = await readShipped(
    run.client,
    stored.journal,
    stored.journal.points.find((point) => point.revision === revision),
  );
  return [...shipped.values()].map(({ object }) => object);
}

function withoutSecretValues(object: Unstructured): Unstructured {
  return isSecret(object) && isMap(object.data)
    ? { ...object, data: Object.fromEntries(Object.keys(object.data).map((key) => [key, MASK])) }
    : object;
}

export interface HistoryRequest {
  revision: number | undefined;
  span: RevisionSpan | undefined;
  /** Gets the objects of that revision, or of the current one. */
  onObject?: ((object: KubeObject) => void) | undefined;
}

export async function releaseHistory(
  run: Run,
  release: Release,
  { revision, span, onObject }: HistoryRequest,
): Promise<CommandResult & { revisions: RevisionRow[]; diffs?: RevisionDiff[] }> {
  const stored = await openExisting(run, release);
  refuseUnknownRevisions(release, revisionNumbers(stored), [revision, span?.from, span?.to]);
  await reportDrift(run, stored);
  const records = isChart(stored) ? await allDone(stored.helm.map((one) => readHelmRecord(run.client, one))) : [];
  const rows = isChart(stored)
    ? rowsOfChart(stored, records)
    : stored.journal.points.map((point) => rowOfPoint(stored, point));
  const revisions = rows.filter((row) => revision === undefined || row.revision === revision);
  if (onObject) {
    const objects = await objectsOf(run, stored, records, revision ?? liveRevision(stored) ?? 0);
    for (const object of objects)
      onObject(run.client.redactor.deep(withoutSecretValues(object), new Set(['apiVersion', 'kind'])));
  }
  const diff = span && (await diffOf(run, stored, records, span));
  return {
    outcome: 'complete',
    message: plural(revisions.length, 'revision'),
    revisions,
    ...(diff && { diffs: [diff] }),
  };
}
