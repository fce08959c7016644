import type { Mutation } from '../mutate.js';
import type { Scenario } from './model.js';

export interface Mistake extends Partial<Scenario>, Mutation {
  name: string;
  breaks: string;
}

const OVERWRITES = "a restore never overwrites someone else's change";
const MISREPORTS = 'complete is reported only in a matching state';
const PASSES_GATE = 'a release gets no further than its failed hook or step';

export const MISTAKES: readonly Mistake[] = [
  {
    name: 'deploy writes its journal after the object',
    breaks: MISREPORTS,
    file: 'src/deploy/execute/store.ts',
    replace: '[...stored.entries, ...stored.unsent.values()]',
    with: 'stored.entries.filter(({ confirmed }) => confirmed)',
  },
  {
    name: 'deploy restores without the version precondition',
    breaks: OVERWRITES,
    kinds: ['stranger'],
    file: 'src/deploy/execute/write.ts',
    replace: 'resourceVersionPrecondition(metadata.resourceVersion)',
    with: 'resourceVersionPrecondition(undefined)',
  },
  {
    name: 'deploy restores the old keys wholesale, without those that others have added',
    breaks: OVERWRITES,
    kinds: ['stranger'],
    file: 'src/deploy/restore/reversal.ts',
    replace: '[before, live].flatMap(',
    with: '[before].flatMap(',
  },
  {
    name: 'deploy starts a new restore point when it is run again',
    breaks: MISREPORTS,
    first: ['good'],
    later: ['bad'],
    file: 'src/deploy/step/start.ts',
    replace: 'entries: unfinished',
    with: 'entries: []',
  },
  {
    name: 'deploy forgets a roll that a killed deploy owes',
    breaks: MISREPORTS,
    first: ['good'],
    later: ['good'],
    file: 'src/deploy/plan/roll.ts',
    replace: 'owesRoll(earlier, live, wasRestoring)',
    with: 'false',
  },
  {
    name: 'deploy and undo, without a roll for a pod that has started meanwhile',
    breaks: MISREPORTS,
    kinds: ['crash', 'restart'],
    faults: 2,
    first: ['good'],
    file: 'src/deploy/restore/stale-pods.ts',
    replace: "readers[pod.metadata?.uid ?? ''] !== containerRuns(pod)",
    with: 'false',
  },
  {
    name: 'deploy and undo, with a note that no pod is left to roll',
    breaks: MISREPORTS,
    kinds: ['crash', 'rollout undo'],
    faults: 2,
    first: ['good'],
    file: 'src/deploy/restore/stale-pods.ts',
    replace: "exposure.pods.map(({ metadata }) => metadata?.uid ?? '')",
    with: '[]',
  },
  {
    name: 'deploy and undo, without a new version for an object that a late write may reach',
    breaks: MISREPORTS,
    kinds: ['late write'],
    first: ['good'],
    file: 'src/deploy/restore/revert.ts',
    replace: 'return needsFence ?',
    with: 'return false ?',
  },
  {
    name: 'deploy trusts a watch without listing again',
    breaks: MISREPORTS,
    kinds: ['stale watch'],
    file: 'src/rollout/follow/follower.ts',
    replace: 'cache.refresh(client)',
    with: 'cache.load(client)',
  },
  {
    name: 'deploy does not wait for its pods',
    breaks: MISREPORTS,
    file: 'src/deploy/plan/stages.ts',
    replace: '    judging(main),',
    with: '',
  },
  {
    name: 'deploy goes on from a step without its verdict',
    breaks: PASSES_GATE,
    flags: ['steps'],
    file: 'src/deploy/step/judge.ts',
    replace: "return overall(verdicts) === 'complete'",
    with: "return overall(verdicts) === 'complete' || seen.tracks[0]?.target.standsFor",
  },
  {
    name: 'deploy leaves the canary of a step behind',
    breaks: MISREPORTS,
    flags: ['steps'],
    first: ['good'],
    file: 'src/deploy/canary/stages.ts',
    replace: '({ temporary }) => temporary',
    with: '() => false',
  },
  {
    name: 'deploy does not wait for its hook',
    breaks: PASSES_GATE,
    flags: ['a hook'],
    file: 'src/deploy/plan/stages.ts',
    replace: "{ type: 'judge', addresses: addressesOf(group) },",
    with: '',
  },
  {
    name: 'deploy prunes without a journal entry',
    breaks: MISREPORTS,
    flags: ['prune'],
    first: ['good'],
    file: 'src/deploy/step/delete.ts',
    replace: 'pruneEntries(state, doomed) :',
    with: '[] :',
  },
  {
    name: 'deploy takes a timeout for success',
    breaks: MISREPORTS,
    flags: ['timeout'],
    first: ['slow'],
    file: 'src/deploy/step/stop.ts',
    replace: "return endWith({ ...state, progress }, 'failed');",
    with: "return endWith({ ...state, progress }, 'complete');",
  },
];
