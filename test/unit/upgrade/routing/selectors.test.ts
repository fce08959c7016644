import { expect, test } from 'vitest';
import { POD_NAME, SIDE_LABEL } from '../../../../src/locks/upgrade-objects.js';
import { describeService, missingLabel, pinnedSelector } from '../../../../src/upgrade/routing/selectors.js';
import { service, statefulSet } from '../../../support/objects.js';

const app = 'cache';
const HASH = 'controller-revision-hash';

test('one pod is pinned by its name, and several by their revision once a pod shows it', () => {
  const single = statefulSet(app, { replicas: 1, ordinals: { start: 3 } });
  expect(pinnedSelector({ app }, single, [], 3)).toEqual({ app, [POD_NAME]: 'cache-3' });
  const pods = [{ metadata: { name: 'cache-0', labels: { [HASH]: 'cache-abc' } } }];
  expect(pinnedSelector({ app }, statefulSet(app), pods, 0)).toEqual({ app, [HASH]: 'cache-abc' });
  expect(pinnedSelector({ app }, statefulSet(app), [], 0)).toBeUndefined();
});

test("a Service of one pod goes to green's pod of that ordinal, and earlier pins are dropped", () => {
  const green = statefulSet('cache-2');
  green.spec.template.metadata.labels = { app, [SIDE_LABEL]: 'cache-2' };
  const original = { app, [POD_NAME]: 'cache-1-1', [SIDE_LABEL]: 'cache-1', [HASH]: 'old' };
  expect(pinnedSelector(original, green, [], 0)).toEqual({ app, [POD_NAME]: 'cache-2-1', [SIDE_LABEL]: 'cache-2' });
});

test('a label that only the running pods have is missed, unless their controller sets it', () => {
  const { template } = statefulSet(app).spec;
  const missed = (selector: object) => missingLabel(service(app, { selector }), template);
  expect(missed({ app, [POD_NAME]: 'cache-0', role: 'primary' })).toBe('role');
  expect(missed({ app, [POD_NAME]: 'cache-0' })).toBeUndefined();
});

test('only a Service with nothing but metrics ports takes no clients', () => {
  const takesClients = (...names: string[]) =>
    describeService(service(app, { ports: names.map((name) => ({ name })) })).takesClients;
  expect([takesClients('http-metrics'), takesClients('redis', 'metrics'), takesClients()]).toEqual([false, true, true]);
});
