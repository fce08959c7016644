import type { PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import { reference } from '../base/wording.js';
import { InvalidError } from '../kube/errors.js';
import { identify } from '../verdict/judge.js';
import { currentRevision, type Revision, revisionsOf } from '../verdict/revisions.js';
import type { Observation, Workload } from '../verdict/types.js';
import { isMarkedFailed, readMarks } from './revision-marks.js';

export const CHANGE_CAUSE = 'kubernetes.io/change-cause';

export interface RevisionRow {
  kind: string;
  namespace: string;
  name: string;
  revision: number;
  current: boolean;
  /** When the revision was first made. Going back to it renumbers it, but leaves this. */
  created: string | null;
  images: string[];
  changeCause: string | null;
  /** `failed` where `deploy` or `undo` left it while it was not complete. The others are for a release. */
  result: 'failed' | 'unfinished' | 'superseded' | 'undone' | 'removed' | null;
  /** For a release: who shipped it, and the commit and the CI run if it came from one. Null where Helm did. */
  shippedBy?: string | null;
  commit?: string | null;
  runUrl?: string | null;
  /** For a release: such as `redis-20.1.0`, if it is a chart. */
  chart?: string | null;
  /** Its pod template, where one revision was asked for. */
  template?: PodTemplateSpec;
}

export function imagesOf(template: PodTemplateSpec | undefined): string[] {
  const { containers = [], initContainers = [] } = template?.spec ?? {};
  return [...new Set([...containers, ...initContainers].flatMap(({ image }) => image ?? []))];
}

export function revisionNumbered(workload: Workload, revisions: readonly Revision[], number: number): Revision {
  const found = revisions.findLast((revision) => revision.number === number);
  if (found) return found;
  const existing = revisions.map((revision) => revision.number).join(', ') || 'none';
  throw new InvalidError(`${reference(workload)} has no revision ${number}; it has ${existing}`);
}

/** Every revision, oldest first, or one with its template. */
export function historyOf(observation: Observation, only: number | undefined): RevisionRow[] {
  const { workload } = observation;
  const revisions = revisionsOf(observation);
  const current = currentRevision(observation, revisions);
  const marks = readMarks(workload);
  return (only === undefined ? revisions : [revisionNumbered(workload, revisions, only)]).map((revision) => ({
    ...identify(workload),
    revision: revision.number,
    current: revision === current,
    created: revision.metadata.creationTimestamp ?? null,
    images: imagesOf(revision.template),
    changeCause: revision.metadata.annotations?.[CHANGE_CAUSE] ?? null,
    result: isMarkedFailed(marks, revision.template) ? 'failed' : null,
    ...(only !== undefined && { template: revision.template }),
  }));
}
