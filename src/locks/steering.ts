// Another terminal steers a deploy, and sees where it is, through annotations on its Lease. docs/formats.md describes them.
import type { Lease } from 'kubernetes-types/coordination/v1.js';
import * as z from 'zod/mini';
import { parseJson } from '../base/json.js';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import type { LeaseName } from '../kube/lease.js';
import { liveHolderOf } from '../kube/lease.js';
import { UPDATE_MANAGER } from '../kube/managed-fields.js';
import { KNOWN } from '../kube/resources.js';

/** Each counts only for the holder that it names, since the next one takes the Lease with its annotations. */
const envelope = { version: z.literal(1), holder: z.string() };

export interface CanaryStep {
  /** From 1, of `steps`. */
  step: number;
  steps: number;
  /** As `--steps` gives it. */
  amount: string;
  /** `manual` and `paused` wait for a person. */
  state: 'starting' | 'holding' | 'manual' | 'paused' | 'checking';
  holdUntil: string | null;
  /** The last result of each. */
  checks: { name: string; result: 'passed' | 'failed' | 'inconclusive'; message: string }[];
}

const stepSchema = z.object({
  step: z.number(),
  steps: z.number(),
  amount: z.string(),
  state: z.enum(['starting', 'holding', 'manual', 'paused', 'checking']),
  holdUntil: z.nullable(z.string()),
  checks: z.array(
    z.object({ name: z.string(), result: z.enum(['passed', 'failed', 'inconclusive']), message: z.string() }),
  ),
}) satisfies z.ZodMiniType<CanaryStep>;

const NOTES = {
  abort: z.object({ ...envelope, by: z.string() }),
  promote: z.object({ ...envelope, step: z.number(), full: z.boolean() }),
  pause: z.object(envelope),
  step: z.extend(stepSchema, envelope),
};

type Name = keyof typeof NOTES;
type Note<N extends Name> = Omit<z.infer<(typeof NOTES)[N]>, keyof typeof envelope>;

export function noteOn<N extends Name>(lease: Lease | undefined, name: N): Note<N> | undefined {
  const {
    version: _,
    holder,
    ...note
  } = NOTES[name].safeParse(parseJson(lease?.metadata?.annotations?.[`rollwright.dev/${name}`])).data ?? {};
  return holder && holder === lease?.spec?.holderIdentity ? (note as Note<N>) : undefined;
}

/** Sets a note or, given null, removes it. Resolves to the Lease, unless that is gone. */
export function putNote<N extends Name>(
  client: Client,
  lease: LeaseName,
  holder: string,
  name: N,
  note: Note<N> | null,
): Promise<Lease | undefined> {
  const body = {
    metadata: { annotations: { [`rollwright.dev/${name}`]: note && JSON.stringify({ version: 1, holder, ...note }) } },
  };
  return client
    .patch<Lease>({ ...lease, resource: KNOWN.Lease }, { type: 'merge', body }, { fieldManager: UPDATE_MANAGER })
    .catch((error: unknown) => (hasCode(error, 404) ? undefined : Promise.reject(error)));
}

/** The command that holds a Lease now, if one does, and the step that it is at. */
export async function readRunning(
  client: Client,
  name: LeaseName,
): Promise<{ holder: string; step: CanaryStep | undefined } | undefined> {
  const lease = await client.get<Lease>({ ...name, resource: KNOWN.Lease });
  const holder = liveHolderOf(lease, client.now());
  return holder ? { holder, step: noteOn(lease, 'step') } : undefined;
}
