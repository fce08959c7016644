import { expect, test } from 'vitest';
import { decideCommand, decideResume, withdrawal } from '../../../../src/upgrade/step/commands.js';
import { afterSwitch, sealed, serving } from '../../../support/upgrade/observed.js';

const SPEC = { driver: 'redis', images: [{ image: 'new' }], state: 'Switched' };
const COMMIT = { action: 'commit', keepName: false, deleteVolumes: false };
const ROLLBACK = { action: 'rollback', force: false };

function upgradeIn(phase: string, status = {}, spec = {}) {
  return {
    metadata: { name: 'cache', namespace: 'shop' },
    spec: { ...SPEC, ...spec },
    status: { phase, record: {}, ...status },
  };
}

test.each([
  [{ action: 'switch' }, 'Prepared', 'update'],
  [{ action: 'switch' }, 'Committing', 'follow'],
  [{ action: 'switch' }, 'RollingBack', 'refuse'],
  [ROLLBACK, 'Replicating', 'update'],
  [ROLLBACK, 'RollingBack', 'follow'],
  [{ ...ROLLBACK, force: true }, 'RollingBack', 'update'],
  [{ ...ROLLBACK, force: true }, 'Committing', 'refuse'],
  [COMMIT, 'Prepared', 'refuse'],
  [COMMIT, 'Committed', 'follow'],
  [COMMIT, 'Refused', 'refuse'],
])('%o in the phase %s: %s', (command, phase, type) => {
  expect(decideCommand(command, upgradeIn(phase), undefined).type).toBe(type);
});

test('after the switch, how the sides stand decides', () => {
  const decide = (command: object, sides = {}) => decideCommand(command, upgradeIn('Switched'), afterSwitch({}, sides));
  expect(decide(COMMIT).spec.state).toBe('Committed');
  expect(decide(COMMIT, { green: sealed('green') }).message).toContain('is not serving');
  expect(decide(ROLLBACK).spec.state).toBe('RolledBack');
  expect(decide(ROLLBACK, { green: serving('restarted') }).message).toContain('would lose writes');
});

test('a commit that has begun cannot be given other flags', () => {
  const begun = upgradeIn('Committing', { record: { commit: { keepName: false, deleteVolumes: false } } });
  expect(decideCommand({ ...COMMIT, deleteVolumes: true }, begun, undefined).message).toContain('with other flags');
});

test('a start resumes only the same upgrade, and never takes a switch back', () => {
  expect(decideResume(upgradeIn('Switched'), { ...SPEC, state: 'Prepared' }).spec.state).toBe('Switched');
  expect(decideResume(upgradeIn('Prepared'), { ...SPEC, images: [] }).message).toContain('other arguments');
  expect(decideResume(upgradeIn('Switched', {}, { state: 'Committed' }), SPEC).message).toContain(
    'on its way to Committed',
  );
});

test('a rollback that the reconciler has refused is taken out of the spec', () => {
  const idle = { conditions: [{ type: 'Progressing', status: 'False' }] };
  expect(withdrawal(ROLLBACK, upgradeIn('Switched', { ...idle, refusal: 'no' }))).toMatchObject({ state: 'Switched' });
  expect(withdrawal(ROLLBACK, upgradeIn('RolledBack', idle))).toBeUndefined();
});

test.each([
  [{}, /empty. --force goes back all the same$/],
  [{ isWiped: true }, /empty$/],
  [{ isWiped: true, refill: 'possible' }, /empty. --force first copies green's data/],
])('a refused rollback to a blue with %j says what --force would do', (view, advice) => {
  const switched = afterSwitch({ loss: 'blue is empty' }, { blue: sealed('blue', view) });
  expect(decideCommand(ROLLBACK, upgradeIn('Switched'), switched).message).toMatch(advice);
});
