import { parseArgs } from 'node:util';
import { CHECKS } from './checks.js';
import type { Check, Result, Violation } from './model.js';
import { runInWorkers } from './workers.js';

function story({ property, trace, cycle, end }: Violation): string {
  const numbered = trace.map((line, i) => `${String(i + 1).padStart(6)}. ${line}`);
  const forEver =
    cycle &&
    (cycle.length > 0
      ? ['        and then for ever:', ...cycle.map((line) => `          ${line}`)]
      : ['        and nothing more happens']);
  return [`    breaks "${property}":`, ...numbered, ...(forEver ?? []), `        state: ${end}`].join('\n');
}

function passes({ mistake }: Check, { violation }: Result): boolean {
  return violation?.property === mistake?.breaks;
}

function line(check: Check, result: Result): string {
  const { states, transitions, violation } = result;
  const size = `${states.toLocaleString('en')} states, ${transitions.toLocaleString('en')} transitions`;
  if (!check.mistake) return `${violation ? '✗' : '✓'} ${check.name}: ${size}\n    bounds: ${check.bounds}`;
  if (passes(check, result))
    return `✓ caught in ${violation?.trace.length} steps: ${check.name} ("${violation?.property}")`;
  return `✗ not caught as "${check.mistake.breaks}": ${check.name} (${size})`;
}

const {
  values,
  positionals: [filter],
} = parseArgs({ options: { short: { type: 'boolean' } }, allowPositionals: true });
const checks = CHECKS.filter(({ name, isLong }) => name.includes(filter ?? '') && !(isLong && values.short));
if (checks.length === 0) {
  console.error(`no check has "${filter}" in its name`);
  process.exit(2);
}

const total = { states: 0, transitions: 0, caught: 0, failed: 0 };
const [sound, faulty] = [checks.filter(({ mistake }) => !mistake), checks.filter(({ mistake }) => mistake)];
for await (const [check, result] of runInWorkers([...sound, ...faulty])) {
  console.log(line(check, result));
  if (result.violation && (filter !== undefined || !passes(check, result))) console.log(story(result.violation));
  if (!passes(check, result)) total.failed++;
  else if (check.mistake) total.caught++;
  if (check.mistake) continue;
  total.states += result.states;
  total.transitions += result.transitions;
}
console.log(
  `\n${total.states.toLocaleString('en')} states and ${total.transitions.toLocaleString('en')} transitions in ${sound.length} models; ` +
    `${total.caught} of ${faulty.length} faulty variants caught; ${total.failed} failed; ${Math.round(process.uptime())}s`,
);
process.exitCode = total.failed === 0 ? 0 : 1;
