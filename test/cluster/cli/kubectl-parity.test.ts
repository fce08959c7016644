import { parseAllDocuments } from 'yaml';
import { hasOldKubectl, test } from '../../support/fixture.js';
import { daemonSet, deployment, service, slowToStop, statefulSet } from '../../support/objects.js';

const VERBS = ['status', 'history', 'undo', 'restart', 'pause', 'resume'];

const idle = (name: string, image = 'web:1') => deployment(name, { replicas: 0, image });
const split = (words: string | string[]) => (typeof words === 'string' ? words.split(' ') : words);

/** Runs the same words through both programs, kubectl first. */
function sideBySide({ shell, rollwright }) {
  return async (words: string | string[]) => ({
    kubectl: await shell.run(['kubectl', 'rollout', ...split(words)]),
    ours: await rollwright.run(['rollout', ...split(words)]),
  });
}

test("every flag in kubectl's help is accepted, with its default value", async ({ shell, rollwright, expect }) => {
  const flagsIn = async (...words: string[]) => {
    const { stdout } = await shell.run(['kubectl', ...words]);
    const flags = [...stdout.matchAll(/^ {4}(?:(-\w), )?(--[\w-]+)=(.*):$/gm)].flatMap(([, short, long, shown]) => {
      const value = shown === '[]' ? 'x' : shown.replaceAll("'", '');
      return [long, short].flatMap((spelling) => (spelling ? `${spelling}=${value}` : []));
    });
    expect(flags.length).toBeGreaterThan(5);
    return flags;
  };
  const global = await flagsIn('options');
  for (const verb of VERBS) {
    // The targets are looked at only after all flags have been read.
    const flags = [...(await flagsIn('rollout', verb, '--help')), ...global];
    const report = await rollwright.ends('invalid', [verb, ...flags, '--as=someone', 'deployment/x']);
    expect(report.message).toBe('give either targets or files, not both');
  }
});

test('targets are spelled as for kubectl, and fail where they fail there', async ({
  cluster,
  files,
  shell,
  rollwright,
  expect,
}) => {
  const both = sideBySide({ shell, rollwright });
  const objects = [idle('api'), idle('web'), statefulSet('db', { replicas: 0 })];
  await cluster.settle(...objects);
  files.write('all.json', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
  files.write('web.json', JSON.stringify(objects[1]));
  files.write('kustomization.yaml', 'resources: [web.json]');

  const good = ['deploy web', 'deployments.apps/web', 'Deployment.v1.apps/web', 'deploy web api', 'sts/db deploy/web'];
  for (const target of [...good, 'deploy', 'deploy,sts', 'deploy -l app=web', '-f all.json', '-Rf web.json', '-k .']) {
    const { kubectl, ours } = await both(`history ${target} -oname`);
    expect(kubectl.stdout).not.toBe('');
    expect([ours.code, ours.stdout], target).toEqual([0, kubectl.stdout]);
  }
  for (const words of [
    'status deploy/none',
    'status deploy web sts/db',
    'status deploy/web --revision=9',
    'history deploy/web --revision=9',
    'history deploy/web -o wide',
    'undo deploy/web',
    'undo deploy/web --to-revision=9',
    'restart deploy/web -l app=web',
    'pause sts/db',
    'resume',
  ]) {
    const { kubectl, ours } = await both(words);
    expect([kubectl.code !== 0, ours.code !== 0, ours.stdout.includes('✓')], words).toEqual([true, true, false]);
  }
  const { kubectl, ours } = await both('status deploy/web --revision=1 --timeout=1m -w');
  expect([kubectl.code, ours.code]).toEqual([0, 0]);
});

test('-o prints what kubectl prints', async ({ cluster, files, shell, rollwright, expect, sandbox }) => {
  const both = sideBySide({ shell, rollwright });
  const nowhere = { nodeSelector: { no: 'node' } };
  const container = { env: ['on', '010', 'a\nb', ''].map((value, i) => ({ name: `V${i}`, value })) };
  for (const image of ['web:1', 'web:2']) {
    const options = { replicas: 0, image, container };
    await cluster.settle(
      deployment('web', options),
      statefulSet('db', options),
      daemonSet('agent', { image, pod: nowhere }),
    );
  }
  const all = 'history deploy/web sts/db ds/agent'.split(' ');
  const one = 'history deploy/web --revision 1'.split(' ');
  const env = '.spec.template.spec.containers[0].env';
  const templates = [
    '{.kind} {.metadata.name}{"\\n"}{..image}|{.nothing}|{.spec.selector}|{$.spec.replicas}',
    "{.metadata.annotations.deployment\\.kubernetes\\.io/revision}|{.metadata['name','namespace']}|{['kind']}",
    '{.spec.template.spec.containers[?(@.name=="app")].image}|{..containers[?(@.image>="web:2")].name}',
  ];
  const ofOne = `{${env}[-1].name}|{${env}[1:3].name}|{${env}[::2].name}|{${env}[0,2].name}|{${env}[?(@.value)].name}|{${env}[?(@.name != 'V1')].name}|{.spec.template.spec.containers[0].resources.*}`;
  files.write('template', '{.metadata.name}\n');

  for (const words of [
    [...all, '-o', 'name'],
    [...all, '-o', `jsonpath=${templates.join('\n')}`],
    [...all, '-o', 'jsonpath-as-json={.spec.selector}{..image}'],
    [...all, '-o', 'jsonpath-file=template'],
    [...one, '-o', 'jsonpath', '--template', ofOne],
    [
      ...one,
      '-o',
      'jsonpath={range .spec.template.spec.containers[*]}{range .env[*]}[{.name}{"\\t"}{@.value}]{end};{end}',
    ],
    [...one, '-o', 'json'],
    [...one, '-o', 'json', '--show-managed-fields'],
  ]) {
    const { kubectl, ours } = await both(words);
    expect([kubectl.code, ours.code, ours.stdout], `${words} ${kubectl.stderr}`).toEqual([0, 0, kubectl.stdout]);
  }
  for (const target of ['deploy/web', 'sts/db']) {
    const { kubectl, ours } = await both(`history ${target} --revision 1 -o yaml`);
    const read = ({ stdout }) => parseAllDocuments(stdout, { version: '1.1' }).map((document) => document.toJS());
    expect(read(ours)).toEqual(read(kubectl));
  }
  for (const flags of [
    ['-ojsonpath={.nothing}', '--allow-missing-template-keys=false'],
    [`-ojsonpath={${env}[9]}`],
    ['-ojsonpath={kind}'],
  ]) {
    const { kubectl, ours } = await both([...one, ...flags]);
    expect([kubectl.code, ours.code], `${flags}`).toEqual([hasOldKubectl(sandbox) ? 0 : 1, 2]);
  }
});

test('the verbs that write leave the objects as kubectl does', async ({ cluster, shell, rollwright, expect }) => {
  for (const image of ['web:1', 'web:2']) await cluster.settle(idle('theirs', image), idle('ours', image));
  const stateOf = async (name: string) => {
    const { spec, metadata } = await cluster.get('deployments', name);
    return {
      paused: spec.paused,
      pod: spec.template.spec,
      annotations: Object.keys(spec.template.metadata.annotations ?? {}),
      hasManager: metadata.managedFields.some(({ manager }) => manager === 'ci'),
    };
  };
  for (const words of [
    'undo --dry-run=client -o name',
    'undo --dry-run=server -o name',
    'pause -o jsonpath={.kind},{.spec.paused}',
    'restart -o name',
    'resume -o jsonpath={.kind},{.spec.paused}',
    'undo --to-revision=1 -o name',
    'restart --field-manager=ci -o name',
  ]) {
    const kubectl = await shell.run(['kubectl', 'rollout', ...split(words), 'deploy/theirs']);
    const ours = await rollwright.run(`${words} deploy/ours`);
    expect([ours.code === 0, ours.stdout], words).toEqual([
      kubectl.code === 0,
      kubectl.stdout.replace('theirs', 'ours'),
    ]);
    expect(await stateOf('ours'), words).toEqual(await stateOf('theirs'));
  }
  expect(await stateOf('ours')).toMatchObject({ hasManager: true, pod: { containers: [{ image: 'web:1' }] } });
});

test('the documented differences in exit status are real', async ({ cluster, files, shell, rollwright, expect }) => {
  const both = sideBySide({ shell, rollwright });
  await cluster.settle(idle('web'));
  await cluster.apply(deployment('homeless', { replicas: 1, pod: { nodeSelector: { no: 'node' } } }));
  files.write('mixed.json', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [service('web'), idle('web')] }));
  await cluster.apply(service('web'));
  for (const [words, ...codes] of [
    ['status deploy -l app=none', 0, 2],
    ['status deploy/homeless --watch=false', 0, 3],
    ['status deploy/homeless --timeout=1s', 1, 3],
    ['history -f mixed.json', 1, 0],
    ['history deploy/web -o go-template={{.kind}}', 0, 2],
    ['resume deploy/web', 1, 0],
    ['pause deploy/web', 0, 0],
    ['pause deploy/web', 1, 0],
  ] as const) {
    const { kubectl, ours } = await both(words);
    expect([kubectl.code, ours.code], words).toEqual(codes);
  }
});

test('pods has the columns of kubectl get pods, for odd pods too', async ({ cluster, rollwright, expect }) => {
  const pods = `/api/v1/namespaces/${cluster.namespace}/pods`;
  const spec = (name: string, fields = {}) => ({ name, image: 'web:1', ...fields });
  const state = (name: string, state: object, fields = {}) => ({
    ...spec(name),
    imageID: '',
    ready: false,
    restartCount: 0,
    state,
    ...fields,
  });
  const waiting = (reason: string) => ({ waiting: { reason } });
  const ended = (exitCode: number, fields = {}) => ({ terminated: { exitCode, ...fields } });
  const up = (name: string, restartCount = 0) =>
    state(name, { running: {} }, { ready: true, started: true, restartCount });
  const inits = { initContainers: [spec('a'), spec('b')] };
  const sidecar = { initContainers: [spec('a', { restartPolicy: 'Always' }), spec('b')] };
  const two = { containers: [spec('app'), spec('b')] };
  const staged = {
    pending: [{}, {}],
    gated: [{ schedulingGates: [{ name: 'example.com/gate' }] }, {}],
    evicted: [{}, { phase: 'Failed', reason: 'Evicted' }],
    'init-second': [inits, { initContainerStatuses: [state('a', ended(0)), state('b', { running: {} })] }],
    'init-crashing': [inits, { initContainerStatuses: [state('a', waiting('CrashLoopBackOff'), { restartCount: 4 })] }],
    'init-killed': [inits, { initContainerStatuses: [state('a', ended(137, { signal: 9 }))] }],
    'sidecar-starting': [sidecar, { initContainerStatuses: [up('a', 1), state('b', waiting('PodInitializing'))] }],
    'sidecar-running': [
      sidecar,
      {
        phase: 'Running',
        initContainerStatuses: [up('a', 1), state('b', ended(0), { restartCount: 5 })],
        containerStatuses: [up('app', 2)],
      },
    ],
    'half-done': [
      two,
      { phase: 'Running', containerStatuses: [state('app', ended(0, { reason: 'Completed' })), up('b')] },
    ],
    'out-of-memory': [{}, { phase: 'Running', containerStatuses: [state('app', ended(137, { reason: 'OOMKilled' }))] }],
    succeeded: [{}, { phase: 'Succeeded', containerStatuses: [state('app', ended(0, { reason: 'Completed' }))] }],
  };
  for (const [name, [fields, status]] of Object.entries(staged)) {
    // No scheduler takes it, so no kubelet corrects its status.
    const pod = { metadata: { name }, spec: { schedulerName: 'none', containers: [spec('app')], ...fields } };
    await cluster.request('POST', pods, pod);
    await cluster.request('PATCH', `${pods}/${name}/status`, { status });
  }
  await cluster.settle(
    deployment('web', { replicas: 1, container: slowToStop(), pod: { terminationGracePeriodSeconds: 30 } }),
  );
  await cluster.patch('deployments', 'web', { spec: { replicas: 0 } });
  await cluster.expectImages('web', ['web:1 (terminating)'], { within: 30 });

  const rowsOf = (table: string) =>
    table
      .trim()
      .split('\n')
      .map((row) => row.split(/ {2,}/));
  const ours = rowsOf((await rollwright.run('pods')).stdout);
  const theirs = rowsOf(await cluster.kubectl(['get', 'pods']));
  expect(ours.map((row) => row.slice(0, 4))).toEqual(theirs.map((row) => row.slice(0, 4)));
  expect(ours).toHaveLength(Object.keys(staged).length + 2);
  expect(ours[0]).toEqual([...theirs[0], 'REVISION']);
  expect(ours.at(-1).slice(2)).toEqual(['Terminating', '0', expect.stringMatching(/^\d+[sm]/), '1']);
});
