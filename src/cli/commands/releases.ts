import { releases } from '../../api/release/releases.js';
import { describeStep } from '../../release/canary.js';
import { latest } from '../../verdict/time.js';
import type { Invocation, Result } from '../command.js';
import type { RELEASES_FLAGS } from '../flags/verbs.js';
import { age } from '../render/age.js';
import { line } from '../terminal/line.js';
import { table } from '../terminal/table.js';

export async function run({
  connection,
  flags,
  signal,
  onProgress,
}: Invocation<typeof RELEASES_FLAGS>): Promise<Result> {
  const report = await releases(connection, { ...flags, signal, onProgress });
  const now = latest(report.serverTime);
  const rows = report.releases.map((one) => [
    one.namespace,
    `release/${one.name}`,
    String(one.revision ?? '-'),
    one.canary ? describeStep({ ...one.canary, checks: [] }, now) : one.state,
    age(one.updated, now),
    one.chart ?? '-',
  ]);
  const lines = [['NAMESPACE', 'NAME', 'REVISION', 'STATE', 'AGE', 'CHART'], ...rows].map((row) =>
    row.slice(flags.allNamespaces ? 0 : 1),
  );
  if (report.outcome !== 'complete') return { report };
  return { report, show: () => (rows.length > 0 ? table(lines) : [line(0, 'there are no releases')]) };
}
