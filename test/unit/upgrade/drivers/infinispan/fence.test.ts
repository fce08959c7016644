import { expect, test } from 'vitest';
import { EngineError } from '../../../../../src/upgrade/drivers/driver.js';
import { Fence } from '../../../../../src/upgrade/drivers/infinispan/fence/fence.js';
import { fenceStateOf } from '../../../../../src/upgrade/drivers/infinispan/fence/ip-filter.js';
import { probePauseOf } from '../../../../../src/upgrade/drivers/infinispan/fence/probes.js';
import { firewallNote } from '../../../../../src/upgrade/drivers/infinispan/notes.js';
import { FakeClock } from '../../../../fakes/clock.js';
import { statefulSet } from '../../../../support/objects.js';

const SETUP = { connectors: ['REST-rest', 'HotRod-hotrod'], probeSources: [], unfencedPorts: [] };

/** A server and a firewall that take only so many changes, as if the process had then been killed. */
function stage(changes: number, isGreen = false) {
  const filters = new Map<string, { type: string; cidr: string }[]>();
  const world = { changes, isBlocked: false };
  const change = async (make: () => unknown) => {
    if (world.changes-- <= 0) throw new Error('killed');
    make();
  };
  const rest = {
    send: (_method, path, { body = [] } = {}) => change(() => filters.set(path, body)),
    json: async (path) => (filters.get(path) ?? []).map(({ type, cidr }) => ({ type: type.toLowerCase(), from: cidr })),
  };
  const setBlocked = (isBlocked: boolean) => () => change(() => Object.assign(world, { isBlocked }));
  const firewall = { block: setBlocked(true), unblock: setBlocked(false) };
  const notes = { setup: JSON.stringify(SETUP), ...firewallNote('proven', { kinds: ['network-policy'], reasons: [] }) };
  const side = { name: 'grid', statefulSet: statefulSet('grid'), pods: [] };
  const target = { cluster: [{ rest }], side, isGreen, state: { port: 11222, notes } };
  const fence = new Fence({ get: () => firewall }, new FakeClock(0));
  return { world, firewall, fence, target, observe: () => fenceStateOf(target.cluster, SETUP) };
}

test('a side whose firewall is up never looks open, wherever a switch and its end are cut short', async () => {
  const seen = new Set<string>();
  for (let changes = 0; changes < 12; changes++) {
    const { world, fence, target, observe } = stage(changes);
    await fence
      .raiseForSwitch(target)
      .then(() => fence.lower(target))
      .catch(({ message }) => expect(message).toBe('killed'));
    seen.add(`${await observe()}, ${world.isBlocked ? 'blocked' : 'not blocked'}`);
  }
  expect([...seen]).toEqual(['down, not blocked', 'partly, not blocked', 'partly, blocked', 'up, blocked']);
});

test('a firewall that fails calls off a switch, but not a rollback', async () => {
  const [blue, green] = [stage(99), stage(99, true)];
  for (const { firewall } of [blue, green]) firewall.block = () => Promise.reject(new EngineError('nft failed'));
  await expect(blue.fence.raiseForSwitch(blue.target)).rejects.toThrow('nft failed');
  await green.fence.raiseForSwitch(green.target);
  expect(await green.observe()).toBe('up');
});

test.for([
  [{ periodSeconds: 10, failureThreshold: 5 }, 10],
  [{ periodSeconds: 1, failureThreshold: 5 }, 3],
  [{ periodSeconds: 10, failureThreshold: 1 }, 0],
])('a probe with %j is refused for %i s', ([probe, seconds]) => {
  const container = { readinessProbe: undefined, livenessProbe: { httpGet: { port: 11222 }, ...probe } };
  expect(probePauseOf({ statefulSet: statefulSet('grid', { container }) }, SETUP)).toBe(seconds);
});
