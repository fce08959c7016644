import type { Colour, CommittingRecord, PreparingRecord, RollingBackRecord } from '../resource/record.js';
import { BLUE_RUN_ID, lacksFollowers, makesFollowersLast, membersOf } from '../resource/record.js';
import type { RecordedMember } from '../resource/schema.js';
import {
  awaitView,
  cleanUp,
  createFollowers,
  degraded,
  halt,
  isOverdue,
  isReady,
  keepRouted,
  lastingError,
  nameOf,
  routeTo,
  save,
  wait,
  withDone,
} from './actions.js';
import type { Action, Observed, SideState } from './types.js';

// Removing one side. A commit that has begun cannot become a rollback, nor the other way round.

function isGone({ presence, hasFollowers, hasPods }: SideState): boolean {
  return presence !== 'present' && presence !== 'terminating' && !hasFollowers && !hasPods;
}

function deletion(observed: Observed<CommittingRecord | RollingBackRecord>, side: Colour): Action | undefined {
  if (observed[side].presence === 'present' || observed[side].hasFollowers) return { type: 'deleteStatefulSet', side };
  return isGone(observed[side]) ? undefined : wait(`waiting for ${nameOf(observed, side)} to go`);
}

/** An upgrade ends as complete, so it does not end while the side that stays is down. */
function conclude(observed: Observed<CommittingRecord | RollingBackRecord>, staying: Colour): Action {
  const { isDeleted, record } = observed;
  const { presence, health, summary } = observed[staying];
  if (presence === 'present' && !isReady(observed[staying]) && !isDeleted) {
    const message = `waiting for ${nameOf(observed, staying)}: ${summary}`;
    // Followers that come last have a deadline of their own.
    return health === 'failed' || (isOverdue(observed) && !makesFollowersLast(record))
      ? degraded(message)
      : wait(message);
  }
  // A green that was given up never served, but it may hold the only copy if blue has started afresh since.
  const isBlueIntact =
    !record.done.includes('compare') || observed.blue.view?.runId === (record.notes[BLUE_RUN_ID] ?? '');
  const isJunk = (observed.hasFailed && isBlueIntact) || observed.desired.deleteGreenVolumes;
  if (staying === 'blue' && isJunk && observed.green.hasOwnClaims && isReady(observed.blue))
    return { type: 'deleteClaims', side: 'green' };
  return {
    type: 'deleteLeftovers',
    staying,
    next: { ...record, stage: staying === 'green' ? 'Committed' : 'RolledBack' },
  };
}

/** The switchover of `--keep-name`: from green to a new StatefulSet with blue's name. */
function renaming(record: CommittingRecord): PreparingRecord {
  const { blue, green, podSelector, port, leader, services, notes, commit, managedBy, needsCleanup } = record;
  const named = (member: RecordedMember, i: number) => ({
    name: membersOf(blue)[i]?.name ?? '',
    claimTemplates: member.claimTemplates,
  });
  const followers = green.followers?.map((member, i) => named(member, i + 1));
  return {
    ...{ podSelector, port, leader, services, notes, commit, managedBy, needsCleanup },
    ...{ version: record.version, clonesFollowers: record.clonesFollowers },
    stage: 'Provisioning',
    isRenaming: true,
    blue: green,
    green: { ...named(green, 0), ...(followers && { followers }) },
    done: [],
    errors: [],
  };
}

export function committing(observed: Observed<CommittingRecord>): Action {
  const { blue, green, isDeleted } = observed;
  const { commit, isRenaming } = observed.record;
  const mustRename = commit.keepName && !isRenaming;
  if (green.presence !== 'present')
    return halt(observed, `${nameOf(observed, 'green')} was deleted, so blue is kept as it is`);
  // Until followers that come last are ready, their Services lead to the primary.
  const isWhole =
    !makesFollowersLast(observed.record) ||
    isReady(green) ||
    observed.services.every(({ leadsTo }) => leadsTo.original);
  const route = isRenaming && isGone(blue) && isWhole ? routeTo(observed, 'original') : keepRouted(observed, 'green');
  if (route) return route;
  if (mustRename && !observed.record.done.includes('saveBlueManifest'))
    return { type: 'saveBlueManifest', next: withDone(observed.record, 'saveBlueManifest') };

  const deletesClaims = commit.deleteVolumes && !isRenaming && blue.presence !== 'foreign' && blue.hasClaims;
  if (blue.presence === 'present' || deletesClaims || !observed.record.done.includes('cleanUp')) {
    if (!green.view) return awaitView(observed, 'green');
    const hasLostAll =
      green.view.isEmpty && green.view.runId !== observed.record.promotedRunId && blue.view?.isEmpty !== true;
    if (hasLostAll)
      return halt(observed, `${nameOf(observed, 'green')} came back empty from a restart, so blue's data is kept`);
  }
  if (lastingError(observed) && !isDeleted) return degraded(`the commit cannot go on: ${observed.lastError}`);
  if (!observed.record.done.includes('cleanUp')) return cleanUp(observed, 'green');
  if (lacksFollowers(observed.record)) return createFollowers(observed);
  const deleting = deletion(observed, 'blue');
  if (deleting) return deleting;
  if (deletesClaims) return { type: 'deleteClaims', side: 'blue' };
  if (mustRename && !isDeleted) return save(renaming(observed.record));
  return conclude(observed, 'green');
}

function cleanUpBlue(observed: Observed<RollingBackRecord>): Action {
  const { blue, isDeleted, lastError, record } = observed;
  const name = nameOf(observed, 'blue');
  if (!blue.view) {
    if (!isDeleted) return wait(`waiting for ${name} before green is removed: ${blue.viewError}`);
    return isOverdue(observed) ? { type: 'removeFinalizer' } : awaitView(observed, 'blue');
  }
  if (!lastingError(observed)) return cleanUp(observed, 'blue');
  if (record.needsCleanup && !isDeleted)
    return degraded(`rollwright's replication settings cannot be removed from ${name}: ${lastError}`);
  return save(withDone(record, 'cleanUp'), `blue keeps rollwright's replication settings: ${lastError}`);
}

export function rollingBack(observed: Observed<RollingBackRecord>): Action {
  const { blue, green, record } = observed;
  if (blue.presence !== 'present' && !isGone(green))
    return halt(observed, `${nameOf(observed, 'blue')} was deleted, so green is kept as it is`);
  // The user's own selector would take in green's pods, so it comes back only when they are gone.
  const route = routeTo(observed, isGone(green) && !record.isRenaming ? 'original' : 'blue');
  if (route) return route;
  if (
    observed.record.done.includes('compare') &&
    !observed.record.done.includes('cleanUp') &&
    blue.presence === 'present'
  )
    return cleanUpBlue(observed);
  return deletion(observed, 'green') ?? conclude(observed, 'blue');
}
