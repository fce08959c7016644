import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { test } from '../../support/fixture.js';
import { configMap, crashing, deployment } from '../../support/objects.js';

const commandsIn = (text: string) => text.split('\n').filter((line) => line.trimStart().startsWith('::'));

test('in GitHub Actions a failure becomes annotations and a summary, and a log line cannot become a command', async ({
  files,
  rollwright,
}) => {
  const summary = files.write('summary.md', 'from an earlier command\n');
  const env = { GITHUB_ACTIONS: 'true', GITHUB_STEP_SUMMARY: summary };
  const file = files.manifest(deployment('web', { replicas: 1, container: crashing('::add-mask::100% ``` <b>') }));
  const { report, stderr } = await rollwright.json(['deploy', '-f', file, '--max-restarts', '1'], { env });

  expect(report.outcome).toBe('failed');
  expect(commandsIn(stderr)).toEqual([
    expect.stringMatching(
      /^::error title=deployment\/web%3A CrashLoop::exited with code 1.*%0A::add-mask::100%25 ``` <b>%0AHint: /,
    ),
    expect.stringMatching(/^::error title=rollwright%3A failed::deployment\/web failed.*rolled back$/),
  ]);
  const markdown = readFileSync(summary, 'utf8');
  expect(markdown).toMatch(/^from an earlier command\n### rollwright deploy: failed\n/);
  expect(markdown).toContain('\n````text\n::add-mask::100% ``` <b>\n````\n');
  expect(markdown).toMatch(/^- ` deployment\/web in test-\w+ ` revision 1 \*\*failed\*\*/m);
});

test("the summary keeps text whole, so that the runner's masks match", async ({ files, rollwright }) => {
  const env = { GITHUB_ACTIONS: 'true', GITHUB_STEP_SUMMARY: files.write('summary.md', '') };
  const check = 'exit 1 # ghp_a$b|c`d';
  await rollwright.ends('failed', ['deploy', '-f', files.manifest(configMap('a', {})), '--check', check], { env });
  const markdown = readFileSync(env.GITHUB_STEP_SUMMARY, 'utf8');
  expect(markdown.match(/ghp/g).length).toBe(markdown.split('ghp_a$b|c`d').length - 1);
  expect(markdown).toMatch(/\*\*CheckFailed\*\* .*: `` the check .* ``$/m);
});

test('an invalid file is annotated at its line, and only in GitHub Actions', async ({ files, rollwright }) => {
  files.write('bad.yaml', 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndatta: {}\n');
  const annotated = await rollwright.run('deploy -f bad.yaml', { env: { GITHUB_ACTIONS: 'true' } });
  expect(commandsIn(annotated.stderr)).toEqual([
    expect.stringMatching(/^::error title=[^,]+,file=bad.yaml,line=5::.*datta/),
  ]);
  expect(commandsIn((await rollwright.run('deploy -f bad.yaml')).stderr)).toEqual([]);
});

test('the commands of the example pipelines run', async ({ cluster, files, rollwright }) => {
  const github = parse(readFileSync('examples/ci/github-actions.yml', 'utf8')).jobs.deploy.steps.map(({ run }) => run);
  const gitlab = Object.values(parse(readFileSync('examples/ci/gitlab-ci.yml', 'utf8'))).flatMap(
    ({ script }) => script,
  );
  const commands = new Set([...github, ...gitlab].filter((command) => command?.startsWith('rollwright ')));
  expect(commands.size).toBe(3);

  await cluster.settle(deployment('web'));
  files.write(
    'k8s/shop.json',
    JSON.stringify({
      kind: 'List',
      apiVersion: 'v1',
      items: [configMap('new', {}), deployment('web', { image: 'web:2' })],
    }),
  );
  const images = [];
  for (const command of commands) {
    const hold = command.includes('--steps') ? ' --hold 0s' : '';
    await rollwright.ends('complete', `${command.slice('rollwright '.length)} --stable-for 0s${hold}`);
    images.push((await cluster.get('deployments', 'web')).spec.template.spec.containers[0].image);
  }
  expect(images).toEqual(['web:1', 'web:2', 'web:1']);
});
