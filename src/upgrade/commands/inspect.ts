import type { Client } from '../../kube/client.js';
import { forwardPort } from '../../kube/port-forward.js';
import { KNOWN } from '../../kube/resources.js';
import type { Dial } from '../drivers/driver.js';

export function dialThrough(client: Client): Dial {
  return ({ metadata }, port) =>
    forwardPort(client, { resource: KNOWN.Pod, namespace: metadata?.namespace, name: metadata?.name ?? '' }, port);
}
