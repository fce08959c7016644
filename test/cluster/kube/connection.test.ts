import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { parse } from 'yaml';
import { sequentialTest as test } from '../../support/fixture.js';
import { deployment } from '../../support/objects.js';
import { documentedRules, userWith } from '../../support/roles.js';
import { base64, folderWith, httpProxy, kubeconfig, open, socksProxy } from '../../unit/kube/connection/stage.js';

/** Asks the server who we are, and checks that kubectl gets the same answer from the same files and flags. */
function asking(sandbox, shell) {
  return async (user, { cluster = {}, files = {}, options = {}, flags = [] } = {}) => {
    const at = folderWith(files);
    writeFileSync(
      at('config'),
      kubeconfig({ server: sandbox.server, 'certificate-authority': sandbox.ca.cert, ...cluster }, user),
    );
    const env = { KUBECONFIG: `${at('missing')}:${at('config')}` };
    const { transport } = await open(options, env);
    const response = await transport.send({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' }),
      signal: AbortSignal.timeout(20_000),
    });
    const ours = (await json(response.body)).status.userInfo;
    const theirs = await shell.run(['kubectl', 'auth', 'whoami', '-o', 'json', ...flags], { env });
    assert.equal(theirs.code, 0, theirs.stderr);
    assert.deepEqual(ours, JSON.parse(theirs.stdout).status.userInfo);
    return ours;
  };
}

function plugin(status) {
  const apiVersion = 'client.authentication.k8s.io/v1beta1';
  const reply = JSON.stringify({ apiVersion, kind: 'ExecCredential', status });
  return {
    user: { exec: { apiVersion, command: 'bin/login' } },
    files: { 'bin/login': `#!/bin/sh\ncat <<'END'\n${reply}\nEND\n` },
  };
}

const userIn = (path) => parse(readFileSync(path, 'utf8')).users[0].user;

test('a token, in place, in a file or from a plugin, is the user that it is for kubectl', async ({
  sandbox,
  shell,
  cluster,
}) => {
  const token = await cluster.kubectl(['create', 'token', 'default']);
  const { user, files } = plugin({ token });
  for (const login of [{ token }, { tokenFile: 'token' }, { token: 'stale', tokenFile: 'token' }, user]) {
    const { username } = await asking(sandbox, shell)(login, { files: { ...files, token: `${token}\n` } });
    assert.equal(username, `system:serviceaccount:${cluster.namespace}:default`);
  }
});

test('presents the client certificate that kubectl presents', async ({
  sandbox,
  shell,
  cluster,
  files,
  rollwright,
}) => {
  const carol = await sandbox.clientCertificate('carol', ['system:masters']);
  const dave = await sandbox.clientCertificate('dave');
  const login = plugin({ clientCertificateData: dave.cert, clientKeyData: dave.key });
  const inFiles = { 'client-certificate': 'cert', 'client-key': 'key' };
  for (const [user, name] of [
    [inFiles, 'carol'],
    [login.user, 'dave'],
    [{ ...inFiles, ...login.user }, 'carol'],
  ]) {
    assert.equal((await asking(sandbox, shell)(user, { files: { ...login.files, ...carol } })).username, name);
  }

  await cluster.settle(deployment('web', { replicas: 0 }));
  const as = ({ cert, key }) => {
    const inPlace = { token: undefined, 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
    return { env: { KUBECONFIG: files.kubeconfig(({ user }) => Object.assign(user, inPlace)) } };
  };
  await rollwright.ends('complete', 'status deploy/web', as(carol));
  assert.match((await rollwright.ends('unknown', 'status deploy/web', as(dave))).message, /User "dave" cannot/);
});

test("impersonation flags override the kubeconfig's field by field, as kubectl's do", async ({ sandbox, shell }) => {
  const extra = { 'example.com/team': ['x', 'y'] };
  const user = { ...userIn(sandbox.kubeconfig), as: 'zoë', 'as-uid': '7', 'as-groups': ['a'], 'as-user-extra': extra };
  const overrides = { options: { asGroup: ['b,c', 'd'] }, flags: ['--as-group=b,c', '--as-group=d'] };
  assert.deepEqual(await asking(sandbox, shell)(user, overrides), {
    username: 'zoë',
    uid: '7',
    groups: ['b,c', 'd', 'system:authenticated'],
    extra,
  });
});

test('asks an HTTP or SOCKS proxy for the tunnel that kubectl asks for', async ({ sandbox, shell }) => {
  for (const [scheme, startProxy] of Object.entries({ http: httpProxy, socks5: socksProxy })) {
    const { host, asked } = await startProxy(sandbox.settings.port);
    const cluster = { 'proxy-url': `${scheme}://me:p%40ss@${host}` };
    assert.equal((await asking(sandbox, shell)(userIn(sandbox.kubeconfig), { cluster })).username, 'admin');
    assert.ok(asked.length > 1);
    assert.deepEqual(asked.slice(0, asked.length / 2), asked.slice(asked.length / 2));
  }
});

test("with no kubeconfig, uses a pod's service account and namespace", async ({
  sandbox,
  shell,
  cluster,
  files,
  rollwright,
}) => {
  await cluster.settle(deployment('web', { replicas: 0 }));
  const { env } = await userWith(cluster, files, 'runner', documentedRules('status'));
  const mounted = {
    token: userIn(env.KUBECONFIG).token,
    'ca.crt': readFileSync(sandbox.ca.cert),
    namespace: cluster.namespace,
  };
  for (const [name, content] of Object.entries(mounted))
    files.write(`run/secrets/kubernetes.io/serviceaccount/${name}`, content);

  // In a mount namespace of its own, the command finds these files where a pod has them.
  const asInPod = [
    'unshare',
    '--map-root-user',
    '--mount',
    'sh',
    '-c',
    'mount --rbind "$0" /var/run && exec "$@"',
    join(files.dir, 'run'),
  ];
  const { code, stdout, stderr } = await shell.run(
    [...asInPod, 'node', rollwright.executable, 'status', 'deploy/web', '--json'],
    {
      env: {
        KUBECONFIG: undefined,
        KUBERNETES_SERVICE_HOST: '127.0.0.1',
        KUBERNETES_SERVICE_PORT: String(sandbox.settings.port),
      },
    },
  );
  assert.equal(code, 0, stderr + stdout);
  assert.equal(JSON.parse(stdout).workloads[0].namespace, cluster.namespace);
});
