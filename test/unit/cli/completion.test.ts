import { expect, test } from 'vitest';
import { COMMANDS } from '../../../src/cli/commands.js';
import { candidates } from '../../../src/cli/completion/candidates.js';

const program = { name: 'rollwright', version: '', commands: COMMANDS };

async function offered(line: string, lookup = async (what, { namespace = 'here' }) => [`${what}-${namespace}`]) {
  return (await candidates(program, `rollwright ${line}`, lookup)).match(/^[^\t\n]+/gm) ?? [];
}

test.each([
  ['res', ['restart', 'resume']],
  ['_', []],
  ['-n x rollout un', ['undo']],
  ['undo --to', ['--to-revision', '--token']],
  ['undo --cache', []],
  ['undo --dry-run=s', ['--dry-run=server']],
  ['undo -o y', ['yaml']],
  ['undo --to-revision ', []],
  ['pause ', ['deployment/', 'release/']],
  ['status -w sts/', ['sts/sts-here']],
  ['status -n "lab" deploy ', ['deploy-lab']],
  ['status -n ', ['namespaces-here']],
  ['--context=', ['--context=contexts-here']],
  ['deploy -f k', [':files']],
  ['completion z', ['zsh']],
])('"%s" is completed with %j', async (line, words) => expect(await offered(line)).toEqual(words));

test('a name that a shell would act on is not offered, and a failed lookup offers nothing', async () => {
  expect(await offered('status ds ', async () => ['$(id)', 'a b', ':files', 'ok'])).toEqual(['ok']);
  expect(await offered('status ds ', () => Promise.reject(new Error('away')))).toEqual([]);
});
