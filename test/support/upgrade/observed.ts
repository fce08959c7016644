// Observations for the upgrade's step function: blue is `cache`, green `cache-1`, and two Services take clients.

const PLAN = {
  blue: { name: 'cache', claimTemplates: [] },
  green: { name: 'cache-1', claimTemplates: [] },
  ...{ port: 6379, leader: 0, services: [], notes: {}, done: ['provision', 'compare'] },
};
export const NOW = 1_000_000;

function side(runId: string, view: object, state: object) {
  const usual = {
    runId,
    acceptsWrites: false,
    tookWrites: false,
    isEmpty: false,
    canFollow: true,
    replicas: 'inSync',
  };
  return { presence: 'present', hasPods: true, health: 'complete', causes: [], view: { ...usual, ...view }, ...state };
}

export const serving = (runId: string, view = {}, state = {}) =>
  side(runId, { acceptsWrites: true, stream: 'none', ...view }, state);
export const following = (runId: string, view = {}, state = {}) =>
  side(runId, { stream: 'close', isAttached: true, ...view }, state);
export const sealed = (runId: string, view = {}) => side(runId, { stream: 'none', ...view }, {});
export const ABSENT = { presence: 'absent', hasPods: false, health: 'starting', causes: [] };

export function servicesTo(...targets: string[]) {
  return targets.map((to, i) => ({
    name: `service-${i}`,
    takesClients: true,
    leadsTo: { [to]: true },
    canLeadTo: { blue: true, green: true, original: true },
  }));
}

export function desired(state: string, options = {}) {
  return { state, force: false, keepName: false, deleteVolumes: false, ...options };
}

/** Blue serves, and green follows it. */
export function beforeSwitch(record: object, changes = {}) {
  return {
    ...{ now: NOW, desired: desired('Switched'), hasFinalizer: true, isOperator: true, hasLinks: true, stalledFor: 0 },
    ...{
      services: servicesTo('blue', 'blue'),
      newServices: [],
      limits: { grace: 60_000, progressDeadline: 600_000, maxPause: 1000 },
    },
    record: { ...PLAN, errors: [], ...record },
    blue: serving('blue'),
    green: following('green'),
    ...changes,
  };
}

/** Blue is fenced. */
export function inSwitchover(switchover: object, changes = {}) {
  const begun = { to: 'green', since: NOW, fromRunId: 'blue', toRunId: 'green', ...switchover };
  return beforeSwitch({ stage: 'Switching', switchover: begun }, { blue: sealed('blue'), ...changes });
}

/** Green serves, and blue follows it. */
export function afterSwitch(record = {}, changes = {}) {
  const sides = { blue: following('blue'), green: serving('green'), services: servicesTo('green', 'green') };
  return beforeSwitch({ stage: 'Switched', promotedRunId: 'green', ...record }, { ...sides, ...changes });
}
