import assert from 'node:assert/strict';
import { test } from 'vitest';
import { runCommand } from '../../../src/deploy/checks/command.js';
import { parseHttpTarget } from '../../../src/deploy/checks/http.js';

const run = (command: string) =>
  runCommand(command, { variables: { ROLLWRIGHT_PODS: 'a b' }, folder: '' }, new AbortController().signal, () => {});

test("a path's spaces and line ends cannot break the request, and its escapes stay", () => {
  const paths = ['80', 'http/a b?x=%20#y', '80/\r\nHost: é'].map((text) => parseHttpTarget(text).path);
  assert.deepEqual(paths, ['/', '/a%20b?x=%20%23y', '/%0D%0AHost:%20%C3%A9']);
});

test('what is not PORT/PATH is refused', () => {
  for (const text of ['', '/healthz', '0/', '65536/', 'http://web/', '80healthz'])
    assert.throws(() => parseHttpTarget(text), /is not an HTTP check/);
});

test('a command passes though it leaves a process behind, or waits for its own', async () => {
  assert.deepEqual(await run('sleep 60 & echo $ROLLWRIGHT_PODS'), { output: 'a b\n' });
  assert.deepEqual(await run('true & wait'), { output: '' });
});

test('a command that is missing or is killed fails, and endless output is cut', async () => {
  assert.equal((await run('no-such-program')).exitCode, 127);
  assert.equal((await run('kill -9 $$')).failure, 'was ended by SIGKILL');
  assert.equal((await run('yes | head -c 1000000')).output.length, 64 * 1024);
});
