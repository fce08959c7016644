import type { Event } from 'kubernetes-types/core/v1.js';
import { formatTimestamp } from '../../base/duration.js';
import type { Client } from '../../kube/client.js';
import { KNOWN } from '../../kube/resources.js';
import type { UpgradeStatus } from '../resource/schema.js';
import { type Upgrade, WRITER } from '../resource/upgrade.js';

const LONGEST_MESSAGE = 1000;

/** The Events that tell of the step from one status to the next. */
export function eventsBetween(
  old: UpgradeStatus | undefined,
  { apiVersion, kind, metadata, status }: Upgrade,
  now: number,
): Event[] {
  if (!status) return [];
  const { namespace, name, uid } = metadata;
  const time = formatTimestamp(now);
  const event = (type: string, reason: string, message: string): Event => ({
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { generateName: `${name}.`, namespace },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    source: { component: 'rollwright' },
    ...{
      type,
      reason,
      message: message.slice(0, LONGEST_MESSAGE),
      count: 1,
      firstTimestamp: time,
      lastTimestamp: time,
    },
  });
  const { phase, serving, refusal, failure = [], warnings = [], record } = status;
  const phaseEvent =
    phase === 'Refused'
      ? event('Warning', phase, record.obstacles?.join('; ') ?? '')
      : event('Normal', phase, `statefulset/${serving} serves`);
  return [
    ...(phase === old?.phase ? [] : [phaseEvent]),
    ...(old?.failure ? [] : failure.map(({ code, message }) => event('Warning', code, message))),
    ...(refusal && refusal !== old?.refusal ? [event('Warning', 'Refused', refusal)] : []),
    ...warnings
      .filter((warning) => !old?.warnings?.includes(warning))
      .map((warning) => event('Warning', 'Caution', warning)),
  ];
}

/** Events are for people, and one that cannot be written holds nothing up. */
export async function publishEvents(client: Client, events: readonly Event[]): Promise<void> {
  const hasty = client.with({ retryTimeout: 0 });
  for (const event of events)
    await hasty.create({ resource: KNOWN.Event, namespace: event.metadata.namespace }, event, WRITER).catch(() => {});
}
