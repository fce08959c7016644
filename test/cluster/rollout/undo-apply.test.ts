import assert from 'node:assert/strict';
import { test } from '../../support/fixture.js';
import { daemonSet, deployment, statefulSet } from '../../support/objects.js';

const CLIENT = ['apply'];
const SERVER = ['apply', '--server-side'];

/** Each version has what the other lacks. None makes a pod. */
const VERSIONS = {
  good: { container: { env: [{ name: 'OLD', value: '1' }], ports: [{ containerPort: 80 }] } },
  bad: {
    image: 'web:2',
    container: { env: [{ name: 'NEW', value: '1' }] },
    pod: { volumes: [{ name: 'scratch', emptyDir: {} }], initContainers: [{ name: 'init', image: 'web:2' }] },
  },
};

/** Two of each kind: `*-good` gets the good version after the undo, and `*-bad` the bad one. */
function fleet(versionFor, changesProbe) {
  return ['good', 'bad'].flatMap((next) => {
    const { container, ...rest } = VERSIONS[versionFor(next)];
    const probe = changesProbe && versionFor(next) === 'bad' && { readinessProbe: { tcpSocket: { port: 8080 } } };
    const version = { ...rest, container: { ...container, ...probe } };
    return [
      deployment(`web-${next}`, { ...version, replicas: 0 }),
      statefulSet(`db-${next}`, { ...version, replicas: 0 }),
      daemonSet(`agent-${next}`, { ...version, pod: { ...version.pod, nodeSelector: { none: 'such' } } }),
    ];
  });
}

function stage(cluster, files) {
  async function templates() {
    const lists = await Promise.all(['deployments', 'statefulsets', 'daemonsets'].map((kind) => cluster.list(kind)));
    const all = lists.flat();
    assert.ok(all.every(({ metadata, status }) => status.observedGeneration === metadata.generation));
    return Object.fromEntries(all.map(({ metadata, spec }) => [metadata.name, spec.template]));
  }
  const seen = () => cluster.until('the controllers', templates);
  const ship = (command, objects) => cluster.kubectl([...command, '-f', files.manifest(...objects)]).then(seen);
  return { seen, ship };
}

const setImage = (cluster) => cluster.kubectl(['set', 'image', 'deploy,sts,ds', '--all', 'app=web:3']);
const UNDO = 'undo deploy,sts,ds --wait=false';

const HABITS = [
  { name: 'client-side', first: CLIENT, bad: CLIENT, next: CLIENT },
  { name: 'server-side', first: SERVER, bad: SERVER, next: SERVER },
  { name: 'client-side, then server-side', first: CLIENT, bad: CLIENT, next: SERVER },
  { name: 'client-side, server-side from the bad version on', first: CLIENT, bad: SERVER, next: SERVER },
  { name: 'client-side, after set image', first: CLIENT, bad: CLIENT, next: CLIENT, edit: setImage },
  { name: 'server-side, after set image', first: SERVER, bad: SERVER, next: SERVER, edit: setImage },
];

for (const { name, first, bad, next, edit } of HABITS) {
  test(`the next apply of either version works: ${name}`, async ({ cluster, rollwright, files }) => {
    const { ship, seen } = stage(cluster, files);
    // Undo or no undo, kubectl cannot change a probe's type in its first server-side apply.
    const versions = (versionFor) => fleet(versionFor, first === next);
    const good = await ship(
      first,
      versions(() => 'good'),
    );
    const broken = await ship(
      bad,
      versions(() => 'bad'),
    );
    await edit?.(cluster).then(seen);

    await rollwright.ends('complete', `${UNDO} --to-revision 1`);
    assert.deepEqual(await seen(), good);
    for (const [name, template] of Object.entries(
      await ship(
        next,
        versions((version) => version),
      ),
    )) {
      assert.deepEqual(template, (name.endsWith('good') ? good : broken)[name], name);
    }
  });
}

test('an undo of set image alone leaves the next server-side apply no conflict', async ({
  cluster,
  rollwright,
  files,
}) => {
  const { ship, seen } = stage(cluster, files);
  const web = (image) => [deployment('web', { replicas: 0, image })];
  // Whoever creates an object also owns its defaults, and so more of it than the tool that ships it.
  await ship(['create'], web('web:1'));
  await ship(SERVER, web('web:1'));
  await setImage(cluster).then(seen);
  await rollwright.ends('complete', UNDO);
  assert.equal((await ship(SERVER, web('web:2'))).web.spec.containers[0].image, 'web:2');
});

test('a field goes back to the manager that applied it', async ({ cluster, rollwright, files }) => {
  const { ship } = stage(cluster, files);
  const whole = deployment('web', { replicas: 0 });
  const part = (value) => ({
    ...whole,
    metadata: { name: 'web' },
    spec: { template: { metadata: { annotations: { config: value } } } },
  });
  const configure = (value) => ship([...SERVER, '--field-manager=configurer'], [part(value)]);
  await ship(SERVER, [whole]);
  await configure('one');
  await configure('two');

  await rollwright.ends('complete', UNDO);
  assert.deepEqual((await ship(SERVER, [whole])).web.metadata.annotations, { config: 'one' });
  assert.deepEqual((await configure('three')).web.metadata.annotations, { config: 'three' });
});

test('an apply after going back to a restart does not restart again', async ({ cluster, rollwright, files }) => {
  const { ship, seen } = stage(cluster, files);
  const both = async (image) => {
    await ship(CLIENT, [deployment('client', { replicas: 0, image })]);
    return ship(SERVER, [deployment('server', { replicas: 0, image })]);
  };
  await both('web:1');
  await rollwright.ends('complete', 'restart deploy');
  const restarted = await seen();
  await both('web:2');
  await rollwright.ends('complete', 'restart deploy');
  await seen();

  await rollwright.ends('complete', `${UNDO} --to-revision 2`);
  assert.deepEqual(await both('web:1'), restarted);
});
