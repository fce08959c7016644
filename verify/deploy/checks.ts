import type { Check } from '../model.js';
import { MISTAKES } from './mistakes.js';
import { exploreDeploys, installed, type Scenario } from './model.js';

const SCENARIOS: Record<string, Scenario> = {
  'deploy and undo, with any one fault': {
    kinds: ['crash', 'late write', 'failure', 'lost reply', 'stale watch', 'stranger', 'race', 'SIGINT'],
    faults: 1,
    first: ['good', 'bad'],
    later: ['old', 'good', 'bad'],
  },
  'deploy and undo, killed twice': { kinds: ['crash'], faults: 2, first: ['good'], later: [] },
  'deploy and undo, killed, with a pod that starts meanwhile': {
    kinds: ['crash', 'restart'],
    faults: 3,
    first: ['good'],
    later: [],
  },
  'deploy and undo, killed, with the template taken back by hand': {
    kinds: ['crash', 'rollout undo'],
    faults: 2,
    first: ['good'],
    later: [],
  },
};

function boundsOf({ kinds, faults, first, later }: Scenario): string {
  return `1 Deployment of 1 pod, 2 ConfigMaps; files: ${first.join(' or ')}, then ${[...later, 'undo'].join(' or ')}; faults: ${faults} of ${kinds.join(', ')}`;
}

export const DEPLOY_CHECKS: readonly Check[] = [
  ...Object.entries(SCENARIOS).map(([name, scenario]) => ({
    name,
    bounds: boundsOf(scenario),
    run: async () => exploreDeploys(await installed(), scenario),
  })),
  ...MISTAKES.map(({ name, breaks, make, ...change }) => {
    const scenario: Scenario = { kinds: ['crash'], faults: 1, first: ['bad'], later: [], ...change };
    const run = async () => {
      const initial = await installed();
      const mend = make();
      return exploreDeploys(initial, scenario).finally(mend);
    };
    return { name, bounds: boundsOf(scenario), mistake: { breaks }, run };
  }),
];
