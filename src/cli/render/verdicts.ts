import type { Report } from '../../api/reports.js';
import { plural, reference } from '../../base/wording.js';
import { describeVerdict } from '../../verdict/summary.js';
import type { Cause, Outcome, Verdict } from '../../verdict/types.js';
import { OUTCOMES } from '../outcomes.js';
import { type Line, line, paragraphs, prose, type Span, styled } from '../terminal/line.js';

export interface Addressed {
  kind: string;
  namespace: string;
  name: string;
}

/** A verdict on a workload, or on another object. */
export type Shown = Omit<Verdict, 'revision' | 'pods'> & Partial<Verdict>;

/** All of a report's verdicts. */
export function verdictsIn({ workloads, resources }: Pick<Report, 'workloads' | 'resources'>): Shown[] {
  return [...workloads, ...resources];
}

export type Namer = (object: Addressed) => string;

export const withNamespace: Namer = (object) =>
  object.namespace ? `${reference(object)} in ${object.namespace}` : reference(object);

/** Namespaces are named only where they tell objects apart. */
export function namerFor(objects: readonly Addressed[]): Namer {
  return new Set(objects.flatMap(({ namespace }) => namespace || [])).size > 1 ? withNamespace : reference;
}

export function mark(outcome: Outcome): Span {
  return styled(OUTCOMES[outcome].style, `${OUTCOMES[outcome].mark} `);
}

export function causeHeading({ code, fatal, message }: Cause): Span[] {
  return [styled(fatal ? 'red' : 'yellow', code), `: ${message}`];
}

/** `pod web-1 and 2 more, container app`, or nothing for a cause that is about no pod. */
export function causePlace({ pod, count = 1, container, node }: Cause): string {
  const pods = pod ? `pod ${pod}${count > 1 ? ` and ${count - 1} more` : ''}` : count > 1 && plural(count, 'pod');
  return [pods, container && `container ${container}`, node && `node ${node}`].filter(Boolean).join(', ');
}

function causeLines(cause: Cause): Line[] {
  const place = causePlace(cause);
  return [
    prose(2, ...causeHeading(cause)),
    ...(place ? [prose(4, place)] : []),
    ...(cause.logs ?? []).map((text) => line(4, styled('dim', '│ '), text.replaceAll('\t', '    '))),
    ...(cause.hint ? [prose(4, styled('cyan', 'Hint: '), cause.hint)] : []),
  ];
}

function verdictLines(verdict: Shown, name: Namer): Line[] {
  const { outcome, revision = null, message, causes } = verdict;
  const heading = prose(
    0,
    mark(outcome),
    styled('bold', name(verdict)),
    revision === null ? ' ' : ` revision ${revision} `,
    styled(OUTCOMES[outcome].style, outcome),
    `: ${message}`,
  );
  return [heading, ...causes.flatMap(causeLines)];
}

/** A verdict with causes is a paragraph of its own. The others stand together. */
export function verdictList(verdicts: readonly Shown[], name: Namer): Line[] {
  const blocks: Line[][] = [];
  for (const [i, verdict] of verdicts.entries()) {
    if (verdict.causes.length > 0 || verdicts[i - 1]?.causes.length !== 0) blocks.push([]);
    blocks.at(-1)?.push(...verdictLines(verdict, name));
  }
  return paragraphs(blocks);
}

/** The report's own sentence, unless it only repeats its one verdict. */
export function conclusion(report: Report): Line[] {
  const { outcome, message } = report;
  const [only, second] = verdictsIn(report);
  if (only && !second && message === describeVerdict(only)) return [];
  return message.split('\n').map((text, i) => (i > 0 ? prose(2, text) : prose(0, mark(outcome), styled('bold', text))));
}
