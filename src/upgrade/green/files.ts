// The files or the chart that green is built from. They may hold passwords, so they are kept in a Secret.

import type { Secret } from 'kubernetes-types/core/v1.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import { PART_LABEL } from '../../locks/upgrade-objects.js';
import { InputLimits } from '../../manifests/limits.js';
import { linkName, shortHash } from '../names.js';
import type { Upgrade } from '../resource/upgrade.js';

export interface Files {
  /** Those of the Upgrade's namespace. */
  objects: readonly Unstructured[];
  /** For a chart: Helm's record of its next revision, as that is stored. */
  helmRecord?: string | undefined;
}

function isIn(namespace: string): (object: Unstructured) => boolean {
  return ({ metadata }) => (metadata.namespace ?? namespace) === namespace;
}

/** Of all that the user gave, the reconciler needs only these. */
export function filesOf(objects: readonly Unstructured[], namespace: string, helmRecord?: string): Files {
  const isNeeded = ({ kind }: Unstructured) => kind === 'StatefulSet' || kind === 'ConfigMap';
  return { objects: objects.filter(isIn(namespace)).filter(isNeeded), helmRecord };
}

/** The same files give the same name, so that a `start` that is run again resumes. */
export function filesSecretName(upgrade: string, { objects }: Files): string {
  return `${linkName(upgrade)}-${shortHash(JSON.stringify(objects)).slice(0, 8)}`;
}

export function filesSecret(namespace: string, name: string, files: Files): Secret {
  const manifests = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: files.objects });
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace, labels: { [PART_LABEL]: 'files' } },
    immutable: true,
    data: {
      manifests: Buffer.from(manifests).toString('base64'),
      ...(files.helmRecord && { release: files.helmRecord }),
    },
  };
}

/** Nothing for an Upgrade that has images or a patch. */
export async function readFiles(
  client: Client,
  { metadata: { namespace }, spec }: Upgrade,
): Promise<Files | undefined> {
  if (!spec.files) return undefined;
  const name = spec.files.secretName;
  const { manifests, release } = (await client.get<Secret>({ resource: KNOWN.Secret, namespace, name }))?.data ?? {};
  if (!manifests)
    throw new InvalidError(
      `secret/${name}, which should hold the new files under "manifests", is missing or lacks that key`,
    );
  const { parseManifests } = await import('../../manifests/parse.js');
  const parsed = parseManifests(
    Buffer.from(manifests, 'base64'),
    (line) => `secret/${name}:${line}`,
    new InputLimits(),
  );
  return filesOf(
    [...parsed].map(({ object }) => object),
    namespace,
    release,
  );
}
