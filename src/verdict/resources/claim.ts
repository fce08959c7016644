import { eventsAbout } from '../causes/finding.js';
import { textAt } from '../health/conditions.js';
import type { ResourceAssessment, ResourceInput } from './types.js';
import { changedAt, warnsAs } from './types.js';

/** Set on a claim once a provisioner has been asked for its volume. */
const PROVISIONER = 'volume.kubernetes.io/storage-provisioner';

/** A claim never fails a deploy by itself. The pods that mount it do. */
export function assessClaim(input: ResourceInput): ResourceAssessment {
  const { object, context, limits, moment, release } = input;
  const phase = textAt(object, 'status', 'phase') || 'Pending';
  if (phase === 'Bound') return { outcome: 'complete', message: 'it is bound', causes: [] };
  const needs = { events: true, nodes: false };
  const event = eventsAbout(object.metadata.uid, input.events).at(-1);
  if (event?.reason === 'WaitForFirstConsumer')
    return { outcome: 'complete', message: 'it is bound once a pod uses it', causes: [], needs };
  const message = `it is ${phase}${event?.message ? `: ${event.message}` : ''}`;
  const time = object.metadata.annotations?.[PROVISIONER] ? limits.grace : limits.stableFor;
  const mayBind =
    context.role !== 'unchanged' && !input.isOutOfTime && (release.isBusy || !moment.reached(changedAt(input) + time));
  return { ...(mayBind ? { outcome: 'progressing', message, causes: [] } : warnsAs('progressing', message)), needs };
}
