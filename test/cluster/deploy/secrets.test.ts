import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { deploy, idleDeployment, idleStatefulSet } from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';
import { claimTemplate, deployment, job, running, secret } from '../../support/objects.js';
import { causeOf } from '../../support/verdicts.js';

const reading = (...names: string[]) => ({ envFrom: names.map((name) => ({ secretRef: { name } })) });

function expectNoneOf(values: string[], { stdout, stderr }) {
  for (const value of values.flatMap((text) => [text, btoa(text)])) expect(stdout + stderr).not.toContain(value);
}

test('a changed Secret rolls its readers, warns where they have volumes, and is never shown', async ({
  cluster,
  files,
  rollwright,
}) => {
  const release = (password: string) =>
    files.manifest(
      secret('login', { password, user: 'same-user' }),
      idleStatefulSet('db', { container: reading('login'), volumeClaimTemplates: [claimTemplate('data')] }),
      idleDeployment('reader', { container: reading('login') }),
      idleDeployment('stranger'),
    );
  await cluster.kubectl(['apply', '-f', release('old-password')]);
  for (const flags of [['--dry-run'], []]) {
    const result = await rollwright.json(deploy(release('new-password'), ...flags));
    expectNoneOf(['old-password', 'new-password', 'same-user'], result);
    expect(result.report.outcome).toBe('complete');
    expect(result.report.changes.map(({ name }) => name).sort()).toEqual(['db', 'login', 'reader']);
    expect(result.report.warnings).toEqual([expect.stringMatching(/secret\/login changes, and statefulset\/db/)]);
  }
});

test("a pod's log does not give away a Secret, in the files or not", async ({ cluster, files, rollwright }) => {
  await cluster.apply(secret('outside', { OUTSIDE: 'value-from-outside' }));
  const script = 'echo $OUTSIDE; echo $URL | cut -d: -f3 | cut -d@ -f1; exit 1';
  const file = files.manifest(
    secret('inside', { URL: 'postgres://app:part-of-a-url@db/shop' }),
    job('chatty', script, { container: reading('inside', 'outside') }),
  );
  const result = await rollwright.json(deploy(file));
  expectNoneOf(['value-from-outside', 'part-of-a-url'], result);
  expect(causeOf(result.report, 'chatty').logs).toEqual(['[redacted]', '[redacted]']);
});

test('a refusal of a Secret does not quote it', async ({ files, rollwright }) => {
  const faults = [
    {
      ...secret('login', { '.dockerconfigjson': '{"auths": 918273645}' }),
      type: 'kubernetes.io/dockerconfigjson',
      immutable: 'maybe',
    },
    { ...secret('login', {}), data: { pin: '918273645' } },
    { ...secret('login', {}), stringData: { pin: 918273645 } },
    { ...secret('login', {}), stringdata: { pin: '918273645' } },
    secret('login', { 'bad key': '918273645' }),
  ];
  for (const fault of faults) {
    const result = await rollwright.json(deploy(files.manifest(fault)));
    expect(result.report.outcome).toBe('invalid');
    expectNoneOf(['918273645'], result);
  }
});

test('no verb shows a long Secret from a crash log, and one that may not read it says so', async ({
  cluster,
  files,
  rollwright,
  proxy,
}) => {
  const TOKEN = randomBytes(300).toString('hex');
  const container = { ...reading('auth'), ...running('echo "refused $TOKEN" | tee /dev/termination-log; exit 1') };
  const file = files.manifest(secret('auth', { TOKEN }), deployment('web', { replicas: 1, container }));
  const expectRedacted = async (words: string) => {
    const result = await rollwright.json(`${words} --max-restarts 1`);
    expectNoneOf([TOKEN.slice(0, 12)], result);
    expect(causeOf(result.report, 'web').logs).toEqual(['refused [redacted]']);
  };
  await expectRedacted(`deploy -f ${file} --rollback=false`);
  for (const words of ['status deployment/web', 'restart deployment/web --wait', 'undo deployment/web --to-revision 1'])
    await expectRedacted(words);

  proxy.inject({ path: /secrets/ }, { status: 403 });
  const { warnings } = await rollwright.ends('failed', 'status deployment/web --max-restarts 1', proxy.via);
  expect(warnings).toEqual([expect.stringMatching(/secret\/auth could not be redacted/)]);
  await cluster.delete('deployments', 'web');
});
