import type { UpgradeRecord } from '../schema.js';
import { isDone, keepRouted, nameOf, rest, routeTo, wait, withDeed } from './moves.js';
import type { Action, Colour, Observed } from './types.js';

// Removing one side. From here there is no way to the other ending.

function removal(observed: Observed, side: Colour): Action | undefined {
  const { presence, hasPods } = observed[side];
  if (presence === 'present') return { type: 'retire', side };
  return presence === 'terminating' || hasPods ? wait(`waiting for ${nameOf(observed, side)} to go`) : undefined;
}

/** An upgrade ends as complete, so it does not end while the side that stays is down. */
function conclude(observed: Observed, staying: Colour): Action {
  const { isDeleted, stalledFor, limits, record } = observed;
  const { presence, health, summary } = observed[staying];
  if (presence === 'present' && health !== 'ready' && health !== 'complete' && !isDeleted) {
    const message = `waiting for ${nameOf(observed, staying)}: ${summary}`;
    return health === 'failed' || stalledFor > limits.grace ? rest(message, true) : wait(message);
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
  const {
    blue,
    green,
    isDeleted,
    record: { commit, isSecond },
  } = observed;
  const isComingHome = commit?.keepName && !isSecond;
  if (green.presence !== 'present') {
    return isDeleted
      ? { type: 'release' }
      : rest(`${nameOf(observed, 'green')} was deleted, so blue is kept as it is`, true);
  }
  const isBlueGone = blue.presence !== 'present' && blue.presence !== 'terminating' && !blue.hasPods;
  const route = isSecond && isBlueGone ? routeTo(observed, 'original') : keepRouted(observed, 'green');
  if (route) return route;
  if (isComingHome && !isDone(observed, 'saveHome')) return { type: 'saveHome', next: withDeed(observed, 'saveHome') };

  const deletesClaims = commit?.deleteVolumes && !isSecond && blue.presence !== 'foreign' && blue.hasClaims;
  if (blue.presence === 'present' || deletesClaims || !isDone(observed, 'tidy')) {
    if (!green.view) return wait(`waiting for ${nameOf(observed, 'green')}: ${green.unseen}`);
    const hasLostAll =
      green.view.isEmpty &&
      green.view.incarnation !== observed.record.promotedIncarnation &&
      blue.view?.isEmpty !== true;
    if (hasLostAll)
      return isDeleted
        ? { type: 'release' }
        : rest(`${nameOf(observed, 'green')} came back empty from a restart, so blue's data is kept`, true);
  }
  if (observed.lastError && observed.stalledFor > observed.limits.grace && !isDeleted)
    return rest(`the commit cannot go on: ${observed.lastError}`, true);
  if (!isDone(observed, 'tidy')) return { type: 'tidy', staying: 'green', next: withDeed(observed, 'tidy') };
  const removing = removal(observed, 'blue');
  if (removing) return removing;
  if (deletesClaims) return { type: 'deleteClaims' };
  if (isComingHome && !isDeleted) return { type: 'record', record: secondSwitchover(observed) };
  return conclude(observed, 'green');
}

export function rollingBack(observed: Observed): Action {
  const {
    blue,
    green,
    isDeleted,
    stalledFor,
    limits,
    record: { isSecond },
  } = observed;
  const isGreenGone = green.presence !== 'present' && green.presence !== 'terminating' && !green.hasPods;
  if (blue.presence !== 'present' && !isGreenGone) {
    return isDeleted
      ? { type: 'release' }
      : rest(`${nameOf(observed, 'blue')} was deleted, so green is kept as it is`, true);
  }
  // The user's own selector would take in green's pods, so it comes back only when they are gone.
  const route = routeTo(observed, isGreenGone && !isSecond ? 'original' : 'blue');
  if (route) return route;
  if (isDone(observed, 'compare') && !isDone(observed, 'tidy') && blue.presence === 'present') {
    if (blue.view && (stalledFor <= limits.grace || !observed.lastError))
      return { type: 'tidy', staying: 'blue', next: withDeed(observed, 'tidy') };
    if (blue.view && observed.record.needsTidy && !isDeleted)
      return rest(`what is ours cannot be taken off ${nameOf(observed, 'blue')}: ${observed.lastError}`, true);
    if (!blue.view && !isDeleted)
      return wait(`waiting for ${nameOf(observed, 'blue')} before green is removed: ${blue.unseen}`);
    if (!blue.view)
      return stalledFor > limits.grace
        ? { type: 'release' }
        : wait(`waiting for ${nameOf(observed, 'blue')}: ${blue.unseen}`);
    return {
      type: 'record',
      record: withDeed(observed, 'tidy'),
      warning: `blue keeps our settings: ${observed.lastError}`,
    };
  }
  return removal(observed, 'green') ?? conclude(observed, 'blue');
}
