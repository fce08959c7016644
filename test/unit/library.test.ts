import { expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { kubeconfig } from './kube/connection/stage.js';

const nowhere = () => connect(kubeconfig({ server: 'https://127.0.0.1:1' }));

test.each([['deploy/web'], [['deploy/web']]])('rejects %j in place of options', async (targets) => {
  await expect(nowhere().status(targets)).rejects.toThrow(/options must be an object/);
});

test.each(Object.keys(nowhere()))('%s rejects a misspelt option', async (verb) => {
  await expect(nowhere()[verb]({ dryrun: true })).rejects.toStrictEqual(new TypeError('there is no option "dryrun"'));
});

test.each(['onObject', 'onRelease'])("the command's own hook %s is not an option", async (hook) => {
  await expect(nowhere().deploy({ [hook]() {} })).rejects.toThrow(`there is no option "${hook}"`);
});

test.each([
  ['restart', { targets: ['deploy/web'] }],
  ['pause', { targets: ['deploy/web'] }],
  ['resume', { targets: ['deploy/web'] }],
  ['upgrade', { action: 'switch', name: 'cache' }],
  ['upgrade', { action: 'rollback', name: 'cache' }],
  ['upgrade', { action: 'commit', name: 'cache', deleteVolumes: true }],
])('%s %j refuses a dry run, rather than write', async (verb, options) => {
  const call = (dryRun) => nowhere()[verb]({ ...options, namespace: 'Bad', dryRun });
  await expect(call(true)).rejects.toThrow(/has no dry run/);
  expect((await call(false)).message).toMatch(/"Bad" is not a namespace name/);
});

test('connect throws on a misspelt option', () => {
  expect(() => connect({ contxt: 'staging' })).toThrow(new TypeError('there is no option "contxt"'));
});

test('a verb ignores the options of another', async () => {
  const { message } = await nowhere().history({ targets: ['deploy/web'], namespace: 'Bad', prune: true });
  expect(message).toMatch(/"Bad" is not a namespace name/);
});
