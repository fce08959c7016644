import type { Report } from '../../api/reports.js';
import { reference } from '../../base/wording.js';
import type { Cause } from '../../verdict/types.js';
import type { Shown } from '../render/verdicts.js';
import { causePlace, verdictsIn } from '../render/verdicts.js';
import { escapeControls } from '../terminal/escape.js';

/** GitHub shows no more than this many of a level for one step. */
const MOST = 10;

function data(lines: readonly string[]): string {
  return lines.map((line) => escapeControls(line).replaceAll('%', '%25')).join('%0A');
}

function annotation(level: 'error' | 'warning', title: string, lines: readonly string[]): string {
  const [, file, line] = /^([^:\n]+\.(?:ya?ml|json)):(\d+): /i.exec(lines[0] ?? '') ?? [];
  const properties = Object.entries({ title, file, line }).flatMap(([name, value]) =>
    value === undefined ? [] : [`${name}=${data([value]).replaceAll(':', '%3A').replaceAll(',', '%2C')}`],
  );
  return `::${level} ${properties.join(',')}::${data(lines)}\n`;
}

function ofCause(verdict: Shown, cause: Cause): string {
  const lines = [cause.message, causePlace(cause), ...(cause.logs ?? []), `Hint: ${cause.hint}`];
  return annotation('error', `${reference(verdict)}: ${cause.code}`, lines.filter(Boolean));
}

/** The workflow commands that put a report's failures and warnings on the run's page. */
export function annotationsFor(report: Report): string {
  const { outcome, message, warnings } = report;
  const causes = verdictsIn(report)
    .filter((verdict) => verdict.outcome === 'failed')
    .flatMap((verdict) => verdict.causes.map((cause) => ofCause(verdict, cause)));
  const errors =
    outcome === 'complete'
      ? []
      : [...causes.slice(0, MOST - 1), annotation('error', `rollwright: ${outcome}`, message.split('\n'))];
  return [...errors, ...warnings.slice(0, MOST).map((warning) => annotation('warning', 'rollwright', [warning]))].join(
    '',
  );
}
