import assert from 'node:assert/strict';
import type { Finished, RunOptions, Shell } from './shell.js';

// Written out here, not imported, so that a change to the product's table fails the tests.
const EXIT_CODES = {
  complete: 0,
  failed: 1,
  differs: 1,
  invalid: 2,
  progressing: 3,
  blocked: 3,
  superseded: 4,
  unknown: 5,
  'rollback-incomplete': 6,
};

/** A string is split at spaces, so paths and other free text go in a list. */
type Words = string | string[];

export type Rollwright = ReturnType<typeof rollwrightIn>;

const split = (words: Words) => (typeof words === 'string' ? words.split(' ').filter(Boolean) : words);

export function rollwrightIn(shell: Shell, executable: string) {
  function start(words: Words, options?: RunOptions) {
    const args = split(words);
    const running = shell.start([process.execPath, executable, ...args], options);
    const finished = running.finished.then((result) => ({
      ...result,
      report: args.includes('--json') && !result.signal ? readReport(args, result) : undefined,
    }));
    // The test sees a bad report when it awaits this, which may be much later.
    finished.catch(() => {});
    return { ...running, finished };
  }

  const run = (words: Words, options?: RunOptions) => start(words, options).finished;
  const json = (words: Words, options?: RunOptions) => run([...split(words), '--json'], options);

  return {
    executable,
    library: executable.replace(/rollwright\.js$/, 'index.mjs'),
    start,
    run,
    json,
    /** Runs with --json, asserts the outcome, and returns the report. */
    async ends(outcome: keyof typeof EXIT_CODES, words: Words, options?: RunOptions) {
      const result = await json(words, options);
      assert.equal(result.report?.outcome, outcome, `not ${outcome}: ${transcript(split(words), result)}`);
      return result.report;
    },
  };
}

function readReport(args: string[], result: Finished) {
  const report = parse(args, result);
  assert.equal(typeof report.message, 'string', `the report has no message: ${transcript(args, result)}`);
  assert.equal(result.code, EXIT_CODES[report.outcome], `exit code and outcome differ: ${transcript(args, result)}`);
  return report;
}

function parse(args: string[], result: Finished) {
  try {
    return JSON.parse(result.stdout);
  } catch {
    assert.fail(`stdout is not one JSON document: ${transcript(args, result)}`);
  }
}

function transcript(args: string[], { code, signal, stdout, stderr }: Finished) {
  return `rollwright ${args.join(' ')} ended with ${code ?? signal}\n${stderr}${stdout}`;
}
