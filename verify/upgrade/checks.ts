import type { Check } from '../model.js';
import { importWithFault } from '../mutate.js';
import { COPY_FIRST } from './copy-first.js';
import { DURABLE } from './durable.js';
import type { Engine } from './engine.js';
import { GROUP_MISTAKES } from './group-mistakes.js';
import { MISTAKES } from './mistakes.js';
import type { Scenario } from './model.js';
import { exploreUpgrades, passesFor } from './model.js';
import type { Passes } from './passes.js';
import { SWITCH_FIRST } from './switch-first.js';

const ENGINES = { 'copy, then switch': COPY_FIRST, 'switch, then copy': SWITCH_FIRST, 'with a lasting fence': DURABLE };

const SCENARIOS: Record<string, Omit<Scenario, 'engine'>> = {
  operator: {
    kinds: ['crash', 'request', 'takeover', 'restart', 'delay', 'stranger'],
    faults: 2,
    restarts: 1,
    edits: 1,
    isOperator: true,
  },
  command: { kinds: ['crash', 'request'], faults: 1, restarts: 0, edits: 2, isOperator: false },
  'operator, with a green that fails': {
    kinds: ['failed green', 'crash'],
    faults: 2,
    restarts: 0,
    edits: 1,
    isOperator: true,
  },
  'operator beside other tools': {
    kinds: ['reset', 'new Service'],
    faults: 1,
    restarts: 0,
    edits: 1,
    isOperator: true,
  },
};

const GROUP: Omit<Scenario, 'engine'> = {
  kinds: ['crash', 'failed green', 'stranger'],
  faults: 1,
  restarts: 0,
  edits: 1,
  isOperator: true,
  isGroup: true,
};

function boundsOf({ kinds, faults, restarts, edits }: Scenario): string {
  return `2 Services, any number of writes; faults: ${faults} of ${kinds.join(', ')}; restarts among them: ${restarts}; edits of the spec: ${edits}`;
}

function checksOf(order: string, engine: Engine): Check[] {
  const shared = new Map<boolean, Passes>();
  return Object.entries(SCENARIOS).map(([host, inputs]) => {
    const scenario = { ...inputs, engine };
    const passes = shared.get(inputs.isOperator) ?? passesFor(scenario);
    shared.set(inputs.isOperator, passes);
    return {
      name: `upgrade by the ${host}, ${order}`,
      bounds: boundsOf(scenario),
      isLong: host === 'operator',
      run: () => exploreUpgrades(scenario, passes),
    };
  });
}

export const UPGRADE_CHECKS: readonly Check[] = [
  ...Object.entries(ENGINES).flatMap(([order, engine]) => checksOf(order, engine)),
  ...Object.entries(ENGINES).flatMap(([order, engine]): Check[] => {
    const scenario = { ...GROUP, engine };
    const name = `upgrade of a primary with its replicas, ${order}`;
    return engine === SWITCH_FIRST ? [] : [{ name, bounds: boundsOf(scenario), run: () => exploreUpgrades(scenario) }];
  }),
  ...[...MISTAKES, ...GROUP_MISTAKES].map(({ name, breaks, mutation, ...change }): Check => {
    const scenario: Scenario = {
      engine: COPY_FIRST,
      kinds: [],
      faults: 1,
      restarts: 1,
      edits: 1,
      isOperator: true,
      ...change,
    };
    const run = async () => {
      const faulty =
        mutation && (await importWithFault<typeof import('./model.js')>('verify/upgrade/model.ts', mutation));
      return (faulty?.exploreUpgrades ?? exploreUpgrades)(scenario);
    };
    return { name, bounds: boundsOf(scenario), mistake: { breaks }, run };
  }),
];
