// Helm keeps each revision of a release in a Secret. All of a record that is not named here is passed on as it is.

import { gunzipSync, gzipSync } from 'node:zlib';
import * as z from 'zod/mini';
import { InvalidError } from '../../kube/errors.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { textAt } from '../../verdict/health/conditions.js';
import type { Release } from '../release.js';

const LARGEST_RECORD = 256 * 2 ** 20;

const recordSchema = z.looseObject({
  name: z.string(),
  namespace: z.string(),
  version: z.int(),
  info: z.looseObject({
    status: z.string(),
    description: z.optional(z.string()),
    notes: z.optional(z.string()),
    first_deployed: z.optional(z.string()),
    last_deployed: z.optional(z.string()),
  }),
  chart: z.looseObject({ metadata: z.looseObject({ name: z.string(), version: z.string() }) }),
  config: z.optional(z.unknown()),
  manifest: z.optional(z.string()),
  hooks: z.optional(z.array(z.looseObject({ path: z.string(), manifest: z.string() }))),
});

export type HelmRecord = z.infer<typeof recordSchema>;

export function asHelmRecord(value: unknown): HelmRecord | undefined {
  return recordSchema.safeParse(value).data;
}

export function decodeRecord(secret: Unstructured): HelmRecord {
  const encoded = Buffer.from(textAt(secret, 'data', 'release') ?? '', 'base64').toString();
  try {
    return recordSchema.parse(
      JSON.parse(gunzipSync(Buffer.from(encoded, 'base64'), { maxOutputLength: LARGEST_RECORD }).toString()),
    );
  } catch {
    throw new InvalidError(
      `Helm's record in secret/${secret.metadata.name} is not in a known form; see what "helm history" makes of it`,
    );
  }
}

export function recordAddress({ namespace, name }: Release, version: number): Address {
  return { resource: KNOWN.Secret, namespace, name: `sh.helm.release.v1.${name}.v${version}` };
}

/** `labels` are those to keep, such as the user's own from `helm --labels`. */
export function recordSecret(record: HelmRecord, labels: Record<string, string> | undefined): Unstructured {
  const { name, namespace, version, info } = record;
  const encoded = gzipSync(JSON.stringify(record), { level: 9 }).toString('base64');
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'helm.sh/release.v1',
    metadata: {
      name: recordAddress(record, version).name,
      namespace,
      labels: { ...labels, name, owner: 'helm', status: info.status, version: String(version) },
    },
    data: { release: Buffer.from(encoded).toString('base64') },
  };
}

/** As `helm list` shows it: `redis-20.1.0`. */
export function chartOf({ chart: { metadata } }: HelmRecord): string {
  return `${metadata.name}-${metadata.version}`;
}

export function isRollback({ info }: HelmRecord): boolean {
  return info.description?.startsWith('Rollback to ') ?? false;
}

/** Whether Helm is at work on it, or was killed while it was. */
export function isHelmPending(status: string): boolean {
  return status.startsWith('pending-') || status === 'uninstalling';
}
