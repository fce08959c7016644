import type { ChangeReport, DeployReport } from '../../api/reports.js';
import type { Change } from '../../rollout/run.js';
import { type Line, line, paragraphs, prose, styled } from '../terminal/line.js';
import { diffLines } from './diff.js';
import { conclusion, mark, type Namer, namerFor, verdictList, verdictsIn } from './verdicts.js';

export function changeText(change: Change, name: Namer, dryRun = false): string {
  const revision = change.toRevision === undefined ? '' : ` to revision ${change.toRevision}`;
  return `${name(change)} ${dryRun ? 'would be ' : ''}${change.action}${revision}`;
}

function changeList({ changes, dryRun }: ChangeReport, name: Namer): Line[] {
  const heading = (change: Change) => changeText(change, name, dryRun);
  if (!changes.some(({ diff }) => diff)) return changes.map((change) => line(0, heading(change)));
  return paragraphs(
    changes.map((change) => [
      line(0, styled('bold', heading(change))),
      ...(change.diff ? diffLines(change.diff, 2) : []),
    ]),
  );
}

/** For `undo`, `restart`, `pause` and `resume`. */
export function editLines(report: ChangeReport, waited: boolean, listsChanges = true): Line[] {
  const { outcome, changes } = report;
  const workloads = verdictsIn(report);
  if (workloads.length + changes.length === 0 && outcome !== 'complete') return [];
  const name = namerFor([...workloads, ...changes]);
  // A change that was not waited for has no verdict on its pods: its message says what was done.
  const accepted = waited ? [] : workloads.filter((verdict) => verdict.outcome === 'complete');
  const done = accepted.map((verdict) => prose(0, mark('complete'), `${name(verdict)} ${verdict.message}`));
  const judged = workloads.filter((verdict) => waited || verdict.outcome !== 'complete');
  const untold = waited || changes.length > accepted.length || changes[0]?.diff ? changeList(report, name) : [];
  const isAllSaid = accepted.length > 0 && outcome === 'complete' && untold.length === 0;
  return paragraphs([
    listsChanges && (changes.length > 1 || changes[0]?.diff) ? untold : [],
    done,
    verdictList(judged, name),
    isAllSaid ? [] : conclusion(report),
  ]);
}

export function deployLines(report: DeployReport, listsChanges = true): Line[] {
  const { outcome, changes, restored, dropped } = report;
  const workloads = verdictsIn(report);
  if (workloads.length + changes.length === 0 && outcome !== 'complete') return [];
  const name = namerFor([...workloads, ...changes, ...restored, ...dropped]);
  const titled = (title: string, lines: Line[]) => (lines.length > 0 ? [prose(0, title), ...lines] : []);
  const made = listsChanges ? changeList(report, name) : [];
  return paragraphs([
    // The note that the restore begins stands above this list, which would seem to have come after it.
    changes.some(({ action }) => action === 'restored') ? titled('Changes, from the start:', made) : made,
    verdictList(workloads, name),
    titled('After the restore:', verdictList(restored, name)),
    titled(
      'No longer in the files, but still in the cluster:',
      dropped.map((object) => line(2, name(object))),
    ),
    titled(
      'Notes:',
      report.notes
        ?.trimEnd()
        .split('\n')
        .map((text) => line(2, text)) ?? [],
    ),
    conclusion(report),
  ]);
}
