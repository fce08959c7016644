import { describe, expect, test } from 'vitest';
import { COMMANDS } from '../../../src/cli/commands.js';
import { helpText } from '../../../src/cli/help.js';
import { flagsOf, interpret, isSet, split } from '../../../src/cli/parse.js';

const program = { name: 'rollwright', version: '1.0.0', commands: COMMANDS };
const wordsOf = (line: string) => split(program, line.split(' ').filter(Boolean));
const parse = (line: string) => interpret(program, wordsOf(line));

describe('flags', () => {
  test.each([
    '-n x status',
    'status -n=x',
    'status -nx',
    '--namespace=x rollout status',
    'rollout --namespace x status',
  ])('the namespace is found in: %s', (line) =>
    expect(parse(line)).toMatchObject({ command: { name: 'status' }, connection: { namespace: 'x' } }),
  );

  test.each([
    ['status -w deploy/web', { watch: true }],
    ['status --watch deploy/web', { watch: true }],
    ['status -w=false deploy/web', { watch: false }],
    ['status -Aw=f deploy/web', { allNamespaces: true, watch: false }],
    ['status --watch --watch=0 deploy/web', { watch: false }],
    ['status -la=b deploy/web', { selector: 'a=b' }],
    ['status -l=a=b deploy/web', { selector: 'a=b' }],
    ['status --timeout 1m30s --max-restarts=0 deploy/web', { timeout: 90_000, maxRestarts: 0 }],
    ['undo --dry-run deploy/web', { dryRun: true }],
    ['undo --dry-run=none deploy/web', { dryRun: false }],
    ['undo --dry-run=false deploy/web', { dryRun: false }],
    ['undo --dry-run=client deploy/web', { dryRun: 'client' }],
    ['undo -ojson deploy/web', { output: 'json' }],
    ['undo -o=yaml deploy/web', { output: 'yaml' }],
    ['undo -ojsonpath={.a} deploy/web', { output: 'jsonpath={.a}' }],
    ['history --diff deploy/web', { diff: true }],
    ['history --diff=2..5 deploy/web', { diff: { from: 2, to: 5 } }],
    ['history --diff=2.. deploy/web', { diff: { from: 2, to: undefined } }],
    ['restart -v 6 --cache-dir /x --match-server-version deploy/web', {}],
  ])('%s keeps its target', (line, flags) => {
    const request = parse(line);
    expect([request.operands, request.flags]).toEqual([['deploy/web'], flags]);
  });

  test.each([
    ['undo deployment --dry-run server', ['deployment', 'server']],
    ['upgrade start --dry-run server', ['server']],
  ])('a name may look like the value of the flag before it: %s', (line, operands) =>
    expect(parse(line)).toMatchObject({ operands, flags: { dryRun: true } }),
  );

  test('lists repeat, and only files and steps split at commas', () => {
    const request = parse('deploy -f a,b -f - --steps 1,50% --check x,y --check z --as-group g,h --as-group i');
    expect(request.flags).toEqual({ filenames: ['a', 'b', '-'], steps: ['1', '50%'], check: ['x,y', 'z'] });
    expect(request.connection).toEqual({ asGroup: ['g,h', 'i'] });
  });

  test('a bare --request-timeout is in seconds', () => {
    expect(parse('status --request-timeout 5').connection).toEqual({ requestTimeout: 5000 });
  });

  test('a name or letter means the same in every command, as flags are split before the command is known', () => {
    const flags = COMMANDS.flatMap(flagsOf);
    for (const flag of flags) {
      for (const other of flags.filter(({ name, short }) => name === flag.name || (short && short === flag.short))) {
        expect([other.name, other.short, Boolean(other.value)]).toEqual([flag.name, flag.short, Boolean(flag.value)]);
      }
    }
  });

  test('every example in the help parses as its own command', () => {
    for (const command of COMMANDS) {
      for (const [, words] of command.examples) expect(parse(words.replace(/ >.*/, '')).command).toBe(command);
    }
  });
});

describe('mistakes', () => {
  test.each([
    ['stauts', 'there is no command "stauts"; did you mean status?'],
    ['rollback deploy/web', 'did you mean undo?'],
    ['status --timout 5s', 'status has no flag --timout; did you mean --timeout?'],
    ['upgrade', 'upgrade takes one of start, status, switch, rollback, commit; see rollwright upgrade --help'],
    ['status --dry-run', 'status has no flag --dry-run; see rollwright status --help'],
    ['status --constructor', 'status has no flag --constructor'],
    ['status --timeout 5', '--timeout takes a duration such as 90s, 5m or 1m30s, not "5"'],
    ['status --timeout', '--timeout needs a value'],
    ['status --revision -1', '--revision takes a whole number from 0 up, not "-1"'],
    ['status -w=no', '--watch takes true or false, not "no"'],
    ['undo --dry-run=', '--dry-run takes none, client, server, true or false, not ""'],
    ['history --diff=1', '--diff takes two revisions'],
    ['deploy -f a --check=', '--check takes COMMAND'],
    ['deploy k8s/', 'deploy takes only flags, not "k8s/"; a file goes after -f'],
    ['deploy -f a --rollback false', '--rollback takes its value after "=", as in --rollback=false'],
    ['status -w false', 'as in --watch=false'],
    ['undo deploy/web --dry-run server', 'as in --dry-run=server'],
    ['history --diff 2..5 deploy/web', 'as in --diff=2..5'],
    ['status deploy/web -o json', 'status has no flag -o; --json prints its report'],
    ['--json', 'name a command'],
  ])('%s is refused', (line, message) => expect(() => parse(line)).toThrow(message));

  test.each(['--tokn hunter2 status', 'status --tokn=hunter2', 'deploy --pasword hunter2'])(
    'the value of the mistyped flag is not repeated: %s',
    (line) => expect(() => parse(line)).toThrow(/^(?!.*hunter2).* has no flag/),
  );

  test('--json is seen among mistakes, but not as the value of another flag', () => {
    expect(isSet(wordsOf('nonsense --what --json'), 'json')).toBe(true);
    expect(isSet(wordsOf('deploy --check --json'), 'json')).toBe(false);
    expect(isSet(wordsOf('status --json=false'), 'json')).toBe(false);
  });
});

test.each(['undo -h', 'help undo', '--help undo deploy/web'])('%s asks for the help of undo', (line) => {
  expect(parse(line)).toMatchObject({ type: 'help', command: { name: 'undo' } });
});

test.each(['upgrade --help', 'help upgrade', 'upgrade strat -h'])(
  '%s lists the subcommands of upgrade alone',
  (line) => {
    const request = parse(line);
    const help = helpText(program, request.type === 'help' ? request.group : undefined, 100);
    expect(help).toMatch(/^Usage: rollwright upgrade COMMAND /);
    expect(help.match(/(?<=^ {2})\w+(?= {2})/gm)).toEqual(['start', 'status', 'switch', 'rollback', 'commit']);
  },
);

test('a subcommand keeps its own help', () => {
  expect(parse('upgrade start -h')).toMatchObject({ type: 'help', command: { name: 'upgrade start' } });
});
