import type { ObjectSink } from '../../api/call.js';
import type { Report } from '../../api/reports.js';
import { InvalidError } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Invocation, Result } from '../command.js';
import type { OUTPUT } from '../flags/groups.js';
import type { Line } from '../terminal/line.js';

/** Runs a verb that has kubectl's `-o`. With that flag stdout gets the objects, and stderr any trouble. */
export async function withOutput<R extends Report & { changed?: boolean; dryRun?: boolean }>(
  { flags, json, onProgress }: Invocation<typeof OUTPUT>,
  verb: (sink: ObjectSink) => Promise<R>,
  render: (report: R) => Line[],
): Promise<Result> {
  if (!flags.output && !flags.template) {
    const report = await verb({});
    return { report, show: () => render(report) };
  }
  if (json) throw new InvalidError('give either --json, for the report, or -o, for the objects');
  const print = await (await import('./printer.js')).printerFor(flags);
  const objects: KubeObject[] = [];
  const report = await verb({ onObject: (object) => objects.push(object) });
  let text = '';
  try {
    text = print(objects);
  } catch (error) {
    // After a write the outcome must stand.
    if (!(error instanceof InvalidError && report.changed && !report.dryRun)) throw error;
    onProgress({ type: 'warning', message: `${report.message}, but ${error.message}` });
  }
  return { report, show: () => text, aside: () => (report.outcome === 'complete' ? [] : render(report)) };
}

/** The undo of a release is about the release itself, which is no object. */
export function refuseOutputOfRelease({ flags }: Invocation<typeof OUTPUT>, release: string | undefined): void {
  if (flags.output && release !== undefined) {
    throw new InvalidError(`release/${release} is no Kubernetes object for -o to print; use --json`);
  }
}
