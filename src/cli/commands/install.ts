import { install } from '../../api/upgrade/install.js';
import { reference } from '../../base/wording.js';
import type { ProgressEvent } from '../../rollout/run.js';
import type { Invocation, Result } from '../command.js';
import type { INSTALL_FLAGS } from '../flags/operator.js';
import { toYaml } from '../output/yaml.js';
import { conclusion } from '../render/verdicts.js';
import { line, paragraphs } from '../terminal/line.js';

export async function run(invocation: Invocation<typeof INSTALL_FLAGS>): Promise<Result> {
  const { connection, flags, program, signal } = invocation;
  const onProgress = (event: ProgressEvent) => invocation.onProgress(event, { quietly: event.type === 'change' });
  const image = flags.image ?? `rollwright:${program.version}`;
  const report = await install(connection, { ...flags, image, signal, onProgress });
  if (!flags.apply) return { report, show: () => report.manifests.map(toYaml).join('---\n') };
  const changes = report.changes.map((change) => line(0, `${reference(change)} ${change.action}`));
  const hasNews = changes.length > 0 || report.outcome === 'complete';
  return { report, show: () => (hasNews ? paragraphs([changes, conclusion(report)]) : []) };
}
