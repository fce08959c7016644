import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import type { Unstructured } from '../../kube/objects.js';
import { listMetadata } from '../../kube/read-objects.js';
import { KNOWN } from '../../kube/resources.js';
import { secretValuesIn } from '../../manifests/chart/values.js';
import type { Release } from '../release.js';
import type { HelmRecord } from './record.js';
import { decodeRecord, recordAddress } from './record.js';

/** One of Helm's revisions, as the labels of its Secret give it. */
export interface HelmRevision {
  release: Release;
  version: number;
  status: string;
  metadata: ObjectMeta;
}

/** A label's value has at most 63 characters, and Helm takes 53. */
const LONGEST_NAME = 53;

/** Those of one release, of a namespace or of the cluster, oldest first. */
export async function listHelmRevisions(
  client: Client,
  { namespace, name }: { namespace: string | undefined; name?: string },
): Promise<HelmRevision[]> {
  if (name && name.length > LONGEST_NAME) return [];
  const secrets = await listMetadata(
    client,
    { resource: KNOWN.Secret, namespace },
    name ? `owner=helm,name=${name}` : 'owner=helm',
  );
  return secrets
    .map((metadata) => {
      const { name = '', version, status = '' } = metadata.labels ?? {};
      return { release: { namespace: metadata.namespace ?? '', name }, version: Number(version), status, metadata };
    })
    .filter(({ release, version, metadata }) => metadata.name === recordAddress(release, version).name)
    .sort((a, b) => a.version - b.version);
}

/** Also has the secrets among its values redacted. */
export async function readHelmRecord(client: Client, { release, version }: HelmRevision): Promise<HelmRecord> {
  const secret = await client.get<Unstructured>(recordAddress(release, version));
  if (!secret)
    throw new InvalidError(`Helm has just deleted revision ${version} of release/${release.name}; try again`);
  const record = decodeRecord(secret);
  client.redactor.add(secretValuesIn(record.config));
  return record;
}
