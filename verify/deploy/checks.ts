import type { Check } from '../model.js';
import { importWithFault } from '../mutate.js';
import { MISTAKES } from './mistakes.js';
import { exploreDeploys, type Scenario } from './model.js';

const FAULTS = ['crash', 'late write', 'failure', 'lost reply', 'SIGINT'] as const;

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
  'deploy and undo, with a person at work': {
    kinds: ['stranger', 'scale', 'deletion', 'deleted Lease'],
    faults: 1,
    first: ['good', 'bad'],
    later: ['good'],
  },
  'deploy and undo, after a hotfix': { kinds: ['hotfix'], faults: 1, first: ['good'], later: [] },
  'deploy in steps through a route, and abort': {
    kinds: ['crash', 'abort'],
    faults: 1,
    first: ['good', 'bad'],
    later: ['good'],
    flags: ['steps', 'a route'],
  },
  'deploy in steps': { kinds: FAULTS, faults: 1, first: ['good', 'bad'], later: ['good', 'bad'], flags: ['steps'] },
  'deploy with a hook': { kinds: FAULTS, faults: 1, first: ['good', 'bad'], later: ['good', 'bad'], flags: ['a hook'] },
  'deploy with --prune': {
    kinds: FAULTS,
    faults: 1,
    first: ['good'],
    later: ['good', 'bad'],
    flags: ['prune'],
  },
  'deploy that meets --timeout': { kinds: FAULTS, faults: 1, first: ['slow'], later: ['good'], flags: ['timeout'] },
  'deploy that meets its progress deadline': {
    kinds: FAULTS,
    faults: 1,
    first: ['slow'],
    later: ['good'],
    flags: ['progress deadline'],
  },
};

function boundsOf({ kinds, faults, first, later, flags = [] }: Scenario): string {
  return `${['1 Deployment of 1 pod', '2 ConfigMaps', ...flags].join(', ')}; files: ${first.join(' or ')}, then ${[...later, 'undo'].join(' or ')}; faults: ${faults} of ${kinds.join(', ')}`;
}

export const DEPLOY_CHECKS: readonly Check[] = [
  ...Object.entries(SCENARIOS).map(([name, scenario]) => ({
    name,
    bounds: boundsOf(scenario),
    run: () => exploreDeploys(scenario),
  })),
  ...MISTAKES.map(({ name, breaks, ...change }) => {
    const scenario: Scenario = { kinds: ['crash'], faults: 1, first: ['bad'], later: [], ...change };
    const run = async () =>
      (await importWithFault<typeof import('./model.js')>('verify/deploy/model.ts', change)).exploreDeploys(scenario);
    return { name, bounds: boundsOf(scenario), mistake: { breaks }, run };
  }),
];
