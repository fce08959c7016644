import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { step } from '../../../../src/upgrade/step/step.js';
import { Simulation } from '../simulation.js';

const WISHES = {
  switch: { state: 'Switched' },
  rollback: { state: 'RolledBack' },
  commit: { state: 'Committed' },
  keepName: { state: 'Committed', keepName: true, deleteVolumes: true },
};

const EVENTS = {
  write: (cluster) => cluster.write('clients'),
  reconnect(cluster) {
    cluster.connection = undefined;
    cluster.write('more');
  },
  stream: (cluster) => cluster.stream(),
  kubelet: (cluster) => cluster.kubelet(),
  restartCache: (cluster) => cluster.restart('cache'),
  restartCache1: (cluster) => cluster.restart('cache-1'),
  delay(cluster) {
    cluster.now += 20_000;
  },
  delete(cluster) {
    cluster.isDeleted = true;
  },
  ...Object.fromEntries(
    Object.entries(WISHES).map(([name, wish]) => [
      name,
      (cluster) => {
        if (['Prepared', 'Switched'].includes(cluster.wish.state)) cluster.wish = { ...cluster.wish, ...wish };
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
  const cluster = new Simulation(decide);
  let restarts = 0;
  const happen = (names) => {
    // After a second restart a server cannot tell whether it took writes after the first.
    for (const name of names) if (!name.startsWith('restart') || restarts++ < 1) EVENTS[name](cluster);
  };
  try {
    for (let i = 0; i < calm; i++) {
      happen(['kubelet', 'write', 'stream', ...(cluster.record.stage === 'Switched' ? [ending] : [])]);
      cluster.reconcile();
    }
    for (const { before, between, crashes } of turns) {
      happen(before);
      cluster.reconcile({ crashes, between: () => happen(between) });
    }
    const last = cluster.settle();
    for (const service of Object.keys(cluster.services)) {
      expect(cluster.write(service), `the client cannot write through ${service}`).toBe(true);
      cluster.connection = undefined;
    }
    if (!cluster.isDeleted && !last.refusal) expect(cluster.record.stage).toBe(cluster.wish.state);
  } catch (error) {
    throw new Error(`${error.message}\n${cluster.trace.slice(-30).join('\n')}`);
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
    const cluster = new Simulation();
    cluster.wish = { ...cluster.wish, ...wish };
    cluster.write();
    cluster.settle(() => cluster.record.stage === stage);
    return cluster;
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
    const cluster = reaching('Switching');
    cluster.write();
    cluster.sets.cache.role = 'sealed';
    while (cluster.record.handover) cluster.reconcile();
    expect([cluster.record.stage, cluster.reached().name, cluster.write()]).toEqual(['Replicating', 'cache', true]);
  });

  it('refuses a rollback after green has restarted, and goes back when forced', () => {
    const cluster = reaching('Switched');
    cluster.restart('cache-1');
    cluster.wish = { ...cluster.wish, state: 'RolledBack' };
    expect(cluster.settle().refusal).toMatch(/would lose writes: statefulset\/cache-1 has restarted/);
    expect(cluster.sets.cache.role).toBe('sealed');
    cluster.wish = { ...cluster.wish, force: true };
    cluster.settle();
    expect([cluster.record.stage, cluster.reached().name]).toEqual(['RolledBack', 'cache']);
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
    const cluster = reaching('Committing', { state: 'Committed' });
    cluster.wish = { ...cluster.wish, state: 'RolledBack' };
    cluster.settle();
    expect([cluster.record.stage, cluster.sets.cache.presence, cluster.reached().name]).toEqual([
      'Committed',
      'absent',
      'cache-1',
    ]);
  });

  it('does not remove blue for a green that came back empty', () => {
    const cluster = reaching('Switched');
    cluster.restart('cache-1');
    cluster.sets['cache-1'].data = [];
    cluster.wish = { ...cluster.wish, state: 'Committed' };
    expect(cluster.settle().refusal).toMatch(/only copy/);
  });

  it('goes back to blue when green comes back empty between the route and the promotion', () => {
    const cluster = reaching('Switching');
    cluster.settle(() => cluster.record.handover.stage === 'Promoting');
    cluster.restart('cache-1');
    cluster.sets['cache-1'].data = [];
    cluster.settle(() => !cluster.record.handover);
    expect([cluster.reached().name, cluster.write()]).toEqual(['cache', true]);
  });

  it('lets a restarted green serve if a client wrote to it while the switch was being called off', () => {
    const cluster = reaching('Switching');
    cluster.settle(() => cluster.services.more === 'cache-1');
    cluster.restart('cache-1');
    cluster.now += 5000;
    while (cluster.services.clients !== 'cache') cluster.reconcile();
    cluster.connection = undefined;
    cluster.reconcile({
      between() {
        cluster.kubelet();
        expect(cluster.write('more')).toBe(true);
      },
    });
    expect(cluster.services.more).toBe('cache');
    cluster.settle();
    expect([cluster.reached().name, cluster.write()]).toEqual(['cache-1', true]);
  });

  it('keeps green when blue has been deleted', () => {
    const cluster = reaching('Prepared', { state: 'Prepared' });
    Object.assign(cluster.sets.cache, { presence: 'absent', isUp: false });
    cluster.wish = { ...cluster.wish, state: 'RolledBack' };
    cluster.settle(({ type }) => type === 'wait');
    expect(cluster.sets['cache-1'].presence).toBe('present');
  });

  it('gives green up rather than start it on a claim that has appeared', () => {
    const cluster = reaching('Provisioning');
    cluster.sets['cache-1'].hasClaims = true;
    cluster.settle();
    expect([cluster.record.stage, cluster.trace.some((line) => line.startsWith('provision'))]).toEqual([
      'RolledBack',
      false,
    ]);
  });
});
