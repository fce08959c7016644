import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { changesOf, contentsOf, deploy, FAILING } from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';

const EXAMPLE = fileURLToPath(new URL('../../../examples/helm', import.meta.url));
const ON_SANDBOX = ['--set', 'image=web:1,port=8080,replicas=1'];

async function helm(shell, verb: string, ...flags: string[]): Promise<string> {
  const { code, stdout, stderr } = await shell.run(['helm', verb, 'shop', `${EXAMPLE}/chart`, ...ON_SANDBOX, ...flags]);
  expect(code, stderr).toBe(0);
  return stdout;
}

for (const side of ['--server-side=true', '--server-side=false']) {
  test(`what helm install ${side} made is handed back after a failure, and else taken over`, async ({
    cluster,
    shell,
    rollwright,
  }) => {
    await helm(shell, 'install', side, '--set', 'replicas=0');
    const contents = () => contentsOf(cluster, 'secrets/shop', 'deployments/shop');
    const before = await contents();
    const rendered = await helm(shell, 'template', '--no-hooks', '--set', 'replicas=0,image=web:2');
    const stdin = rendered.replace('PASSWORD:', 'RENAMED:').replace(/ *readinessProbe:[\s\S]*?timeoutSeconds: 5\n/, '');
    await rollwright.ends('failed', deploy('-', ...FAILING), { stdin });
    expect(await contents()).toEqual(before);
    await helm(shell, 'upgrade', side, '--no-hooks', '--set', 'replicas=0,image=web:3');

    await cluster.patch('secrets', 'shop', { stringData: { THEIRS: 'their-value' } });
    await rollwright.ends('complete', deploy('-'), { stdin });
    const [{ data }, { spec }] = await contents();
    expect(Object.keys(data)).toEqual(['RENAMED', 'THEIRS']);
    expect(spec.template.spec.containers[0]).not.toHaveProperty('readinessProbe');
    expect((await cluster.get('deployments', 'shop')).metadata.annotations).toHaveProperty(
      ['meta.helm.sh/release-name'],
      'shop',
    );
  });
}

test("the example's command takes over what was piped, keeps its password, and migrates", async ({
  cluster,
  shell,
  rollwright,
}) => {
  const stdin = await helm(shell, 'template', '--set', 'replicas=0');
  await rollwright.ends('complete', deploy('-'), { stdin });
  const { data } = await cluster.get('secrets', 'shop');
  const [shown] = /(?<=^rollwright )deploy .*$/m.exec(readFileSync(`${EXAMPLE}/README.md`, 'utf8')) ?? [''];
  const report = await rollwright.ends('complete', [...shown.split(' '), ...ON_SANDBOX, '--stable-for', '0s'], {
    cwd: EXAMPLE,
  });
  expect(changesOf(report)).toContain('created Job/shop-migration');
  expect((await cluster.get('secrets', 'shop')).data).toEqual(data);
  expect((await rollwright.ends('invalid', 'undo release/shop')).message).toMatch(/deploy those files again/);
});
