import { expect, test } from 'vitest';
import { timingOf } from '../../../src/deploy/plan/hooks.js';

const HELM = 'helm.sh/hook';
const ARGO = 'argocd.argoproj.io/hook';
const timing = (annotations) => timingOf({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'a', annotations } });

test.each([
  [null, ['main'], ['main']],
  [{ [HELM]: 'crd-install' }, ['main'], ['main']],
  [{ [HELM]: 'post-install, Pre-Upgrade' }, ['post'], ['pre']],
  [{ [HELM]: 'post-upgrade,pre-upgrade' }, [], ['pre', 'post']],
  [{ [HELM]: 'test,test-success,pre-delete,pre-rollback' }, [], []],
  [{ [ARGO]: 'PreSync,PostSync' }, ['pre', 'post'], ['pre', 'post']],
  [{ [ARGO]: 'Sync', [HELM]: 'pre-install' }, ['main'], ['main']],
  [{ [ARGO]: 'Skip,SyncFail,PostDelete' }, [], []],
])('%j runs in %j of an install and %j of an upgrade', (annotations, install, upgrade) => {
  expect(timing(annotations)).toMatchObject({ install, upgrade });
});

test('a weight is a number, and 0 where it is not', () => {
  const weights = ['-5', '10', 'heavy'].map(
    (weight) => timing({ [HELM]: 'pre-install', 'helm.sh/hook-weight': weight }).weight,
  );
  expect(weights).toEqual([-5, 10, 0]);
});
