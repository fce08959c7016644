import { expect } from 'vitest';
import { annotated, deploy, idleDeployment } from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';
import {
  claimTemplate,
  configMap,
  crashing,
  deployment,
  job,
  neverReady,
  running,
  service,
  slowToStart,
} from '../../support/objects.js';
import { documentedRules, userWith } from '../../support/roles.js';
import { holding, widgetsIn } from '../../support/widgets.js';

const brief = ({ resources }) =>
  resources.map(({ kind, outcome, causes }) => [kind, outcome, ...causes.map(({ code }) => code)].join(' ')).sort();

test('a Service that the deploy leaves without endpoints fails it, and is restored', async ({
  cluster,
  files,
  rollwright,
}) => {
  const ship = (spec: object, web = {}) =>
    deploy(files.manifest(service('web', spec), deployment('web', { replicas: 1, ...web })));
  expect(brief(await rollwright.ends('complete', ship({})))).toEqual(['Service complete']);
  for (const typo of [{ selector: { app: 'wbe' } }, { ports: [{ port: 80, targetPort: 'htp' }] }]) {
    const report = await rollwright.ends('failed', ship(typo));
    expect([brief(report), report.rolledBack]).toEqual([['Service failed NoEndpoints'], true]);
    expect((await cluster.get('services', 'web')).spec).toMatchObject(service('web').spec);
  }
  expect(brief(await rollwright.ends('complete', 'status svc/web'))).toEqual(['Service complete']);
  const { warnings } = await rollwright.ends('complete', ship({}, { replicas: 0 }));
  expect(warnings).toEqual(['service/web: it has no endpoints: its workload has no pods']);
  await rollwright.ends('failed', 'status svc/web --grace 1s');
});

test('a custom resource is waited for, restored when it stalls, and judged by its own rules', async ({
  cluster,
  files,
  rollwright,
  onTestFinished,
}) => {
  const { group, definition, widget, report, live, remove } = widgetsIn(cluster);
  onTestFinished(remove);
  const ship = (...objects: object[]) => [
    'deploy',
    '-f',
    files.manifest(definition, idleDeployment('web'), ...objects),
    '--stable-for',
    '60s',
  ];
  const [first] = await Promise.all([rollwright.ends('complete', ship(widget(1))), report(1, holding('Ready'))]);
  expect(brief(first)).toEqual(['CustomResourceDefinition complete', 'Widget complete']);

  const failing = rollwright.ends('failed', ship(widget(2)));
  await report(2, holding('Stalled', 'TooLarge'));
  await report(1, holding('Ready'));
  expect(await failing).toMatchObject({ rolledBack: true, message: expect.stringContaining('TooLarge') });

  const rules = { 'rollwright.dev/ready-when': 'jsonpath={.status.mood}=fine' };
  const ruled = rollwright.start(ship(widget(3, rules)));
  await report(3, holding('Ready'));
  await ruled.printed(/widget\/one: waiting for jsonpath/);
  await report(3, { mood: 'fine' });
  expect((await ruled.finished).code).toBe(0);
  const { message } = await rollwright.ends(
    'invalid',
    ship(widget(4, { 'rollwright.dev/failed-when': 'jsonpath={.a[}' })),
  );
  expect([message, (await live()).spec.size]).toEqual([
    expect.stringMatching(/:\d+: the annotation rollwright.dev\/failed-when/),
    3,
  ]);

  await report(3, { mood: 'poor', ...holding('Stalled') });
  for (const target of [`wd.${group}/one`, 'release/web'])
    expect(brief(await rollwright.ends('failed', `status ${target}`))).toContain('Widget failed ResourceFailed');

  const writer = { apiGroups: [group], resources: ['widgets'], verbs: ['get', 'create', 'patch'] };
  const user = await userWith(cluster, files, 'ci', [...documentedRules('deploy'), writer]);
  const { warnings } = await rollwright.ends(
    'complete',
    deploy(files.manifest(idleDeployment('other'), widget(5))),
    user,
  );
  expect(warnings.join()).toContain(`widget/one: not judged, since this user may not list and watch widgets.${group}`);
});

test('what cannot be waited for gets a warning, and a bare Pod that fails ends the deploy', async ({
  files,
  rollwright,
}) => {
  const claim = (name: string, storageClassName?: string) => {
    const { metadata, spec } = claimTemplate(name);
    return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata, spec: { ...spec, storageClassName } };
  };
  const unwaited = annotated(deployment('late', { replicas: 1, container: neverReady() }), {
    'rollwright.dev/wait': 'false',
  });
  const objects = [
    claim('bound'),
    claim('lost', 'absent'),
    service('edge', { type: 'LoadBalancer', selector: undefined }),
    configMap('plain', {}),
    unwaited,
  ];
  const report = await rollwright.ends('complete', deploy(files.manifest(...objects), '--stable-for', '3s'));
  expect(brief(report)).toEqual([
    'Deployment unknown',
    'PersistentVolumeClaim complete',
    'PersistentVolumeClaim progressing',
    'Service progressing',
  ]);
  expect(report.warnings).toHaveLength(3);

  const spec = {
    restartPolicy: 'Never',
    containers: [{ name: 'app', image: 'busybox:1', ...crashing('no such table') }],
  };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'migrate' }, spec };
  const { resources } = await rollwright.ends('failed', deploy(files.manifest(pod), '--stable-for', '20s'));
  expect(resources[0].causes).toMatchObject([{ code: 'JobFailed', exitCode: 1, logs: ['no such table'] }]);
});

test('an app may crash until its database is up', async ({ files, rollwright }) => {
  const app = running(
    'timeout 2 wget -qO- http://db/ || exit 1; trap exit TERM; httpd -p 8080 -h /data; sleep 3600 & wait',
  );
  const objects = [
    service('db'),
    deployment('db', { replicas: 1, container: slowToStart(8) }),
    deployment('web', { replicas: 1, container: app }),
  ];
  const { workloads } = await rollwright.ends('complete', deploy(files.manifest(...objects), '--max-restarts', '1'));
  expect(workloads.find(({ name }) => name === 'web').causes).toMatchObject([{ code: 'CrashLoop', fatal: false }]);
});

test('a liveness probe on the wrong port fails the deploy, and is named', async ({ files, rollwright }) => {
  const container = { livenessProbe: { httpGet: { port: 8081 }, periodSeconds: 3 } };
  const file = files.manifest(deployment('web', { replicas: 1, container }));
  const { workloads } = await rollwright.ends('failed', deploy(file, '--stable-for', '4s', '--max-restarts', '0'));
  expect(workloads[0].causes[0]).toMatchObject({
    code: 'CrashLoop',
    message: expect.stringContaining('Liveness probe failed'),
  });
});

test('pods that wait for a post-install hook are told of it', async ({ files, rollwright }) => {
  const hook = annotated(job('schema', 'true'), { 'helm.sh/hook': 'post-install' });
  const file = files.manifest(hook, deployment('web', { replicas: 1, container: neverReady() }));
  const { workloads } = await rollwright.ends('failed', deploy(file, '--progress-deadline', '4s'));
  expect(workloads[0].causes.at(-1).hint).toContain('the hook job/schema');
});
