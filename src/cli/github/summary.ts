import type { DeployReport, Report } from '../../api/reports.js';
import { reference } from '../../base/wording.js';
import type { Change } from '../../rollout/run.js';
import { changeText } from '../render/changes.js';
import type { Shown } from '../render/verdicts.js';
import { causePlace, verdictsIn, withNamespace } from '../render/verdicts.js';
import { escapeControls } from '../terminal/escape.js';

/** GitHub drops a step's summary that is over 1 MiB. */
const LONGEST = 500_000;

function backticksAround(body: string, least: number): string {
  return '`'.repeat((body.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

/** Text that Markdown shows as it is. It is not escaped, since the runner masks a secret only where it stands whole. */
function text(raw: string): string {
  const body = escapeControls(raw);
  const ticks = backticksAround(body, 1);
  return `${ticks} ${body} ${ticks}`;
}

function fenced(lines: readonly string[], language = 'text'): string {
  const body = lines.map(escapeControls).join('\n');
  const fence = backticksAround(body, 3);
  return `${fence}${language}\n${body}\n${fence}`;
}

/** A list, since in a table even code has to escape its `|`. */
function list(verdicts: readonly Shown[]): string {
  const item = (verdict: Shown) => {
    const revision = typeof verdict.revision === 'number' ? ` revision ${verdict.revision}` : '';
    return `- ${text(withNamespace(verdict))}${revision} **${verdict.outcome}**: ${text(verdict.message)}`;
  };
  return verdicts.map(item).join('\n');
}

function causesOf(verdict: Shown): string[] {
  return verdict.causes.flatMap((cause) => [
    `**${cause.code}** in ${text([reference(verdict), causePlace(cause)].filter(Boolean).join(', '))}: ${text(cause.message)}`,
    ...(cause.logs?.length ? [fenced(cause.logs)] : []),
    `Hint: ${text(cause.hint)}`,
  ]);
}

function changesOf(changes: readonly Change[], dryRun: boolean): string[] {
  const heading = (change: Change) => text(changeText(change, withNamespace, dryRun));
  if (!changes.some(({ diff }) => diff)) return [changes.map((change) => `- ${heading(change)}`).join('\n')];
  return changes.flatMap((change) => [heading(change), fenced((change.diff ?? '').trimEnd().split('\n'), 'diff')]);
}

/** A report as Markdown, for the step's summary. */
export function summaryFor(command: string, report: Report & Partial<DeployReport>): string {
  const workloads = verdictsIn(report);
  const { outcome, message, warnings, restored = [], changes = [], dryRun = false } = report;
  const blocks = [
    `### rollwright ${command}: ${outcome}`,
    text(message),
    ...(workloads.length > 0 ? [list(workloads), ...workloads.flatMap(causesOf)] : []),
    ...(restored.length > 0 ? ['#### After the restore', list(restored), ...restored.flatMap(causesOf)] : []),
    ...(warnings.length > 0 ? ['#### Warnings', warnings.map((warning) => `- ${text(warning)}`).join('\n')] : []),
    ...(changes.length > 0 ? ['#### Changes', ...changesOf(changes, dryRun)] : []),
  ];
  let length = 0;
  const fitting = blocks.filter((block) => {
    length += Buffer.byteLength(block);
    return length <= LONGEST;
  });
  return `${[...fitting, ...(fitting.length < blocks.length ? ["The rest is in the step's log."] : [])].join('\n\n')}\n\n`;
}
