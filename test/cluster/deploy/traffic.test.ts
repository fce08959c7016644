import assert from 'node:assert/strict';
import { test } from '../../support/fixture.js';
import { deployment, job, neverReady, service } from '../../support/objects.js';

const REQUESTS =
  'for i in $(seq 1500); do timeout 10 wget -qO- "http://$WEB_SERVICE_HOST" || echo FAILED; sleep 0.1; done';

const web = (image: string, container = {}, spec = {}) =>
  deployment('web', {
    image,
    container: { lifecycle: { preStop: { exec: { command: ['sleep', '5'] } } }, ...container },
    pod: { terminationGracePeriodSeconds: 10 },
    ...spec,
  });

const RELEASES = {
  'never gets ready': { bad: web('web:2', neverReady(), { progressDeadlineSeconds: 15 }), flags: '', answers: ['v1'] },
  'rolls out and fails its check': { bad: web('web:2'), flags: '--check false', answers: ['v1', 'v2'] },
};

for (const [name, { bad, flags, answers }] of Object.entries(RELEASES)) {
  test(`no request fails while a release that ${name} is deployed and rolled back`, async ({
    cluster,
    rollwright,
    files,
  }) => {
    await cluster.settle(service('web'), web('web:1'));
    await cluster.apply(job('client', `trap exit TERM; ${REQUESTS}`));
    const heard = async () => {
      const [{ metadata }] = await cluster.pods('client');
      const log = await cluster.request('GET', `/api/v1/namespaces/${cluster.namespace}/pods/${metadata.name}/log`);
      return log.trim().split('\n');
    };
    await cluster.until('a first answer', async () => (await heard()).at(-1) === 'v1');
    const before = (await heard()).length;

    const report = await rollwright.ends(
      'failed',
      `deploy -f ${files.manifest(service('web'), bad)} --stable-for 1s ${flags}`,
    );
    assert.ok(report.rolledBack);
    const during = (await heard()).length;
    await cluster.until('more requests', async () => (await heard()).length > during + 5);
    const lines = (await heard()).slice(before);
    assert.deepEqual([...new Set(lines)].sort(), answers);
    assert.ok(lines.length > 30, `only ${lines.length} requests`);
    assert.equal(lines.at(-1), 'v1');
  });
}
