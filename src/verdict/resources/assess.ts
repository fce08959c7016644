import { healthDetail } from '../health/health.js';
import { assessByHealth, wasReady } from './by-health.js';
import { assessClaim } from './claim.js';
import { treatmentOf } from './kinds.js';
import { assessBarePod } from './pod.js';
import { assessService } from './service.js';
import type { ResourceAssessment, ResourceInput } from './types.js';
import { warnsAs } from './types.js';

function assessAdvisory({ object }: ResourceInput): ResourceAssessment {
  const { state, message } = healthDetail(object);
  if (state === 'failed' || state === 'progressing') return warnsAs(state, message);
  return { outcome: 'complete', message, causes: [], isQuiet: true };
}

function byKind(input: ResourceInput): ResourceAssessment {
  const { object, context } = input;
  const treatment = treatmentOf(object);
  if (context.readyWhen || context.failedWhen?.holdsFor(object)) return assessByHealth(input);
  switch (treatment) {
    case 'health':
      return assessByHealth(input);
    case 'service':
      return assessService(input);
    case 'claim':
      return assessClaim(input);
    case 'pod':
      return assessBarePod(input);
    case 'advisory':
      return assessAdvisory(input);
    case undefined:
      return { outcome: 'complete', message: 'it exists', causes: [], isQuiet: true };
  }
}

/** The verdict on an object that is not a workload. Only one that the deploy changed, or made worse, can fail it. */
export function assessResource(input: ResourceInput): ResourceAssessment {
  const { object, context } = input;
  if (context.skipReason) return warnsAs('unknown', `not judged, since ${context.skipReason}`);
  const found = byKind(input);
  // A Service has its own account of what it was before.
  const isOwnAffair =
    context.role === 'unchanged' && !wasReady(context) && (treatmentOf(object) !== 'service' || context.readyWhen);
  if (!isOwnAffair || found.outcome === 'complete') return found;
  const outcome = found.causes.length > 0 ? 'failed' : found.outcome;
  return warnsAs(outcome, `not ready, and not changed by this command: ${found.message}`, found.causes);
}
