// Single decisions. `npm run verify` explores how they follow one another, with crashes and restarts between them.
import { describe, expect, it } from 'vitest';
import { rollbackBlocker } from '../../../../src/upgrade/step/blockers.js';
import { step, withResult } from '../../../../src/upgrade/step/step.js';
import {
  ABSENT,
  afterSwitch,
  beforeSwitch,
  desired,
  following,
  inSwitchover,
  NOW,
  sealed,
  servicesTo,
  serving,
} from '../../../support/upgrade/observed.js';

describe('before the switch', () => {
  const unprovisioned = (changes: object) =>
    beforeSwitch({ stage: 'Provisioning', done: [] }, { green: ABSENT, ...changes });

  it('pins the Services before green exists', () => {
    expect(step(unprovisioned({ services: servicesTo('blue', 'original') }))).toEqual({
      type: 'route',
      to: 'blue',
      services: ['service-1'],
    });
    expect(step(unprovisioned({})).type).toBe('provision');
  });

  it('gives green up rather than start it on a claim that has appeared', () => {
    expect(step(unprovisioned({ green: { ...ABSENT, hasClaims: true } }))).toMatchObject({
      record: { stage: 'RollingBack' },
      failure: [{ message: expect.stringContaining('may hold old data') }],
    });
  });

  it('keeps green when blue has been deleted', () => {
    const observed = beforeSwitch({ stage: 'RollingBack' }, { blue: ABSENT, desired: desired('RolledBack') });
    expect(step(observed)).toMatchObject({ type: 'wait', isDegraded: true });
  });
});

describe('a switchover', () => {
  const drained = following('green', { hasAll: true });
  const routed = servicesTo('green', 'green');

  it('fences, drains, routes, promotes and evicts in that order', () => {
    const actions = [
      inSwitchover({ stage: 'Fencing' }, { blue: serving('blue') }),
      inSwitchover({ stage: 'Fencing' }),
      inSwitchover({ stage: 'Fencing' }, { green: drained }),
      inSwitchover({ stage: 'Fencing' }, { green: drained, services: routed }),
      inSwitchover({ stage: 'Promoting' }, { green: drained, services: routed }),
      inSwitchover({ stage: 'Promoting' }, { green: serving('green'), services: routed }),
    ].map(step);
    expect(actions).toMatchObject([
      { type: 'fence', to: 'green' },
      { type: 'wait', message: 'draining' },
      { type: 'route', to: 'green' },
      { record: { switchover: { stage: 'Promoting' } } },
      { type: 'promote', to: 'green' },
      { type: 'evict', side: 'blue', next: { stage: 'Switched', promotedRunId: 'green' } },
    ]);
  });

  it('opens blue again when green does not drain in time', () => {
    const aborting = { stage: 'Aborting', hasBumpedServices: true };
    const actions = [
      inSwitchover({ stage: 'Fencing', since: NOW - 1001 }),
      inSwitchover(aborting),
      inSwitchover(aborting, { blue: serving('blue') }),
    ].map(step);
    expect(actions).toMatchObject([
      { record: { switchover: { stage: 'Aborting' } } },
      { type: 'open', side: 'blue' },
      { next: { stage: 'Replicating', attempts: 1 } },
    ]);
  });

  it('goes back to blue when green comes back empty between the route and the promotion', () => {
    const green = serving('restarted', { isEmpty: true });
    expect(step(inSwitchover({ stage: 'Promoting' }, { green, services: routed })).record.switchover.stage).toBe(
      'Aborting',
    );
  });

  it('lets a restarted green serve if a client wrote to it while the switch was being called off', () => {
    const aborting = { stage: 'Aborting', hasBumpedServices: true, wasRouted: true };
    const after = (tookWrites: boolean) => step(inSwitchover(aborting, { green: sealed('restarted', { tookWrites }) }));
    expect(after(true).record.switchover.stage).toBe('Promoting');
    expect(after(false)).toEqual({ type: 'open', side: 'blue' });
  });
});

describe('after the switch', () => {
  it('refuses a rollback after green has restarted, and goes back when forced', () => {
    const green = serving('restarted');
    expect(step(afterSwitch({}, { green }))).toEqual({ type: 'seal', side: 'blue' });
    const { record } = step(afterSwitch({}, { green, blue: sealed('blue') }));
    const rollBack = (force: boolean) =>
      step(afterSwitch(record, { green, blue: sealed('blue'), desired: desired('RolledBack', { force }) }));
    expect(rollBack(false).refusal).toMatch(/would lose writes: statefulset\/cache-1 has restarted/);
    expect(rollBack(true).next).toMatchObject({ stage: 'RollingBack', switchover: { to: 'blue', isLossy: true } });
  });

  describe('a forced rollback with an engine that can refill blue', () => {
    const forced = (view: object, changes = {}, record = {}) =>
      step(
        afterSwitch(
          { loss: 'blue restarted', ...record },
          { blue: following('blue', view), desired: desired('RolledBack', { force: true }), ...changes },
        ),
      );
    const lossy = { switchover: { to: 'blue', isLossy: true } };
    const failing = { lastError: 'no answer', stalledFor: Number.POSITIVE_INFINITY };

    it('refills it, and then goes back as any rollback does', () => {
      expect([
        forced({ refill: 'possible', isWiped: true }, { lastError: 'of the copy to green' }),
        forced({ refill: 'begun', backlog: 'the caches' }),
        forced({ refill: 'begun' }),
      ]).toMatchObject([{ type: 'refill' }, { type: 'backfill', to: 'blue' }, { type: 'rehearse', to: 'blue' }]);
      expect(forced({ refill: 'begun' }, {}, { rehearsedAt: NOW }).record.switchover.isLossy).toBeUndefined();
    });

    it('goes back without that if it keeps failing, or green has restarted', () => {
      expect([
        forced({ refill: 'begun' }, failing),
        forced({ refill: 'begun' }, {}, { attempts: 3 }),
        forced({ refill: 'possible', isAttached: false }, { green: serving('restarted') }),
      ]).toMatchObject([{ record: lossy }, { next: lossy }, { next: lossy }]);
    });

    it('waits for a green that does not answer, but only while its pods are ready, and not past the grace', () => {
      const silent = { ...serving('green'), view: undefined, viewError: 'its store is unavailable' };
      const blue = { refill: 'possible', stream: 'none' };
      expect([
        forced(blue, { green: silent }),
        forced(blue, { green: silent, stalledFor: Number.POSITIVE_INFINITY }),
        forced(blue, { green: { ...silent, health: 'failed' } }),
      ]).toMatchObject([
        { type: 'wait', message: expect.stringContaining('unavailable') },
        { record: lossy },
        { record: lossy },
      ]);
    });

    it('does not go back to a blue that stays empty', () => {
      expect(forced({ refill: 'possible', isWiped: true }, failing).refusal).toMatch(/nothing to go back to/);
    });
  });

  it('promises no rollback while blue does not follow, and refuses one only after a wait', () => {
    const blue = following('blue', { stream: 'connecting', streamProblem: 'has stopped' });
    const stopped = afterSwitch({}, { blue, desired: desired('RolledBack') });
    expect(rollbackBlocker(stopped)).toBe('statefulset/cache has stopped');
    expect([0, 16_000].map((stalledFor) => step({ ...stopped, stalledFor }).refusal)).toEqual([
      undefined,
      'a rollback would lose writes: statefulset/cache has stopped',
    ]);
  });

  it('goes on with a commit that has begun, whatever is asked for then', () => {
    const committing = { stage: 'Committing', commit: {}, done: ['cleanUp'] };
    expect(step(afterSwitch(committing, { desired: desired('RolledBack') }))).toEqual({
      type: 'deleteStatefulSet',
      side: 'blue',
    });
  });

  it('does not remove blue for a green that came back empty', () => {
    const sides = { blue: sealed('blue'), green: serving('restarted', { isEmpty: true }) };
    expect(step(afterSwitch({ loss: 'it restarted' }, { ...sides, desired: desired('Committed') })).refusal).toMatch(
      /only copy/,
    );
  });

  it("lets a driver's errors stop an upgrade, but not the way back", () => {
    const found = { errors: ['no'], notes: { seen: 'yes' } };
    expect(withResult(beforeSwitch({ stage: 'Prepared' }).record, found)).toMatchObject(found);
    expect(withResult(afterSwitch().record, found)).toMatchObject({ ...found, errors: [] });
  });
});
