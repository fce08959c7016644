import type { Secret } from 'kubernetes-types/core/v1.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import type { Unstructured } from '../../kube/objects.js';
import { decodeRecord, recordAddress, recordSecret } from '../../release/helm/record.js';
import type { ClusterState } from '../cluster-state.js';
import { WRITER } from '../resource/upgrade.js';
import { createOnce } from './create.js';
import { readFiles } from './files.js';

/** Makes the chart's record Helm's latest, unless an earlier try has. Someone may have run Helm since it was rendered. */
export async function recordInHelm(client: Client, cluster: ClusterState): Promise<void> {
  // The Secret may have gone with an Upgrade that is being deleted, which must be able to end.
  const files = await readFiles(client, cluster.upgrade).catch((error: unknown) =>
    error instanceof InvalidError && cluster.upgrade.metadata.deletionTimestamp ? undefined : Promise.reject(error),
  );
  const stored = files?.helmRecord;
  if (!stored) return;
  const given = decodeRecord({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: cluster.upgrade.spec.files?.secretName ?? '' },
    data: { release: stored },
  });
  const release = { namespace: cluster.namespace, name: given.name };
  const earlier: Unstructured[] = [];
  let version = given.version - 1;
  for (; ; version++) {
    const found = await client.get<Unstructured>(recordAddress(release, version));
    if (found && !cluster.isOurs(found)) earlier.push(found);
    else if (found || version >= given.version) break;
  }
  const info = {
    ...given.info,
    status: 'deployed',
    description: 'Upgrade complete',
    last_deployed: new Date(client.now()).toISOString(),
  };
  const labels = { ...earlier.at(-1)?.metadata.labels, modifiedAt: String(Math.floor(client.now() / 1000)) };
  await createOnce(client, cluster, recordSecret({ ...given, ...release, version, info }, labels) as Secret);
  for (const secret of earlier.filter(({ metadata }) => metadata.labels?.status === 'deployed')) {
    const record = decodeRecord(secret);
    const { metadata, data } = recordSecret(
      { ...record, info: { ...record.info, status: 'superseded' } },
      secret.metadata.labels,
    );
    const body = { metadata: { labels: metadata.labels }, data };
    await client.patch(recordAddress(release, record.version), { type: 'merge', body }, WRITER);
  }
}
