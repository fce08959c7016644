import type { UpgradeReport } from '../../api/reports.js';
import { reference } from '../../base/wording.js';
import type { UpgradeState } from '../../rollout/run.js';
import { type Line, line, paragraphs, prose, styled } from '../terminal/line.js';
import { conclusion, verdictList } from './verdicts.js';

function bytes(count: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 4);
  return `${(count / 1024 ** power).toFixed(power > 0 ? 1 : 0)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function copyText({ bytesCopied, bytesTotal, lagBytes }: UpgradeState): string {
  const whole = bytesTotal && bytesTotal !== bytesCopied ? ` of ${bytes(bytesTotal)}` : '';
  return [bytesCopied !== null && `${bytes(bytesCopied)}${whole} copied`, lagBytes !== null && `lag ${bytes(lagBytes)}`]
    .filter(Boolean)
    .join(', ');
}

function stateLines(state: UpgradeState): Line[] {
  const { phase, rollbackAvailable, rollbackObstacle } = state;
  const copy = ['Replicating', 'Prepared', 'Switched'].includes(phase) ? copyText(state) : '';
  return [
    ...(copy ? [prose(2, `Data: ${copy}`)] : []),
    ...(rollbackObstacle
      ? [prose(2, 'Rollback: ', styled('yellow', 'would lose writes'), `: ${rollbackObstacle}`)]
      : []),
    ...(rollbackAvailable ? [prose(2, 'Rollback: keeps every write')] : []),
  ];
}

export function upgradeLines(report: UpgradeReport): Line[] {
  const { upgrade, plan = [], next, workloads, manifests, outcome } = report;
  if (outcome === 'unknown') return [];
  return paragraphs([
    plan.map((text, i) => prose(0, `${i + 1}. ${text}`)),
    verdictList(workloads, reference),
    [...conclusion(report), ...(upgrade ? stateLines(upgrade) : [])],
    manifests ? [prose(0, 'Your old files would bring blue back. Put the manifests on stdout in their place.')] : [],
    next.length > 0
      ? [
          prose(0, 'Next:'),
          ...next.flatMap(({ command, purpose }) => [line(2, styled('dim', `# ${purpose}`)), line(2, command)]),
        ]
      : [],
  ]);
}
