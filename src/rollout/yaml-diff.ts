import { structuredPatch } from 'diff';
import { stringify } from 'yaml';

function render(value: unknown): string {
  return value === undefined || value === null
    ? ''
    : stringify(value, { sortMapEntries: true, lineWidth: 0, aliasDuplicateObjects: false });
}

/** A unified diff of two values written as YAML; empty where they are the same. */
export function yamlDiff(before: unknown, after: unknown, labels: { before: string; after: string }): string {
  const { hunks } = structuredPatch('', '', render(before), render(after), '', '', { context: 3 });
  if (hunks.length === 0) return '';
  const lines = hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldLines ? oldStart : 0},${oldLines} +${newLines ? newStart : 0},${newLines} @@`,
    ...lines,
  ]);
  return `${[`--- ${labels.before}`, `+++ ${labels.after}`, ...lines].join('\n')}\n`;
}
