import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { changesOf, contentsOf, deploy, FAILING } from '../../support/deploys.js';
import { test } from '../../support/fixture.js';

const EXAMPLE = fileURLToPath(new URL('../../../examples/helm', import.meta.url));
const ON_SANDBOX = ['--set', 'image=web:1,port=8080,replicas=1'];

async function helm(shell, verb: string, ...flags: string[]): Promise<string> {
  const { code, stdout, stderr } = await shell.run(['helm', verb, 'shop', `${EXAMPLE}/chart`, ...ON_SANDBOX, ...flags]);
  expect(code, stderr).toBe(0);
  return stdout;
}

test("the example's command installs the chart, and then migrates for a new password", async ({
  cluster,
  shell,
  rollwright,
}) => {
  const [shown] = /^helm template .*$/m.exec(readFileSync(`${EXAMPLE}/README.md`, 'utf8')) ?? [''];
  const command = shown.replace('| rollwright', `${ON_SANDBOX.join(' ')} | node "$0"`);
  const ship = async (PASSWORD: string) => {
    const words = ['sh', '-c', `${command} --stable-for 0s --json`, rollwright.executable];
    const { code, stdout, stderr } = await shell.run(words, { cwd: EXAMPLE, env: { PASSWORD } });
    expect(code, stderr).toBe(0);
    expect(stdout + stderr).not.toContain(atob((await cluster.get('secrets', 'shop')).data.PASSWORD));
    return changesOf(JSON.parse(stdout));
  };
  expect(await ship('a-fixed-one')).toEqual(['created Deployment/shop', 'created Secret/shop']);
  expect(await ship('a-fixed-one')).toEqual([]);
  expect(await ship('')).toEqual([
    'configured Deployment/shop',
    'configured Secret/shop',
    'created Job/shop-migration',
  ]);
});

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
  });
}
