// Fails when the library's public types differ from the committed report. With --update, writes the report.
import { readFile, writeFile } from 'node:fs/promises';
import { parseArgs } from 'node:util';
import { createPatch } from 'diff';
import { extractPublicTypes } from './public-types.js';

const REPORT = 'test/fixtures/rollwright.api.md';

const { values } = parseArgs({ options: { update: { type: 'boolean' } } });
const { report } = await extractPublicTypes();
if (values.update) await writeFile(REPORT, report);

const committed = await readFile(REPORT, 'utf8');
if (committed !== report) {
  console.error(createPatch(REPORT, committed, report, 'committed', 'from src/'));
  console.error('The public types have changed. If that is meant, and breaks no caller, run: npm run api:update');
  process.exitCode = 1;
}
