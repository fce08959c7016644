// Runs every check and test, and ends with one line that counts them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

interface Tally {
  passed: number;
  failed: number;
}

interface VitestReport {
  testResults: { status: string; assertionResults: { status: string; fullName: string }[] }[];
}

const STEPS = [
  { name: 'linter', script: 'lint', run: check },
  { name: 'type checker', script: 'typecheck', run: check },
  { name: 'import rules', script: 'imports', run: check },
  { name: 'unused code', script: 'unused', run: check },
  { name: 'public types', script: 'api', run: check },
  { name: 'unit tests', script: 'test:unit', run: suite },
  { name: 'model checker', script: 'verify', run: inBackground },
  { name: 'cluster tests', script: 'test:cluster', run: suite },
];

async function succeeds(script: string, ...args: string[]): Promise<boolean> {
  const [code] = await once(spawn('npm', ['run', '--silent', script, '--', ...args], { stdio: 'inherit' }), 'exit');
  return code === 0;
}

const tallyOf = (hasPassed: boolean): Tally => ({ passed: Number(hasPassed), failed: Number(!hasPassed) });

async function check(script: string): Promise<Tally> {
  return tallyOf(await succeeds(script));
}

/** It needs the cores for minutes, so it starts with the steps before it, and shows its output in its turn. */
async function inBackground(): Promise<Tally> {
  const { code, output } = await verifying;
  process.stdout.write(output);
  return tallyOf(code === 0);
}

async function quietly(script: string, ...args: string[]): Promise<{ code: number | null; output: string }> {
  const child = spawn('npm', ['run', '--silent', script, '--', ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  return { code, output };
}

async function suite(script: string): Promise<Tally> {
  const folder = mkdtempSync(join(tmpdir(), 'rollwright-results-'));
  const path = join(folder, 'results.json');
  try {
    const flags = ['--allowOnly=false', '--reporter=default', '--reporter=json', `--outputFile.json=${path}`];
    const succeeded = await succeeds(script, ...flags);
    const files = existsSync(path) ? (JSON.parse(readFileSync(path, 'utf8')) as VitestReport).testResults : [];
    const tests = files.flatMap((file) => file.assertionResults);
    const unpassed = tests.filter((test) => test.status !== 'passed');
    for (const { status, fullName } of unpassed) console.log(`${status}: ${fullName}`);
    const unloaded = files.filter((file) => file.status === 'failed' && file.assertionResults.length === 0);
    // A failed setup, an unhandled error or an empty suite fails no single test.
    const atLeast = succeeded && tests.length > 0 ? 0 : 1;
    return { passed: tests.length - unpassed.length, failed: Math.max(unpassed.length + unloaded.length, atLeast) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

if (process.argv.length > 2) {
  console.error('npm test takes no arguments; choose tests with: npm run test:unit (or test:cluster) -- FILTER');
  process.exit(2);
}

const verifying = quietly('verify', '--short');
const total: Tally = { passed: 0, failed: 0 };
const failedSteps: string[] = [];
for (const { name, script, run } of STEPS) {
  console.log(`\n== ${name}`);
  const { passed, failed } = await run(script);
  total.passed += passed;
  total.failed += failed;
  if (failed > 0) failedSteps.push(name);
}
if (failedSteps.length > 0) console.log(`\nFailures in: ${failedSteps.join(', ')}`);
console.log(`\n${total.passed} passed, ${total.failed} failed`);
process.exitCode = total.failed === 0 ? 0 : 1;
