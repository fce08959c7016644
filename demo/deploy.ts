import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DemoFailure, type Stage } from './stage.js';

/** Puts shop.yaml in the stage's folder. */
export async function writeRelease({ folder }: Stage, which: 'good' | 'crashing'): Promise<void> {
  const good = await readFile('demo/shop.yaml', 'utf8');
  const crashing = good.replace('web:1', 'web:2').replace('DATABASE_URL:', 'DATABASE_URI:');
  await writeFile(join(folder, 'shop.yaml'), { good, crashing }[which]);
}

/** Ships a good release and a crashing one, while a pod keeps asking the Service. */
export async function showDeploy(stage: Stage): Promise<void> {
  await writeRelease(stage, 'good');
  stage.say('A good release: a ConfigMap, a Service and three pods.');
  await stage.rollwright('deploy -f shop.yaml');

  stage.say('From now on a pod in the cluster asks the Service many times a second.');
  await stage.kubectl('apply', '-f', 'demo/visitor.yaml');
  await stage.kubectl('wait', 'pod/visitor', '--for=condition=Ready', '--timeout=60s');

  stage.say('The next release has a new image, and a misspelt key in its ConfigMap.');
  await writeRelease(stage, 'crashing');
  await stage.rollwright('deploy -f shop.yaml', 1);

  stage.say('The image and the ConfigMap are both back, and the history remembers.');
  await stage.rollwright('history deployment/web');
  const settings = await stage.kubectl('get', 'configmap/settings', '-o', 'jsonpath={.data}');
  console.log(`configmap/settings: ${settings}`);
  if (!settings.includes('DATABASE_URL')) throw new DemoFailure('the ConfigMap was not restored');

  stage.say('What the visitor saw:');
  const phase = await stage.kubectl('get', 'pod/visitor', '-o', 'jsonpath={.status.phase}');
  const answers = (await stage.kubectl('logs', 'visitor')).split('\n').filter(Boolean);
  const wrong = answers.filter((answer) => answer !== 'v1');
  console.log(`${answers.length} requests, ${answers.length - wrong.length} answered by v1, ${wrong.length} failed`);
  if (phase !== 'Running' || answers.length === 0) throw new DemoFailure('the visitor did not ask throughout');
  if (wrong.length > 0) throw new DemoFailure('the Service did not answer throughout');
  await stage.kubectl('delete', 'pod/visitor');
}
