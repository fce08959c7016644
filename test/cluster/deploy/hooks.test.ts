import { expect } from 'vitest';
import { annotated, changesOf, deploy, FAILING, idleDeployment } from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';
import { configMap, job, running } from '../../support/objects.js';
import { causeOf } from '../../support/verdicts.js';

const helmHook = (object, when: string, weight = 0) =>
  annotated(object, { 'helm.sh/hook': when, 'helm.sh/hook-weight': `${weight}` });
const inOrder = ({ changes }) => changes.map(({ name }) => name);

test('hooks run in their phases, by weight, and only when something changes', async ({
  cluster,
  files,
  rollwright,
}) => {
  const containers = [{ name: 'app', image: 'busybox:1', ...running('true') }];
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'second' }, spec: { containers } };
  const release = (image: string) =>
    files.manifest(
      annotated(job('after', 'true'), { 'argocd.argoproj.io/hook': 'PostSync' }),
      idleDeployment('web', { image }),
      helmHook(pod, 'pre-install', 5),
      helmHook(configMap('first', {}), 'pre-install', -5),
      helmHook(job('upgrading', 'true'), 'pre-upgrade'),
      helmHook(job('skipped', 'exit 1'), 'test,pre-delete,post-rollback'),
    );
  expect(inOrder(await rollwright.ends('complete', deploy(release('web:1'))))).toEqual([
    'first',
    'second',
    'web',
    'after',
  ]);
  expect(inOrder(await rollwright.ends('complete', deploy(release('web:1'), '--prune')))).toEqual([]);
  expect(inOrder(await rollwright.ends('complete', deploy(release('web:2'))))).toEqual(['upgrading', 'web', 'after']);
  const succeeded = (await cluster.list('jobs')).map(({ metadata, status }) => `${metadata.name} ${status.succeeded}`);
  expect(succeeded).toEqual(['after 1', 'second 1', 'upgrading 1']);
});

test('a hook that fails or cannot start touches no workload, and is not in the way of the next', async ({
  cluster,
  files,
  rollwright,
}) => {
  const release = (image: string, script: string, options = {}) =>
    files.manifest(
      helmHook(job('migrate', script, options), 'pre-install,pre-upgrade'),
      idleDeployment('web', { image }),
    );
  await rollwright.ends('complete', deploy(release('web:1', 'true')));
  const failed = await rollwright.ends('failed', deploy(release('web:2', 'echo no such table; exit 3')));
  expect(causeOf(failed, 'migrate')).toMatchObject({ code: 'JobFailed', exitCode: 3, logs: ['no such table'] });

  // Left in place, it would migrate for the restored release as soon as its image appeared.
  const stuck = release('web:2', 'true', { image: 'web:404' });
  expect((await rollwright.ends('failed', deploy(stuck))).rolledBack).toBe(true);
  expect(await cluster.get('jobs', 'migrate')).toBeUndefined();
  await rollwright.ends('failed', deploy(stuck, '--rollback=false'));
  expect(await cluster.list('replicasets')).toHaveLength(1);
  await rollwright.ends('complete', deploy(release('web:2', 'true')));
});

test('a finished Job is replaced only for a new template, and a restore does not run the old one', async ({
  cluster,
  files,
  rollwright,
}) => {
  await cluster.apply(job('seed', 'true'));
  const seed = () => cluster.get('jobs', 'seed');
  await cluster.until('the Job to finish', async () => (await seed()).status.completionTime);
  expect((await rollwright.ends('complete', deploy(files.manifest(job('seed', 'true'))))).changes).toEqual([]);

  const report = await rollwright.ends('failed', deploy(files.manifest(job('seed', 'echo again')), ...FAILING));
  expect([report.rolledBack, changesOf(report)]).toEqual([true, ['replaced Job/seed']]);
  expect(report.warnings.join()).toMatch(/job\/seed has run, and its effects remain/);
  expect((await seed()).spec.template.spec.containers[0].command).toContain('echo again');
});

test('a Job that is at work is not cut short for a new template', async ({ cluster, files, rollwright }) => {
  await cluster.apply(job('seed', 'sleep 600'));
  await cluster.until('its pod to run', async () => (await cluster.pods('seed'))[0]?.status.phase === 'Running');
  const { message } = await rollwright.ends('invalid', deploy(files.manifest(job('seed', 'true'))));
  expect(message).toMatch(/spec\.template cannot be changed in place; wait until the Job has finished/);
});
