import type { Lease } from 'kubernetes-types/coordination/v1.js';
import * as z from 'zod/mini';
import { parseJson } from '../base/json.js';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import type { LeaseName } from '../kube/lease.js';
import { UPDATE_MANAGER } from '../kube/managed-fields.js';
import { KNOWN } from '../kube/resources.js';

/** On a release's Lease. docs/formats.md describes it. */
const ABORT = 'rollwright.dev/abort';

const requestSchema = z.object({ version: z.literal(1), holder: z.string(), by: z.string() });

/** Asks the deploy that holds a Lease to restore. It sees that at its next renewal, and before it says that it is complete. */
export async function requestAbort(client: Client, lease: LeaseName, holder: string, by: string): Promise<void> {
  const body = { metadata: { annotations: { [ABORT]: JSON.stringify({ version: 1, holder, by }) } } };
  await client
    .patch({ ...lease, resource: KNOWN.Lease }, { type: 'merge', body }, { fieldManager: UPDATE_MANAGER })
    .catch((error: unknown) => hasCode(error, 404) || Promise.reject(error));
}

/** Who has asked the Lease's present holder to abort. */
export function abortRequestedBy({ metadata, spec }: Lease): string | undefined {
  const request = requestSchema.safeParse(parseJson(metadata?.annotations?.[ABORT])).data;
  return request && request.holder === spec?.holderIdentity ? request.by : undefined;
}
