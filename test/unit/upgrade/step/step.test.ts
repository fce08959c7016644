import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { step } from '../../../../src/upgrade/step/step.js';
import { rollbackObstacle } from '../../../../src/upgrade/step/switched.js';
import { Simulation } from '../simulation.js';

const WISHES = {
  switch: { state: 'Switched' },
  rollback: { state: 'RolledBack' },
  commit: { state: 'Committed' },
  keepName: { state: 'Committed', keepName: true, deleteVolumes: true },
};

const EVENTS = {
  write: (world) => world.write('clients'),
  reconnect(world) {
    world.connection = undefined;
    world.write('more');
  },
  stream: (world) => world.stream(),
  kubelet: (world) => world.kubelet(),
  restartCache: (world) => world.restart('cache'),
  restartCache1: (world) => world.restart('cache-1'),
  delay(world) {
    world.now += 20_000;
  },
  delete(world) {
    world.isDeleted = true;
  },
  ...Object.fromEntries(
    Object.entries(WISHES).map(([name, wish]) => [
      name,
      (world) => {
        if (['Prepared', 'Switched'].includes(world.wish.state)) world.wish = { ...world.wish, ...wish };
      },
    ]),
  ),
};

const event = fc.oneof(
  { weight: 12, arbitrary: fc.constantFrom('write', 'reconnect', 'stream', 'kubelet') },
  { weight: 3, arbitrary: fc.constantFrom('restartCache', 'restartCache1', 'delay') },
  { weight: 1, arbitrary: fc.constantFrom('delete', ...Object.keys(WISHES)) },
);
const turn = fc.record({
  before: fc.array(event, { maxLength: 2 }),
  between: fc.array(event, { maxLength: 2 }),
  crashes: fc.constantFrom(false, false, true),
});
const story = fc.record({
  /** How many calm steps come first, so that the faults reach every phase. */
  calm: fc.oneof(fc.integer({ min: 14, max: 24 }), fc.nat(60)),
  ending: fc.constantFrom(...Object.keys(WISHES)),
  turns: fc.array(turn, { minLength: 4, maxLength: 14 }),
});

function play({ calm, ending, turns }, decide = step) {
  const world = new Simulation(decide);
  let restarts = 0;
  const happen = (names) => {
    // After a second restart a server cannot tell whether it took writes after the first.
    for (const name of names) if (!name.startsWith('restart') || restarts++ < 1) EVENTS[name](world);
  };
  try {
    for (let i = 0; i < calm; i++) {
      happen(['kubelet', 'write', 'stream', ...(world.record.stage === 'Switched' ? [ending] : [])]);
      world.reconcile();
    }
    for (const { before, between, crashes } of turns) {
      happen(before);
      world.reconcile({ crashes, between: () => happen(between) });
    }
    const last = world.settle();
    for (const service of Object.keys(world.services)) {
      expect(world.write(service), `the client cannot write through ${service}`).toBe(true);
      world.connection = undefined;
    }
    if (!world.isDeleted && !last.refusal) expect(world.record.stage).toBe(world.wish.state);
  } catch (error) {
    throw new Error(`${error.message}\n${world.trace.slice(-30).join('\n')}`);
  }
}

const PARAMETERS = { seed: 20_261_225, numRuns: 15_000, includeErrorInReport: true };

describe('with crashes, a restart, stale looks and changing wishes', () => {
  it('loses no acknowledged write, and comes to rest with one side serving', () => {
    fc.assert(fc.property(story, play), PARAMETERS);
  }, 60_000);

  const skipping = (type, instead) => (observed) => {
    const action = step(observed);
    return action.type === type ? instead(action, observed) : action;
  };
  it.each([
    [
      'promoting without a fence',
      skipping('fence', ({ to }, { record }) => ({
        type: 'record',
        record: { ...record, handover: { ...record.handover, to, stage: 'Promoting' } },
      })),
      /never came to rest|without all|only full copy/,
    ],
    ['not evicting', skipping('evict', ({ next }) => ({ type: 'record', record: next })), /cannot write/],
    [
      'widening a selector while both sides have pods',
      skipping('retire', () => ({ type: 'route', to: 'original', services: ['clients'] })),
      /selects both sides/,
    ],
  ])('would notice %s', (_, faulty, complaint) => {
    expect(() =>
      fc.assert(
        fc.property(story, (one) => play(one, faulty)),
        { ...PARAMETERS, endOnFailure: true },
      ),
    ).toThrow(complaint);
  });
});

describe('step', () => {
  const reaching = (stage, wish = {}) => {
    const world = new Simulation();
    world.wish = { ...world.wish, ...wish };
    world.write();
    world.settle(() => world.record.stage === stage);
    return world;
  };

  it('pins before green exists, and fences, routes, promotes and evicts in that order', () => {
    const effects = reaching('Switched').trace.filter((line) => /^(route|provision|fence|promote|evict)/.test(line));
    expect([...new Set(effects.map((line) => line.trim()))]).toEqual([
      'route blue',
      'provision',
      'fence green',
      'route green',
      'promote green',
      'evict blue',
    ]);
  });

  it('opens blue again when green does not drain in time', () => {
    const world = reaching('Switching');
    world.write();
    world.sets.cache.role = 'sealed';
    while (world.record.handover) world.reconcile();
    expect([world.record.stage, world.reached().name, world.write()]).toEqual(['Replicating', 'cache', true]);
  });

  it('refuses a rollback after green has restarted, and goes back when forced', () => {
    const world = reaching('Switched');
    world.restart('cache-1');
    world.wish = { ...world.wish, state: 'RolledBack' };
    expect(world.settle().refusal).toMatch(/would lose writes: statefulset\/cache-1 has restarted/);
    expect(world.sets.cache.role).toBe('sealed');
    world.wish = { ...world.wish, force: true };
    world.settle();
    expect([world.record.stage, world.reached().name]).toEqual(['RolledBack', 'cache']);
  });

  it('promises no rollback while blue does not follow, and refuses one only after a wait', () => {
    const observed = reaching('Switched').observe();
    const view = { ...observed.blue.view, stream: 'connecting', canFollow: true, streamProblem: 'has stopped' };
    const stopped = { ...observed, blue: { ...observed.blue, view }, wish: { ...observed.wish, state: 'RolledBack' } };
    expect(rollbackObstacle(stopped)).toBe('statefulset/cache has stopped');
    expect([0, 16_000].map((stalledFor) => step({ ...stopped, stalledFor }).refusal)).toEqual([
      undefined,
      'a rollback would lose writes: statefulset/cache has stopped',
    ]);
  });

  it('goes on with a commit that has begun, whatever is wished then', () => {
    const world = reaching('Committing', { state: 'Committed' });
    world.wish = { ...world.wish, state: 'RolledBack' };
    world.settle();
    expect([world.record.stage, world.sets.cache.presence, world.reached().name]).toEqual([
      'Committed',
      'absent',
      'cache-1',
    ]);
  });

  it('does not remove blue for a green that came back empty', () => {
    const world = reaching('Switched');
    world.restart('cache-1');
    world.sets['cache-1'].data = [];
    world.wish = { ...world.wish, state: 'Committed' };
    expect(world.settle().refusal).toMatch(/only copy/);
  });

  it('goes back to blue when green comes back empty between the route and the promotion', () => {
    const world = reaching('Switching');
    world.settle(() => world.record.handover.stage === 'Promoting');
    world.restart('cache-1');
    world.sets['cache-1'].data = [];
    world.settle(() => !world.record.handover);
    expect([world.reached().name, world.write()]).toEqual(['cache', true]);
  });

  it('lets a restarted green serve if a client wrote to it while the switch was being called off', () => {
    const world = reaching('Switching');
    world.settle(() => world.services.more === 'cache-1');
    world.restart('cache-1');
    world.now += 5000;
    while (world.services.clients !== 'cache') world.reconcile();
    world.connection = undefined;
    world.reconcile({
      between() {
        world.kubelet();
        expect(world.write('more')).toBe(true);
      },
    });
    expect(world.services.more).toBe('cache');
    world.settle();
    expect([world.reached().name, world.write()]).toEqual(['cache-1', true]);
  });

  it('keeps green when blue has been deleted', () => {
    const world = reaching('Prepared', { state: 'Prepared' });
    Object.assign(world.sets.cache, { presence: 'absent', isUp: false });
    world.wish = { ...world.wish, state: 'RolledBack' };
    world.settle(({ type }) => type === 'wait');
    expect(world.sets['cache-1'].presence).toBe('present');
  });

  it('gives green up rather than start it on a claim that has appeared', () => {
    const world = reaching('Provisioning');
    world.sets['cache-1'].hasClaims = true;
    world.settle();
    expect([world.record.stage, world.trace.some((line) => line.startsWith('provision'))]).toEqual([
      'RolledBack',
      false,
    ]);
  });
});
