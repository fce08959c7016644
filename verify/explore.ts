import { type Edge, Graph } from './graph.js';
import type { Model, Result, Violation } from './model.js';

export const SETTLES = 'it reaches a matching state, and stays there';

/** A run can stay in a component for ever unless some fair actor can move in all its states, and only out of it. */
function isFair(graph: Graph, component: ReadonlySet<number>): boolean {
  let [alwaysAble, movesWithin] = [-1, 0];
  for (const state of component) {
    const edges = graph.edges(state);
    alwaysAble &= edges.reduce((bits, { actor }) => bits | actor, 0);
    for (const { to, actor } of edges) if (component.has(to)) movesWithin |= actor;
  }
  return (alwaysAble & ~movesWithin) === 0;
}

/** A round from `start` in which each fair actor moves, or at some point cannot. */
function fairCycle(graph: Graph, start: number, component: ReadonlySet<number>, actors: readonly number[]): Edge[] {
  const cycle: Edge[] = [];
  const end = () => cycle.at(-1)?.to ?? start;
  for (const bit of actors) {
    const isUnable = (state: number) => graph.edges(state).every(({ actor }) => actor !== bit);
    const serves = ({ to, actor }: Edge) => actor === bit || isUnable(to);
    if (!isUnable(start) && !cycle.some(serves)) cycle.push(...graph.wayTo(end(), component, serves));
  }
  return end() === start ? cycle : [...cycle, ...graph.wayTo(end(), component, ({ to }) => to === start)];
}

/** Visits every state, breadth first, and then looks for a fair cycle through one that does not match. */
export async function explore<State, Facts>(model: Model<State, Facts>): Promise<Result> {
  const { always, eventuallyAlways } = model.properties;
  const invariants = Object.entries(always);
  const bits = new Map(model.fair.map((actor, i) => [actor, 1 << i]));
  const graph = new Graph();
  const numbers = new Map([[model.key(model.initial), 0]]);
  /** For each state, the one that it was first reached from, and by which of its moves. */
  const [parents, arrivals, matching] = [[0], [0], [] as boolean[]];

  function replay(from: State, moves: readonly number[]): { labels: string[]; end: State } {
    let end = from;
    const labels = moves.map((index) => {
      const move = model.moves(end)[index];
      if (!move) throw new Error('the model gave other moves for the same state');
      end = move.to;
      return `${move.actor}: ${move.label}`;
    });
    return { labels, end };
  }

  function violation(property: string, state: number, cycle?: readonly Edge[]): Violation {
    const moves: number[] = [];
    for (let at = state; at !== 0; at = parents[at] ?? 0) moves.unshift(arrivals[at] ?? 0);
    const { labels: trace, end } = replay(model.initial, moves);
    const round =
      cycle &&
      replay(
        end,
        cycle.map(({ move }) => move),
      ).labels;
    return { property, trace, end: model.describe(end), ...(round && { cycle: round }) };
  }

  const result = (found?: Violation): Result => ({
    states: numbers.size,
    transitions: graph.edgeCount,
    ...(found && { violation: found }),
  });

  for (let level = [model.initial]; level.length > 0; ) {
    const nextLevel: State[] = [];
    for (const state of level) {
      await model.prepare?.(state);
      const facts = model.facts(state);
      const broken = invariants.find(([, holds]) => !holds(facts));
      if (broken) return result(violation(broken[0], graph.size));
      matching.push(eventuallyAlways(facts));
      const edges = model.moves(state).map(({ actor, to }, move) => {
        const key = model.key(to);
        let number = numbers.get(key);
        if (number === undefined) {
          number = numbers.size;
          numbers.set(key, number);
          parents.push(graph.size);
          arrivals.push(move);
          nextLevel.push(to);
        }
        return { to: number, actor: bits.get(actor) ?? 0 };
      });
      graph.add(edges);
    }
    level = nextLevel;
  }

  // States are numbered by their distance, so the lowest has the shortest trace.
  let nearest: { state: number; component: Set<number> } | undefined;
  for (const members of graph.components()) {
    const state = members.reduce(
      (least, one) => (matching[one] ? least : Math.min(least, one)),
      Number.POSITIVE_INFINITY,
    );
    if (state >= (nearest?.state ?? Number.POSITIVE_INFINITY)) continue;
    const component = new Set(members);
    if (isFair(graph, component)) nearest = { state, component };
  }
  return result(
    nearest &&
      violation(SETTLES, nearest.state, fairCycle(graph, nearest.state, nearest.component, [...bits.values()])),
  );
}
