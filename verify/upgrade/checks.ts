import { explore } from '../explore.js';
import type { Check } from '../model.js';
import { COPY_FIRST } from './copy-first.js';
import { DURABLE } from './durable.js';
import { MISTAKES } from './mistakes.js';
import { type Scenario, UpgradeModel } from './model.js';
import { SWITCH_FIRST } from './switch-first.js';

const ENGINES = { 'copy, then switch': COPY_FIRST, 'switch, then copy': SWITCH_FIRST, 'with a lasting fence': DURABLE };

const SCENARIOS: Record<string, Omit<Scenario, 'engine'>> = {
  operator: {
    kinds: ['crash', 'request', 'takeover', 'restart', 'delay', 'stranger'],
    faults: 2,
    restarts: 1,
    wishes: 1,
    isTended: true,
  },
  command: { kinds: ['crash', 'request'], faults: 1, restarts: 0, wishes: 2, isTended: false },
  'operator beside Helm': { kinds: ['reset'], faults: 1, restarts: 0, wishes: 1, isTended: true },
};

function boundsOf({ kinds, faults, restarts, wishes }: Scenario): string {
  return `2 Services, any number of writes; faults: ${faults} of ${kinds.join(', ')}; restarts among them: ${restarts}; changes of wish: ${wishes}`;
}

function check(name: string, scenario: Scenario, breaks?: string): Check {
  return {
    name,
    bounds: boundsOf(scenario),
    ...(breaks && { mistake: { breaks } }),
    run: () => explore(new UpgradeModel(scenario)),
  };
}

export const UPGRADE_CHECKS: readonly Check[] = [
  ...Object.entries(ENGINES).flatMap(([order, engine]) =>
    Object.entries(SCENARIOS).map(([host, scenario]) =>
      check(`upgrade by the ${host}, ${order}`, { ...scenario, engine }),
    ),
  ),
  ...MISTAKES.map(({ name, breaks, ...change }) =>
    check(
      name,
      { engine: COPY_FIRST, kinds: [], faults: 1, restarts: 1, wishes: 1, isTended: true, ...change },
      breaks,
    ),
  ),
];
