import type { UpgradeRecord } from '../resource/schema.js';
import {
  awaitView,
  halt,
  isDone,
  isOverdue,
  isReady,
  keepRouted,
  lastingError,
  nameOf,
  rest,
  routeTo,
  tidy,
  wait,
  withDeed,
} from './actions.js';
import type { Action, Colour, Observed, SideState } from './types.js';

// Removing one side. From here there is no way to the other ending.

function isGone({ presence, hasPods }: SideState): boolean {
  return presence !== 'present' && presence !== 'terminating' && !hasPods;
}

function removal(observed: Observed, side: Colour): Action | undefined {
  if (observed[side].presence === 'present') return { type: 'retire', side };
  return isGone(observed[side]) ? undefined : wait(`waiting for ${nameOf(observed, side)} to go`);
}

/** An upgrade ends as complete, so it does not end while the side that stays is down. */
function conclude(observed: Observed, staying: Colour): Action {
  const { isDeleted, record } = observed;
  const { presence, health, summary } = observed[staying];
  if (presence === 'present' && !isReady(observed[staying]) && !isDeleted) {
    const message = `waiting for ${nameOf(observed, staying)}: ${summary}`;
    return health === 'failed' || isOverdue(observed) ? rest(message, true) : wait(message);
  }
  return { type: 'sweep', staying, next: { ...record, stage: staying === 'green' ? 'Committed' : 'RolledBack' } };
}

/** The switchover of `--keep-name`: from green to a new StatefulSet with blue's name. */
function secondSwitchover({ record }: Observed): UpgradeRecord {
  const { podSelector, port, leader, services, notes, commit, managedBy, needsTidy } = record;
  const home = record.blue && { name: record.blue.name, claimTemplates: record.green?.claimTemplates ?? [] };
  return {
    stage: 'Provisioning',
    isSecond: true,
    blue: record.green,
    green: home,
    podSelector,
    port,
    leader,
    services,
    notes,
    commit,
    managedBy,
    needsTidy,
  };
}

export function committing(observed: Observed): Action {
  const { blue, green, isDeleted } = observed;
  const { commit, isSecond } = observed.record;
  const isComingHome = commit?.keepName && !isSecond;
  if (green.presence !== 'present')
    return halt(observed, `${nameOf(observed, 'green')} was deleted, so blue is kept as it is`);
  const route = isSecond && isGone(blue) ? routeTo(observed, 'original') : keepRouted(observed, 'green');
  if (route) return route;
  if (isComingHome && !isDone(observed, 'saveHome')) return { type: 'saveHome', next: withDeed(observed, 'saveHome') };

  const deletesClaims = commit?.deleteVolumes && !isSecond && blue.presence !== 'foreign' && blue.hasClaims;
  if (blue.presence === 'present' || deletesClaims || !isDone(observed, 'tidy')) {
    if (!green.view) return awaitView(observed, 'green');
    const hasLostAll =
      green.view.isEmpty && green.view.runId !== observed.record.promotedIncarnation && blue.view?.isEmpty !== true;
    if (hasLostAll)
      return halt(observed, `${nameOf(observed, 'green')} came back empty from a restart, so blue's data is kept`);
  }
  if (lastingError(observed) && !isDeleted) return rest(`the commit cannot go on: ${observed.lastError}`, true);
  if (!isDone(observed, 'tidy')) return tidy(observed, 'green');
  const removing = removal(observed, 'blue');
  if (removing) return removing;
  if (deletesClaims) return { type: 'deleteClaims' };
  if (isComingHome && !isDeleted) return { type: 'record', record: secondSwitchover(observed) };
  return conclude(observed, 'green');
}

function tidyBlue(observed: Observed): Action {
  const { blue, isDeleted, lastError, record } = observed;
  const name = nameOf(observed, 'blue');
  if (!blue.view) {
    if (!isDeleted) return wait(`waiting for ${name} before green is removed: ${blue.unseen}`);
    return isOverdue(observed) ? { type: 'release' } : awaitView(observed, 'blue');
  }
  if (!lastingError(observed)) return tidy(observed, 'blue');
  if (record.needsTidy && !isDeleted) return rest(`what is ours cannot be taken off ${name}: ${lastError}`, true);
  return { type: 'record', record: withDeed(observed, 'tidy'), warning: `blue keeps our settings: ${lastError}` };
}

export function rollingBack(observed: Observed): Action {
  const { blue, green, record } = observed;
  if (blue.presence !== 'present' && !isGone(green))
    return halt(observed, `${nameOf(observed, 'blue')} was deleted, so green is kept as it is`);
  // The user's own selector would take in green's pods, so it comes back only when they are gone.
  const route = routeTo(observed, isGone(green) && !record.isSecond ? 'original' : 'blue');
  if (route) return route;
  if (isDone(observed, 'compare') && !isDone(observed, 'tidy') && blue.presence === 'present')
    return tidyBlue(observed);
  return removal(observed, 'green') ?? conclude(observed, 'blue');
}
