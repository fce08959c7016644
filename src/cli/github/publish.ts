import { appendFile } from 'node:fs/promises';
import type { Report } from '../../api/reports.js';
import { messageOf } from '../../kube/errors.js';
import { line } from '../terminal/line.js';
import type { Screen } from '../terminal/screen.js';
import { annotationsFor } from './annotations.js';
import { summaryFor } from './summary.js';

/** The runner reads workflow commands on stderr too, which leaves stdout to the result. */
export async function publish(
  command: string,
  report: Report,
  stderr: Screen,
  summaryFile: string | undefined,
): Promise<void> {
  stderr.write(annotationsFor(report));
  if (!summaryFile) return;
  await appendFile(summaryFile, summaryFor(command, report)).catch((error: unknown) =>
    stderr.print([line(0, `warning: the step summary could not be written: ${messageOf(error)}`)]),
  );
}
