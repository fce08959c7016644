import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { installFromConda } from '../../../sandbox/packages.js';
import { test } from '../../support/fixture.js';
import { deployment } from '../../support/objects.js';

const PLAYBOOK = fileURLToPath(new URL('../../../examples/ansible/undo.yml', import.meta.url));

test('the playbook checks, undoes once, and shows the patch', { timeout: 600_000 }, async ({
  sandbox,
  cluster,
  rollwright,
  shell,
  files,
  signal,
}) => {
  const prefix = await installFromConda(sandbox.settings.cache, ['ansible-core'], { signal });
  files.write('bin/rollwright', `#!/bin/sh\nexec node '${rollwright.executable}' "$@"\n`, 0o700);
  const env = {
    PATH: `${join(files.dir, 'bin')}:${shell.env.PATH}`,
    LC_ALL: 'C.UTF-8',
    KUBECONFIG: undefined,
    K8S_AUTH_HOST: sandbox.server,
    K8S_AUTH_SSL_CA_CERT: sandbox.ca.cert,
    K8S_AUTH_API_KEY: JSON.parse(readFileSync(sandbox.kubeconfig, 'utf8')).users[0].user.token,
  };
  async function play(target, ...flags) {
    const variables = JSON.stringify({ target, target_namespace: cluster.namespace, stable_for: '0s' });
    const { code, stdout, stderr } = await shell.run(
      [join(prefix, 'bin/ansible-playbook'), PLAYBOOK, '-e', variables, ...flags],
      { env },
    );
    const found = { code, changed: /changed=(\d+)/.exec(stdout)?.[1], showsPatch: /"image": "web:1"/.test(stdout) };
    return { found, output: stdout + stderr };
  }
  async function assertPlays(expected, ...words) {
    const { found, output } = await play(...words);
    assert.deepEqual(found, expected, output);
    return output;
  }
  const image = async () => (await cluster.get('deployments', 'web')).spec.template.spec.containers[0].image;

  // Text from the cluster that looks like a template must stay text.
  await cluster.settle(
    deployment('web', { replicas: 1, container: { env: [{ name: 'FORMAT', value: '{{ 6 * 7 }}' }] } }),
  );
  await cluster.apply(deployment('web', { replicas: 1, image: 'web:404' }));
  const checked = await assertPlays({ code: 0, changed: '1', showsPatch: true }, 'deploy/web', '--check');
  assert.match(checked, /"value": "\{\{ 6 \* 7 \}\}"/);
  assert.equal(await image(), 'web:404');
  await assertPlays({ code: 0, changed: '1', showsPatch: true }, 'deploy/web');
  await cluster.expectImages('web', ['web:1']);
  await assertPlays({ code: 0, changed: '0', showsPatch: false }, 'deploy/web');
  assert.match(
    await assertPlays({ code: 2, changed: '0', showsPatch: false }, 'deploy/none'),
    /invalid: .*does not exist/,
  );
});
