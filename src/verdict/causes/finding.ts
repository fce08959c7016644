import type { Event, Node, Pod } from 'kubernetes-types/core/v1.js';
import { compareText } from '../../base/wording.js';
import type { CrashMemory } from '../pods/restarts.js';
import { type JudgementTime, latest } from '../time.js';
import type { Cause, Limits } from '../types.js';

/** A cause as one pod or owner shows it, before its age and revision decide whether it is fatal. */
export interface Finding extends Omit<Cause, 'fatal' | 'count'> {
  fails:
    | { when: 'now' | 'never' }
    | {
        when: 'after-grace';
        since: number;
        /** When the fault was last reported, where nothing shows that it has ended. */
        lastSeen?: number;
      };
}

export interface PodEvidence {
  pod: Pod;
  /** The pod's events, oldest first. */
  events: readonly Event[];
  nodes: readonly Node[];
  limits: Limits;
  crashes: CrashMemory;
  moment: JudgementTime;
  /** The progress deadline has passed, so what is usual while a pod starts is now the cause. */
  overdue: boolean;
}

export function lastSeen(event: Event): number {
  return latest(event.lastTimestamp, event.series?.lastObservedTime, event.eventTime);
}

export function eventsAbout(uid: string | undefined, events: readonly Event[] = []): Event[] {
  return events
    .filter((event) => uid !== undefined && event.involvedObject?.uid === uid)
    .sort((a, b) => lastSeen(a) - lastSeen(b) || compareText(a.metadata?.name, b.metadata?.name));
}

export function isAboutContainer({ involvedObject }: Event, container: string): boolean {
  return involvedObject.fieldPath?.endsWith(`{${container}}`) ?? false;
}
