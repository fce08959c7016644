import type { PodClasses } from '../pods/classify.js';
import type { Finding } from './finding.js';

const HELD_FOR_SURE = /anti-affinity|free ports|Multi-Attach|ReadWriteOncePod/;
const NO_ROOM = /Insufficient|Too many pods|exceeded quota/;

/** Names the deadlock in which a new pod needs what an old one holds, and the old one waits for the new. */
export function withDeadlock(finding: Finding, { deadlockCure, outdated, terminating }: PodClasses): Finding {
  const waitsForPlace = ['Unschedulable', 'VolumeUnavailable', 'CreateRejected'].includes(finding.code);
  if (!waitsForPlace || !deadlockCure || outdated.length === 0 || terminating.length > 0) return finding;
  const cure = `Let an old pod stop first: set ${deadlockCure}.`;
  if (HELD_FOR_SURE.test(finding.message)) {
    const deadlock = 'deadlock: an old pod holds the node or volume that this one needs, and stays until it is ready';
    return { ...finding, message: `${deadlock}: ${finding.message}`, hint: cure };
  }
  if (NO_ROOM.test(finding.message)) {
    return { ...finding, hint: `${finding.hint} If the old pods hold that room, it is a deadlock. ${cure}` };
  }
  return finding;
}
