import { other, switchoverIn } from '../../src/upgrade/resource/record.js';
import { save } from '../../src/upgrade/step/actions.js';
import { step } from '../../src/upgrade/step/step.js';
import type { Action, Observed } from '../../src/upgrade/step/types.js';
import { SETTLES } from '../explore.js';
import type { Mutation } from '../mutate.js';
import { perform, remove } from './cluster.js';
import { COPY_FIRST } from './copy-first.js';
import { DURABLE } from './durable.js';
import type { Scenario } from './model.js';
import { serviceName } from './objects.js';
import { sides } from './state.js';
import { SWITCH_FIRST } from './switch-first.js';

// Faulty variants: the shipped code and the same model, each with one mistake put in. The checker must catch them all.

export interface Mistake extends Partial<Scenario> {
  name: string;
  breaks: string;
  /** For a mistake in the reconciler or the executor. */
  mutation?: Mutation;
}

const LOST = 'no acknowledged write is lost';
const ONLY_COPY = 'the only full copy is never deleted';
const TWO_OPEN = 'no two sides accept writes independently';
const WRONG_COMPLETE = 'complete is reported only in a matching state';

/** Where `instead` gives an action, that takes the place of the real one. */
const amended =
  (instead: (action: Action, observed: Observed) => Action | false | undefined) => (observed: Observed) => {
    const action = step(observed);
    return instead(action, observed) || action;
  };

/** `step` decides rightly, on a wrong picture. */
const misled = (picture: (observed: Observed) => Partial<Observed>) => (observed: Observed) =>
  step({ ...observed, ...picture(observed) });

const withView = (side: Observed['blue'], change: object) => ({
  ...side,
  view: side.view && { ...side.view, ...change },
});

export const MISTAKES: readonly Mistake[] = [
  {
    name: 'a rollback only moves the selector back',
    breaks: ONLY_COPY,
    step: amended(
      (_, { record, desired }) =>
        record.stage === 'Switched' &&
        desired.state === 'RolledBack' && { type: 'record', record: { ...record, stage: 'RollingBack' } },
    ),
  },
  {
    name: 'an upgrade that ends in its preflight keeps its lock',
    breaks: SETTLES,
    kinds: ['crash'],
    step: amended(
      (action, { record }) =>
        action.type === 'deleteLeftovers' &&
        record.stage === 'Checking' && { type: 'record', record: action.next ?? record },
    ),
  },
  {
    name: 'a rollback is taken up during the cleanup',
    breaks: ONLY_COPY,
    edits: 2,
    isSpecFree: true,
    step: amended(
      (_, { record, desired, green }) =>
        record.stage === 'Committing' &&
        desired.state === 'RolledBack' &&
        green.presence === 'present' && { type: 'deleteStatefulSet', side: 'green' },
    ),
  },
  {
    name: 'a selector is widened while both sides have pods',
    breaks: 'no Service selects both sides',
    step: amended(
      (action) => action.type === 'deleteStatefulSet' && { type: 'route', to: 'original', services: [serviceName(0)] },
    ),
  },
  {
    name: "a stranger's StatefulSet with green's name is taken for green",
    breaks: ONLY_COPY,
    kinds: ['stranger'],
    mutation: {
      file: 'src/upgrade/cluster-state.ts',
      replace: 'uid === undefined ? this.isOurs(found)',
      with: 'uid === undefined ? true',
    },
  },
  {
    name: 'old data in a leftover claim becomes part of green',
    breaks: LOST,
    engine: SWITCH_FIRST,
    kinds: ['stranger'],
    step: misled(({ green }) => ({ green: { ...green, hasClaims: false } })),
  },
  {
    name: 'a side with no pods counts as ready',
    breaks: WRONG_COMPLETE,
    kinds: ['restart'],
    step: misled(({ blue, green }) => ({
      blue: { ...blue, health: 'complete' },
      green: { ...green, health: 'complete' },
    })),
  },
  {
    name: 'a step that half succeeded cannot be retried',
    breaks: 'nothing is given up without cause',
    kinds: ['crash'],
    mutation: { file: 'src/upgrade/green/create.ts', replace: 'if (cluster.isOurs(live)) return live;', with: '' },
  },
  {
    name: 'deleting the Upgrade takes green with it',
    breaks: ONLY_COPY,
    perform(request, state, engine) {
      if (request.type === 'remove finalizer' && state.spec.isDeleted && state.servers[1].presence === 'present')
        remove(state, 1, engine);
      return perform(request, state, engine);
    },
  },
  {
    name: 'a selector that Helm has reset goes unnoticed',
    breaks: WRONG_COMPLETE,
    kinds: ['reset'],
    step: misled(({ services, record }) => ({
      services:
        record.stage === 'Switched'
          ? services.map((one) => ({ ...one, leadsTo: { ...one.leadsTo, green: true } }))
          : services,
    })),
  },
  {
    name: 'green is promoted with no fence, as if a selector were one',
    breaks: TWO_OPEN,
    step: (observed) => {
      const { record } = observed;
      if (record.stage === 'Switching' && record.switchover.stage === 'Fencing')
        return save({ ...record, switchover: { ...record.switchover, stage: 'Promoting' as const } });
      const switchover = switchoverIn(record);
      const from = switchover && other(switchover.to);
      return step(from ? { ...observed, [from]: withView(observed[from], { acceptsWrites: false }) } : observed);
    },
  },
  {
    name: 'the fence is only a pause, which runs out',
    breaks: TWO_OPEN,
    engine: {
      ...COPY_FIRST,
      plan: (effect, ...rest) => ({
        requests: COPY_FIRST.plan(effect, ...rest).requests.slice(0, effect === 'fence' ? 2 : undefined),
      }),
      view(state, record, slot) {
        const [own, peer] = sides(state, slot);
        return {
          ...COPY_FIRST.view(state, record, slot),
          acceptsWrites: own.role === 'open',
          hasAll: peer.role === 'paused' && own.isFull,
        };
      },
    },
  },
  {
    name: 'the drain is not checked again once the fence is up',
    breaks: LOST,
    kinds: ['delay'],
    step: misled(({ blue, green }) => ({
      blue: withView(blue, { hasAll: true }),
      green: withView(green, { hasAll: true }),
    })),
  },
  {
    name: "blue's clients are not evicted",
    breaks: WRONG_COMPLETE,
    step: amended((action) => action.type === 'evict' && action.next && { type: 'record', record: action.next }),
  },
  {
    name: 'a switch that was called off leaves blue fenced',
    breaks: SETTLES,
    kinds: ['restart'],
    edits: 0,
    step: misled(({ blue, record }) => ({
      blue: switchoverIn(record)?.stage === 'Aborting' ? withView(blue, { acceptsWrites: true }) : blue,
    })),
  },
  {
    name: "a new leader leaves the former one's connections open",
    breaks: LOST,
    kinds: ['takeover'],
    edits: 0,
    engine: { ...COPY_FIRST, outlasts: () => true },
  },
  {
    name: 'blue is removed before the copy that follows the switch has ended',
    breaks: ONLY_COPY,
    engine: SWITCH_FIRST,
    step: misled(({ green, record }) => ({
      green: record.stage === 'Switched' ? withView(green, { backlog: undefined }) : green,
    })),
  },
  {
    name: 'green is disconnected after the copy, and not at the commit',
    breaks: LOST,
    engine: {
      ...SWITCH_FIRST,
      perform(request, state) {
        const outcome = SWITCH_FIRST.perform(request, state);
        if (request.type === 'copy') state.servers[request.slot].link = 'none';
        return outcome;
      },
    },
    step: misled(({ blue }) => ({ blue: withView(blue, { dropped: undefined, hasAll: true }) })),
  },
  {
    name: 'a superuser passes the fence, as it does a connection limit',
    breaks: LOST,
    engine: { ...DURABLE, admits: ({ role }) => role === 'open' || role === 'sealed' },
  },
  {
    name: 'the sequences are copied before the fence',
    breaks: LOST,
    engine: {
      ...DURABLE,
      plan(...given) {
        const { requests } = DURABLE.plan(...given);
        return {
          requests: requests.toSorted(
            (a, b) => Number(b.type === 'copy sequences') - Number(a.type === 'copy sequences'),
          ),
        };
      },
    },
  },
  {
    name: 'a green that keeps crashing is waited for',
    breaks: SETTLES,
    kinds: ['failed green'],
    edits: 0,
    mutation: {
      file: 'src/upgrade/reconciler/observer.ts',
      replace: "if (verdict.outcome === 'failed') return 'failed';",
      with: '',
    },
  },
  {
    name: 'a Service that appears in mid-upgrade goes unnoticed',
    breaks: WRONG_COMPLETE,
    kinds: ['new Service'],
    edits: 0,
    mutation: {
      file: 'src/upgrade/reconciler/observer.ts',
      replace: 'newServices: unknown.',
      with: 'newServices: [].',
    },
  },
  {
    name: "every commit deletes blue's claims",
    breaks: 'a claim is deleted only on request',
    mutation: {
      file: 'src/upgrade/step/finish.ts',
      replace: 'commit.deleteVolumes && !isRenaming',
      with: '!isRenaming',
    },
  },
  {
    name: "--delete-volumes deletes green's claims",
    breaks: ONLY_COPY,
    mutation: {
      file: 'src/upgrade/reconciler/executor.ts',
      replace: 'claimsOf(side,',
      with: 'claimsOf(other(side),',
    },
  },
  {
    name: 'a former leader can still move a Service',
    breaks: TWO_OPEN,
    kinds: ['takeover'],
    mutation: {
      file: 'src/upgrade/routing/patches.ts',
      replace: '    resourceVersionPrecondition(resourceVersion),\n',
      with: '',
    },
  },
];
