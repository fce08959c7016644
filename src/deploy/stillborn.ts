import { isUnfinished, Journal } from '../release/journal/journal.js';
import type { Release } from '../release/release.js';
import type { Run } from '../rollout/run.js';
import { formatTimestamp } from '../verdict/time.js';
import { isDeploy } from './lock.js';

/** A deploy that left its Lease behind, and nothing in the journal. To undo it must not undo the one before it. */
export function isStillborn({ points }: Journal, lastHolder: string | undefined): lastHolder is string {
  return isDeploy(lastHolder) && !points.some((point) => point.holder === lastHolder || isUnfinished(point));
}

/** The Lease goes with this undo, so the journal has to tell the next one. */
export async function recordStillborn(run: Run, journal: Journal, holder: string): Promise<void> {
  const base = journal.standing?.revision;
  const point = { revision: journal.nextRevision, base, holder, failed: false, images: [], filesDigest: '' };
  await journal.save(
    { ...point, state: 'restored', created: formatTimestamp(run.client.now()), occasion: base ? 'upgrade' : 'install' },
    { entries: [], members: [] },
  );
}

/**
 * Taking the Lease wipes out the only trace of such a deploy. An undo that was cut short between that and the record
 * would leave the next one to undo the deploy before. The journal's precondition stands in for the Lease here.
 */
export async function recordIfStillborn(run: Run, release: Release, lastHolder: string): Promise<boolean> {
  if (!isDeploy(lastHolder)) return false;
  const journal = await Journal.open(run.client, release);
  if (!isStillborn(journal, lastHolder)) return false;
  await recordStillborn(run, journal, lastHolder);
  return true;
}
