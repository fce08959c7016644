import { plural } from '../base/wording.js';
import { InvalidError } from '../kube/errors.js';
import { keyOf } from '../kube/identity.js';
import type { RevisionRow } from '../rollout/history.js';
import type { CommandResult, RevisionDiff, RevisionSpan } from '../rollout/reports.js';
import type { Run } from '../rollout/run.js';
import { isJobType } from '../rollout/workloads.js';
import { reportDrift } from './drift/drift.js';
import { openExisting } from './inventory.js';
import type { JournalEntry, RestorePoint } from './journal/format.js';
import { isUnfinished, type Journal } from './journal/journal.js';
import type { Release } from './release.js';
import { redactEntries } from './secrets.js';

function resultOf(point: RestorePoint): RevisionRow['result'] {
  if (point.failed) return 'failed';
  if (point.state === 'superseded') return 'superseded';
  return isUnfinished(point) ? 'unfinished' : point.state === 'restored' ? 'undone' : null;
}

/** From the journal's entries, so it shows what the deploys changed, and not what others did in between. */
async function diffOf(run: Run, journal: Journal, span: RevisionSpan): Promise<RevisionDiff> {
  const { points, release } = journal;
  const to = span.to ?? points.at(-1)?.revision ?? 0;
  const from =
    span.from ?? points.findLast(({ revision, state }) => revision < to && state !== 'restored')?.revision ?? 0;
  if (from >= to)
    throw new InvalidError(`a release's revisions are compared from older to newer, not from ${from} to ${to}`);
  const between = points.filter(
    ({ revision, state }) => revision > from && (revision === to || (revision < to && state !== 'restored')),
  );
  const entries = await journal.entriesOf(between, 'readable');
  const ends = new Map<string, Pick<JournalEntry, 'before' | 'after'>>();
  for (const { address, before, after, temporary, replaced } of entries) {
    if (!temporary)
      ends.set(keyOf(address), {
        before: replaced && isJobType(address.resource) ? null : (ends.get(keyOf(address)) ?? { before }).before,
        after,
      });
  }
  redactEntries(run.client.redactor, entries);
  const { objectDiff } = await import('./diff.js');
  const labels = { before: `revision ${from}`, after: `revision ${to}` };
  const diff = [...ends.values()].map(({ before, after }) => objectDiff(before, after, labels)).join('');
  return { kind: 'Release', ...release, from, to, diff };
}

export async function releaseHistory(
  run: Run,
  release: Release,
  revision: number | undefined,
  span: RevisionSpan | undefined,
): Promise<CommandResult & { revisions: RevisionRow[]; diffs?: RevisionDiff[] }> {
  const journal = await openExisting(run, release, [revision, span?.from, span?.to]);
  await reportDrift(run, journal);
  const revisions = journal.points
    .filter((point) => revision === undefined || point.revision === revision)
    .map(
      (point): RevisionRow => ({
        kind: 'Release',
        ...release,
        revision: point.revision,
        current: point === journal.current,
        created: point.created,
        images: point.images,
        changeCause: point.changeCause ?? null,
        result: resultOf(point),
      }),
    );
  return {
    outcome: 'complete',
    message: plural(revisions.length, 'revision'),
    revisions,
    ...(span && { diffs: [await diffOf(run, journal, span)] }),
  };
}
