import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { idleDeployment } from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';
import { configMap, crashing, deployment } from '../../support/objects.js';

const homeless = (name: string) => deployment(name, { replicas: 1, pod: { nodeSelector: { no: 'node' } } });

/** Puts the command on the PATH under both its names, and gives a way to run bash scripts there. */
function installed({ files, shell, rollwright }) {
  const bin = join(files.dir, 'bin');
  mkdirSync(bin);
  chmodSync(rollwright.executable, 0o755);
  for (const name of ['rollwright', 'kubectl-rollwright']) symlinkSync(rollwright.executable, join(bin, name));
  return (script: string) => shell.run(['bash', '-c', script], { env: { PATH: `${bin}:${shell.env.PATH}` } });
}

test('a failure goes to stdout with its log escaped, and progress to stderr', async ({
  cluster,
  rollwright,
  expect,
}) => {
  await cluster.apply(deployment('web', { replicas: 1, container: crashing('::error::\x1b[2Jno database') }));
  const { code, stdout, stderr } = await rollwright.run('status deploy/web --max-restarts 1');
  expect(code).toBe(1);
  expect(stdout).toMatch(/^✗ deployment\/web revision 1 failed.*\n {2}CrashLoop: .*\n {4}pod web-\S+, container app\n/);
  expect(stdout).toContain('│ ::error::\\x1b[2Jno database\n    Hint: ');
  expect(stderr).toContain('deployment/web: CrashLoop');
  expect(stdout + stderr).not.toContain('\x1b');
});

test('says that a check which kubectl would make is not made', async ({ rollwright, expect }) => {
  const { code, stderr } = await rollwright.run('pods --warnings-as-errors --match-server-version=false');
  expect(code).toBe(0);
  expect(stderr.match(/^warning: \S+ has no effect/gm)).toEqual(['warning: --warnings-as-errors has no effect']);
});

test('bad usage is one line on stderr, or a report, and a bad -o changes nothing', async ({
  cluster,
  rollwright,
  expect,
}) => {
  await cluster.settle(idleDeployment('web'));
  expect(await rollwright.run('status deploy/wbe --timout 1s')).toMatchObject({
    code: 2,
    stdout: '',
    stderr: 'error: status has no flag --timout; did you mean --timeout?\n',
  });
  await rollwright.ends('invalid', 'stauts');
  await rollwright.ends('invalid', 'restart deploy/web -o name');
  for (const format of ['wide', 'jsonpath={.a[', 'go-template={{.kind}}']) {
    expect((await rollwright.run(['restart', 'deploy/web', '-o', format])).code).toBe(2);
  }
  expect((await cluster.get('deployments', 'web')).metadata.generation).toBe(1);
});

test('an unexpected exception is unknown, with a stack only on request', async ({
  cluster,
  files,
  rollwright,
  expect,
}) => {
  await cluster.apply(homeless('web'));
  const bomb = files.write('bomb.cjs', "process.on('SIGUSR2', () => { throw new Error('boom'); });");
  for (const ROLLWRIGHT_DEBUG of [undefined, '1']) {
    const running = rollwright.start('status deploy/web --json', {
      env: { NODE_OPTIONS: `--require ${bomb}`, ROLLWRIGHT_DEBUG },
    });
    await running.printed(/deployment\/web: /);
    running.kill('SIGUSR2');
    const { report, stderr } = await running.finished;
    expect(report).toMatchObject({ outcome: 'unknown', message: expect.stringContaining('boom') });
    expect(stderr.includes('bomb.cjs')).toBe(Boolean(ROLLWRIGHT_DEBUG));
  }
});

test('a signal ends a wait with 128 plus its number, and says what was done', async ({
  cluster,
  shell,
  rollwright,
  expect,
}) => {
  await cluster.apply(homeless('web'));
  for (const [signal, exitCode] of [
    ['SIGINT', 130],
    ['SIGTERM', 143],
  ] as const) {
    const running = shell.start([process.execPath, rollwright.executable, 'restart', 'deploy/web', '--wait', '--json']);
    await running.printed(/deployment\/web: /);
    running.kill(signal);
    const { code, stdout, stderr } = await running.finished;
    expect(code).toBe(exitCode);
    expect(JSON.parse(stdout)).toMatchObject({ outcome: 'unknown', changes: [{ action: 'restarted' }] });
    expect(JSON.parse(stdout).message).toBe(`interrupted by ${signal} (done so far: deployment/web restarted)`);
    expect(stderr).not.toMatch(/^ +at /m);
  }
});

test('closed pipes change no exit code, a full disk does, and a slow reader gets everything', async ({
  cluster,
  files,
  shell,
  rollwright,
  expect,
}) => {
  const bash = installed({ files, shell, rollwright });
  const value = 'x'.repeat(100_000);
  await cluster.settle(idleDeployment('big', { container: { env: [{ name: 'BIG', value }] } }));
  await cluster.apply(homeless('web'));
  const codeOf = async (words: string) => (await bash(`set -o pipefail; rollwright ${words} 2>&1 | true`)).code;
  expect(await codeOf('status deploy/web --timeout 2s')).toBe(3);
  expect(await codeOf('history deploy/big --revision 1')).toBe(0);
  expect(await codeOf('pods -w')).toBe(0);
  const full = await bash('rollwright history deploy/big --json >/dev/full');
  expect([full.code, full.stderr]).toEqual([5, expect.stringMatching(/the report could not be written: ENOSPC/)]);
  const { stdout } = await bash('rollwright history deploy/big --revision 1 --json | (sleep 2; cat)');
  expect(JSON.parse(stdout).revisions[0].template.spec.containers[0].env[0].value).toBe(value);
});

test('pods -w prints each change under one heading', async ({ cluster, rollwright, expect }) => {
  await cluster.apply(homeless('web'));
  const running = rollwright.start('pods deploy/web -w');
  await running.printed(/web-\S+ +0\/1 +Pending/);
  await cluster.patch('deployments', 'web', { spec: { replicas: 0 } });
  await running.printed(/web-\S+ +0\/1 +Deleted/);
  expect(running.output.stdout.match(/^NAME /gm)).toHaveLength(1);
});

test('bash completes from the cluster, and help knows the plugin by its name', async ({
  cluster,
  files,
  shell,
  rollwright,
  expect,
}) => {
  const bash = installed({ files, shell, rollwright });
  await rollwright.ends('complete', [
    'deploy',
    '-f',
    files.manifest(idleDeployment('web'), idleDeployment('worker'), idleDeployment('api')),
  ]);
  const complete = async (line: string, word: string) => {
    const call = `COMP_LINE='${line}'; COMP_POINT=${line.length}; _rollwright rollwright '${word}'`;
    return (await bash(`eval "$(rollwright completion bash)"; ${call}; echo "\${COMPREPLY[*]}"`)).stdout.trim();
  };
  expect(await complete('rollwright undo deploy/w', 'deploy/w')).toBe('deploy/web deploy/worker');
  expect(await complete(`rollwright pods --namespace=${cluster.namespace}`, cluster.namespace)).toBe(cluster.namespace);
  expect(await complete('rollwright undo release/', 'release/')).toBe('release/api');
  expect((await bash('kubectl rollwright undo --help')).stdout).toMatch(/^Usage: kubectl rollwright undo /);
});

test('an interrupted deploy restores, and reports as usual', async ({ cluster, files, rollwright, expect }) => {
  const running = rollwright.start(['deploy', '-f', files.manifest(homeless('web'))]);
  await running.printed(/Unschedulable/);
  running.kill('SIGINT');
  const { code, stdout } = await running.finished;
  expect([code, stdout]).toEqual([1, expect.stringMatching(/release\/web is rolled back\n$/)]);
  expect(await cluster.get('deployments', 'web')).toBeUndefined();
});

test('a second signal ends a deploy at once, and names the way back', async ({ files, rollwright, expect }) => {
  const running = rollwright.start(['deploy', '--release', 'shop', '--json', '-f', files.manifest(homeless('web'))]);
  await running.printed(/Unschedulable/);
  running.kill('SIGTERM');
  running.kill('SIGINT');
  const { report } = await running.finished;
  expect(report).toMatchObject({
    outcome: 'rollback-incomplete',
    message: expect.stringContaining('undo release/shop'),
  });
});

test('a deploy goes on when nobody reads its output', async ({ cluster, files, shell, rollwright, expect }) => {
  const file = files.manifest(configMap('settings', { a: '1' }), idleDeployment('web'));
  const { code } = await installed({ files, shell, rollwright })(
    `set -o pipefail; rollwright deploy -f ${file} 2>&1 | true`,
  );
  expect(code).toBe(0);
  expect(await cluster.get('deployments', 'web')).toBeDefined();
});
