// Faulty variants for a side that has a StatefulSet of replicas.

import { DURABLE } from './durable.js';
import type { Mistake } from './mistakes.js';

const NO_READERS = 'readers always have a server';

const FAULTS: readonly Mistake[] = [
  {
    name: "the switch does not wait for green's replicas",
    breaks: NO_READERS,
    mutation: {
      file: 'src/upgrade/reconciler/observer.ts',
      replace: 'const [worst] = all.toSorted(',
      with: 'const [worst] = all.slice(0, 1).toSorted(',
    },
  },
  {
    name: "the readers' Service stays with the side that goes",
    breaks: NO_READERS,
    mutation: {
      file: 'src/upgrade/step/actions.ts',
      replace: '!one.leadsTo[to] &&',
      with: "!one.leadsTo[to] && !(one.isOfFollower && to === 'green') &&",
    },
  },
  {
    name: "a selector is widened while green's replicas have pods",
    breaks: 'no Service selects both sides',
    mutation: { file: 'src/upgrade/step/finish.ts', replace: ' && !hasFollowers && !hasPods', with: '' },
  },
  {
    name: 'a standby under its old name starts before the switch, and copies the other side',
    breaks: NO_READERS,
    engine: DURABLE,
    mutation: {
      file: 'src/upgrade/resource/record.ts',
      replace: 'Boolean(isRenaming && clonesFollowers)',
      with: 'false',
    },
  },
  {
    name: 'readers get their own selector back before the standbys are ready',
    breaks: NO_READERS,
    engine: DURABLE,
    mutation: { file: 'src/upgrade/step/finish.ts', replace: 'isGone(blue) && isWhole', with: 'isGone(blue)' },
  },
  {
    name: 'a green that is given up keeps its claims',
    breaks: 'a green that is given up leaves no claim',
    kinds: ['failed green'],
    mutation: { file: 'src/upgrade/step/finish.ts', replace: 'observed.hasFailed &&', with: 'false &&' },
  },
  {
    name: "a stranger's claim with green's name is deleted with green's own",
    breaks: 'a claim is deleted only on request',
    kinds: ['stranger'],
    mutation: { file: 'src/upgrade/cluster-state.ts', replace: '(!only ||', with: '(true ||' },
  },
];

export const GROUP_MISTAKES = FAULTS.map((fault): Mistake => ({ ...fault, isGroup: true }));
