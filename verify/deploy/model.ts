import { explore } from '../explore.js';
import type { Move, Result } from '../model.js';
import { DEPLOY } from '../properties.js';
import { converged, FILES, type Files, restarted, withOldTemplate } from './cluster.js';
import { type Command, endingsOf, isUndo } from './commands.js';
import { withRoute } from './route.js';
import type { Fault, Flag } from './state.js';
import { describe, factsOf, keyOf, listed, type State } from './state.js';
import { afterWrite, withoutRefusedWrite } from './writes.js';

export interface Scenario {
  kinds: readonly Fault[];
  faults: number;
  /** The files of the first deploy. */
  first: readonly Files[];
  /** The files that the user may deploy after a command that did not finish. */
  later: readonly Files[];
  flags?: readonly Flag[];
}

const INDENT = `\n${' '.repeat(12)}`;

/** The release as its first deploy leaves it. */
async function installed({ flags = [], faults }: Scenario): Promise<State> {
  const empty: State = {
    ...{
      store: { objects: {}, version: 0 },
      pod: undefined,
      faults: 0,
      flags: [],
      origin: {},
      revision: {},
      desired: {},
      touched: [],
    },
    ...{ next: 'deploys', isReportedComplete: false, hasYielded: false, hasOverwritten: false },
  };
  for await (const { to } of endingsOf(empty, flags.includes('prune') ? 'larger' : 'old', []))
    return {
      ...to,
      store: flags.includes('a route') ? withRoute(to.store) : to.store,
      flags,
      faults,
      touched: [],
      next: 'may deploy',
    };
  throw new Error('the first deploy did not end');
}

function commandsAt({ next }: State, { first, later }: Scenario): readonly Command[] {
  const commands = {
    'may deploy': first,
    'may undo': ['undo'],
    'may force': ['undo --force'],
    deploys: later,
    nothing: [],
  } as const;
  return next === 'deploys or undoes' ? [...later, 'undo'] : commands[next];
}

async function* movesFrom(state: State, scenario: Scenario): AsyncGenerator<Move<State>> {
  const quiet = { ...state, isReportedComplete: false };
  const cluster = converged(state);
  if (cluster)
    yield {
      actor: 'controller',
      label: 'brings the pod up to date',
      to: withoutRefusedWrite({ ...quiet, ...cluster }),
    };
  const { inFlight } = state;
  if (inFlight)
    yield {
      actor: 'network',
      label: 'the late write arrives',
      to: afterWrite({ ...quiet, inFlight: undefined }, inFlight),
    };
  // An assumption: a pod of a template that a deploy has replaced does not start again, and is gone by the next command.
  if (cluster) return;
  if (scenario.kinds.includes('restart') && state.faults > 0)
    yield {
      actor: 'kubelet',
      label: '! the pod starts again',
      to: { ...quiet, pod: restarted(state), faults: state.faults - 1 },
    };
  const store =
    scenario.kinds.includes('rollout undo') && state.faults > 0 ? withOldTemplate(state.store) : state.store;
  if (store !== state.store)
    yield { actor: 'someone else', label: '! kubectl rollout undo', to: { ...quiet, store, faults: state.faults - 1 } };
  const actor = state.next.startsWith('may') ? 'user, who need not' : 'user';
  for (const command of commandsAt(state, scenario)) {
    const words = isUndo(command) ? `${command} release/web` : `deploy ${listed(FILES[command])}`;
    for await (const { story, to } of endingsOf(state, command, scenario.kinds))
      yield { actor, label: [words, ...story].join(INDENT), to };
  }
}

/** The commands are asynchronous and the checker is not, so the graph is laid out first, up to the first unsafe state. */
export async function exploreDeploys(scenario: Scenario): Promise<Result> {
  const states = [await installed(scenario)];
  const numbers = new Map(states.map((state, number) => [keyOf(state), number]));
  const moves: Move<number>[][] = [];
  const isSafe = (state: State) => Object.values(DEPLOY.always).every((holds) => holds(factsOf(state)));
  search: for (const state of states) {
    const found: Move<number>[] = [];
    moves.push(found);
    for await (const move of movesFrom(state, scenario)) {
      const key = keyOf(move.to);
      if (!numbers.has(key)) numbers.set(key, states.push(move.to) - 1);
      found.push({ ...move, to: numbers.get(key) ?? 0 });
      if (!isSafe(move.to)) break search;
    }
  }
  const at = (number: number) => states[number] as State;
  return explore({
    initial: 0,
    moves: (number) => moves[number] ?? [],
    key: String,
    fair: ['user', 'controller'],
    facts: (number) => factsOf(at(number)),
    properties: DEPLOY,
    describe: (number) => describe(at(number)),
  });
}
