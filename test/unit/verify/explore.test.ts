import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { explore, SETTLES } from '../../../verify/explore.js';
import { Graph } from '../../../verify/graph.js';

/** Each move is "FROM ACTOR TO", and it begins at "start". A state matches if its name has "good", and "bad" is unsafe. */
function check(...lines: string[]) {
  const moves = lines.map((line) => line.split(' '));
  return explore<string, string>({
    initial: 'start',
    moves: (state) => moves.filter(([from]) => from === state).map(([, actor, to]) => ({ actor, label: to, to })),
    key: (state) => state,
    fair: ['ann', 'bob'],
    facts: (state) => state,
    properties: { always: { safe: (state) => state !== 'bad' }, eventuallyAlways: (state) => state.includes('good') },
    describe: (state) => `at ${state}`,
  });
}

describe('invariants', () => {
  test('each state and transition is counted once', async () => {
    const result = await check('start ann a', 'start bob b', 'a bob good', 'b ann good', 'unreached ann bad');
    expect(result).toEqual({ states: 4, transitions: 4 });
  });

  test('a violation comes with the shortest trace, though a longer one comes first', async () => {
    const { violation } = await check('start ann a', 'a ann b', 'b ann bad', 'start user c', 'c bob bad');
    expect(violation).toEqual({ property: 'safe', trace: ['user: c', 'bob: bad'], end: 'at bad' });
  });
});

describe('settling', () => {
  test('a cycle that starves a fair actor is not reported', async () => {
    expect((await check('start ann a', 'a ann start', 'start bob good', 'a bob good')).violation).toBeUndefined();
  });

  test('a cycle is reported if the actor that could end it is not always able to', async () => {
    const { violation } = await check('start ann a', 'a ann start', 'start bob good');
    expect(violation).toEqual({ property: SETTLES, trace: [], cycle: ['ann: a', 'ann: start'], end: 'at start' });
  });

  test('the cycle shown has a move of each fair actor that is always able', async () => {
    const { violation } = await check('start ann a', 'a ann a', 'a bob b', 'b ann a', 'b bob good');
    expect(violation).toMatchObject({ trace: ['ann: a'], cycle: ['ann: a', 'bob: b', 'ann: a'] });
  });

  test('a dead end that does not match is reported, and the nearest one', async () => {
    const { violation } = await check('start ann a', 'a ann far', 'start ann good', 'start bob near');
    expect(violation).toEqual({ property: SETTLES, trace: ['bob: near'], cycle: [], end: 'at near' });
  });

  test('an actor that is not fair cannot be relied on', async () => {
    expect((await check('start user good')).violation).toMatchObject({ property: SETTLES, trace: [], cycle: [] });
  });

  test('leaving a matching state again and again is reported', async () => {
    const { violation } = await check('start ann good', 'good ann a', 'a ann good');
    expect(violation).toMatchObject({ property: SETTLES, end: 'at a', cycle: ['ann: good', 'ann: a'] });
  });

  test('leaving a matching state once, and a cycle of matching states, are not reported', async () => {
    const result = await check('start ann good', 'good ann a', 'a ann good2', 'good2 ann good3', 'good3 bob good2');
    expect(result.violation).toBeUndefined();
  });
});

test('two states share a component exactly if each reaches the other', () => {
  const states = fc.array(fc.record({ parent: fc.nat(), targets: fc.array(fc.nat(), { maxLength: 2 }) }), {
    minLength: 1,
    maxLength: 14,
    size: 'max',
  });
  const property = fc.property(states, (drawn) => {
    const edges = drawn.map(({ targets }) => targets.map((to) => to % drawn.length));
    // An edge from some earlier state makes each reachable from the first.
    for (const [state, { parent }] of drawn.entries()) if (state > 0) edges[parent % state].push(state);
    const graph = new Graph();
    for (const targets of edges) graph.add(targets.map((to) => ({ to, actor: 0 })));

    const reach = edges.map((_, from) => {
      const reached = new Set([from]);
      for (const state of reached) for (const to of edges[state]) reached.add(to);
      return reached;
    });
    const all = [...edges.keys()];
    const expected = new Set(all.map((a) => all.filter((b) => reach[a].has(b) && reach[b].has(a)).join()));
    const found = [...graph.components()].map((members) => members.toSorted((a, b) => a - b).join());
    expect(found.sort()).toEqual([...expected].sort());
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
