import { createHash } from 'node:crypto';
import type { PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import { isMap } from '../base/json.js';
import { compareText, reference } from '../base/wording.js';
import { InvalidError } from '../kube/errors.js';
import type { Identified } from '../verdict/types.js';

/** On a workload: how its revisions went, which Kubernetes does not record. docs/formats.md describes it. */
export const REVISIONS_ANNOTATION = 'rollwright.dev/revisions';
const VERSION = 1;
const MOST_KEPT = 20;

export interface RevisionMarks {
  /** Digests of the templates that were left while not complete, oldest first. */
  failed: string[];
  /** The template that we last went back to from a failed one, and the highest number that its revision can have got. */
  recovered?: { template: string; revision: number } | undefined;
}

/** Names a template by its content, so a mark survives renumbering and can be made before the revision exists. */
export function digestOf(template: PodTemplateSpec | undefined): string {
  const canonical = JSON.stringify(template ?? {}, (_, value: unknown) => {
    if (!isMap(value)) return value;
    const entries = Object.entries(value).filter(([, field]) => field !== null);
    return Object.fromEntries(entries.sort(([a], [b]) => compareText(a, b)));
  });
  return createHash('sha256').update(canonical).digest('hex').slice(0, 16);
}

export function isMarkedFailed({ failed }: RevisionMarks, template: PodTemplateSpec): boolean {
  return failed.length > 0 && failed.includes(digestOf(template));
}

function parse(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}

/** Marks that someone has garbled count as none: they must not stand in the way of going back. */
export function readMarks(workload: Identified): RevisionMarks {
  const stored = parse(workload.metadata?.annotations?.[REVISIONS_ANNOTATION]);
  if (!isMap(stored)) return { failed: [] };
  if (typeof stored.version === 'number' && stored.version > VERSION) {
    throw new InvalidError(
      `${reference(workload)} has a ${REVISIONS_ANNOTATION} annotation of format ${stored.version}, and this rollwright reads up to ${VERSION}; upgrade it`,
    );
  }
  const failed = Array.isArray(stored.failed) ? stored.failed.filter((digest) => typeof digest === 'string') : [];
  const { template, revision } = isMap(stored.recovered) ? stored.recovered : {};
  return {
    failed,
    recovered: typeof template === 'string' && typeof revision === 'number' ? { template, revision } : undefined,
  };
}

/** The annotation's text, or undefined where there is nothing to record. */
export function writeMarks({ failed, recovered }: RevisionMarks): string | undefined {
  if (failed.length === 0 && !recovered) return undefined;
  return JSON.stringify({ version: VERSION, failed: failed.slice(-MOST_KEPT), recovered });
}

export interface TemplateChange {
  from: PodTemplateSpec | undefined;
  to: PodTemplateSpec | undefined;
  /** Whether the revision left was not complete. */
  failed: boolean;
  /** For a move back: the highest revision number before it. */
  backFrom?: number;
}

/** The marks after a move from one template to another, which gets a new chance. */
export function updateRevisionMarks(
  marks: RevisionMarks,
  { from, to, failed, backFrom }: TemplateChange,
): RevisionMarks {
  if (!failed && marks.failed.length === 0) return { failed: [] };
  const [left, reached] = [digestOf(from), digestOf(to)];
  const others = marks.failed.filter((digest) => digest !== left && digest !== reached);
  const recovered = failed && backFrom !== undefined ? { template: reached, revision: backFrom + 1 } : undefined;
  return { failed: failed ? [...others, left] : others, recovered };
}
