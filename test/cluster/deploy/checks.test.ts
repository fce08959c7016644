import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expireLease, modeOf, settings, ship } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { configMap, deployment, running } from '../../support/objects.js';

const CGI = `mkdir /data/cgi-bin; cd /data/cgi-bin; echo ok > '/data/a b'
printf '#!/bin/sh\\nsleep 60' > hang
printf '#!/bin/sh\\n[ "$QUERY_STRING" = "a=1&b=x%%20y" ] && printf "HTTP/1.0 200 OK\\\\r\\\\n\\\\r\\\\n" || printf "HTTP/1.0 500 Bad\\\\r\\\\n\\\\r\\\\nwrong query"' > query
chmod +x *; trap exit TERM; httpd -p 8080 -h /data; sleep 3600 & wait`;
const web = (options = {}) =>
  deployment('web', {
    replicas: 1,
    container: { ...running(CGI), ports: [{ name: 'http', containerPort: 8080 }] },
    ...options,
  });
const causeOf = ({ workloads }) => workloads[0].causes[0];

test('an HTTP check passes on a 2xx from each pod, and else says what came', async ({ cluster, rollwright, files }) => {
  const check = (...texts: string[]) => ship(files, [web()], ...texts.flatMap((text) => ['--check-http', text]));
  await rollwright.ends('complete', check('8080', 'http/a b', '8080/cgi-bin/query?a=1&b=x y'));
  const [{ metadata }] = await cluster.pods('web');
  const wrong = causeOf(await rollwright.ends('failed', check('8080/', 'http/cgi-bin/query?a=2')));
  assert.deepEqual([wrong.code, wrong.pod, wrong.logs], ['CheckFailed', metadata.name, ['wrong query']]);
  assert.match(wrong.message, /got 500/);
  assert.match(causeOf(await rollwright.ends('failed', check('9090/'))).message, /nothing listens on port 9090/);
  const hanging = await rollwright.ends('failed', [...check('8080/cgi-bin/hang'), '--check-timeout', '1s']);
  assert.match(causeOf(hanging).message, /did not finish within 1s/);
  assert.match(
    (await rollwright.ends('invalid', check('admin/'))).message,
    /no workload in the files has a port admin/,
  );

  const worker = deployment('worker', { replicas: 0 });
  const unasked = await rollwright.ends('failed', ship(files, [web(), worker], '--check-http', 'http/missing'));
  assert.match(causeOf(unasked).message, /got 404/);
});

test('a command gets the updated pods, and its output is in the report', async ({ cluster, rollwright, files }) => {
  const [old, other] = [deployment('web', { replicas: 1 }), deployment('other', { replicas: 1 })];
  await cluster.settle(old, other);
  const check = 'echo "$ROLLWRIGHT_PODS"; sleep 0.1; echo no good >&2; exit 3';
  const report = await rollwright.ends(
    'failed',
    ship(files, [web({ replicas: 2 }), other], '--check', 'true', '--check', check),
  );
  const { code, exitCode, logs } = causeOf(report);
  assert.deepEqual([report.rolledBack, code, exitCode, logs[1]], [true, 'CheckFailed', 3, 'no good']);
  assert.match(logs[0], /^web-\S+ web-\S+$/);
});

test('a hanging command and its children end at the time limit, and when the deploy is killed', async ({
  cluster,
  rollwright,
  files,
}) => {
  const pidFile = join(files.dir, 'pid');
  const check = `echo begun; sleep 170 & echo $! > ${pidFile}; echo >&2; wait`;
  const untilEnded = () => {
    const stat = `/proc/${readFileSync(pidFile, 'utf8').trim()}/stat`;
    return cluster.until('the child to end', () => !existsSync(stat) || /\) Z /.test(readFileSync(stat, 'utf8')), 10);
  };
  const cause = causeOf(
    await rollwright.ends('failed', ship(files, [settings('a')], '--check', check, '--check-timeout', '2s')),
  );
  assert.match(cause.message, /did not finish within 2s/);
  assert.deepEqual(cause.logs, ['begun']);
  await untilEnded();

  files.write('pid', '');
  const deploy = rollwright.start(ship(files, [settings('a')], '--check', check));
  await cluster.until('the child', () => readFileSync(pidFile, 'utf8').trim());
  deploy.kill('SIGKILL');
  await untilEnded();
});

test('a check that fails because its pod was evicted is run again', async ({ rollwright, files }) => {
  const check = '[ -e evicted ] || { touch evicted; kubectl delete pod $ROLLWRIGHT_PODS; false; }';
  await rollwright.ends('complete', ship(files, [web()], '--check', check));
});

test('a check that fails in an outage is run again, or is unknown', async ({ cluster, rollwright, files, proxy }) => {
  await rollwright.ends('complete', ship(files, [settings('a')]));
  const failingInOutage = async (mode: string, grace: string) => {
    const check = `[ -e ${mode} ] || { touch ${mode}; until [ -e ${mode}-cut ]; do sleep 0.1; done; false; }`;
    const deploy = rollwright.start(
      ship(files, [settings(mode)], '--check', check, '--grace', grace, '--json'),
      proxy.via,
    );
    await cluster.until('the check', () => existsSync(join(files.dir, mode)));
    const outage = proxy.outage();
    files.write(`${mode}-cut`, '');
    await deploy.printed(/API server was away/);
    return { outage, finished: deploy.finished };
  };
  const brief = await failingInOutage('b', '60s');
  brief.outage.lift();
  assert.equal((await brief.finished).report.outcome, 'complete');

  const long = await failingInOutage('c', '1s');
  assert.deepEqual([(await long.finished).report.outcome, await modeOf(cluster)], ['unknown', 'c']);
  long.outage.lift();
  await expireLease(cluster);

  proxy.inject({ path: /portforward/ }, { status: 503 });
  await rollwright.ends('unknown', ship(files, [web()], '--check-http', '8080/', '--grace', '2s'), proxy.via);
  await cluster.expectImages('web', ['web:1']);
});

test("a command's kubectl reaches the cluster and namespace of the deploy, not the current context", async ({
  files,
  rollwright,
  namespace,
  sandbox,
}) => {
  const KUBECONFIG = files.kubeconfig(({ config, cluster, context }) => {
    config.clusters.push({ name: 'prod', cluster: { ...cluster } });
    config.contexts.push({ name: 'prod', context: { ...context, cluster: 'prod', namespace: 'default' } });
    cluster.server = 'https://127.0.0.1:1';
  });
  const check = `kubectl get configmap "$ROLLWRIGHT_RELEASE" && [ "$ROLLWRIGHT_NAMESPACE" = ${namespace} ]`;
  const words = ['deploy', '-f', files.manifest(configMap('probe', {})), '-n', namespace, '--check', check];
  for (const flags of [
    ['--context', 'prod'],
    ['--server', sandbox.server],
  ])
    await rollwright.ends('complete', [...words, ...flags], { env: { KUBECONFIG } });
});
