import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { commandReference } from '../../../scripts/command-reference.js';

/** The formatter pads tables and breaks lines. */
const unformatted = (markdown: string) => markdown.replace(/-{3,}/g, '---').replace(/\s+/g, ' ');

test('docs/commands.md is what `npm run docs` writes', () => {
  expect(unformatted(readFileSync('docs/commands.md', 'utf8'))).toBe(unformatted(commandReference()));
});
