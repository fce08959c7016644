import { createHash } from 'node:crypto';
import * as z from 'zod/mini';
import type { Client } from '../kube/client.js';
import { hasCode, InvalidError, UnreachableError } from '../kube/errors.js';
import type { KubeObject, Unstructured } from '../kube/objects.js';
import { groupOf, type Resource, versionPath } from '../kube/resources.js';
import { pause } from '../kube/retry.js';
import { UPGRADES, WRITER } from './resource.js';
import { specSchema, statusSchema } from './schema.js';

const DEFINITIONS: Resource = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
  namespaced: false,
};

/** Goes up with each release that changes the definition. An older one would make the API server drop newer fields. */
const REVISION = 1;
const REVISION_KEY = 'rollwright.dev/schema-revision';
const DIGEST_KEY = 'rollwright.dev/schema-digest';
const GROUP = groupOf(UPGRADES.apiVersion);
const NAME = `${UPGRADES.plural}.${GROUP}`;
const CHANGEABLE = ['state', 'force', 'keepName', 'deleteVolumes', 'limits'];
/** A StatefulSet with a longer name cannot label its pods with their revision. */
const LONGEST_NAME = 52;
const ESTABLISHED_WITHIN = 30_000;

interface Definition extends KubeObject {
  status?: { conditions?: { type: string; status: string }[] };
}

function structural(schema: z.ZodMiniType): object {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override({ jsonSchema }) {
      const { additionalProperties: values } = jsonSchema;
      if (typeof values !== 'object' || Object.keys(values).length > 0) return;
      delete jsonSchema.additionalProperties;
      jsonSchema['x-kubernetes-preserve-unknown-fields'] = true;
    },
  });
}

function specRules(): object[] {
  const fixed = Object.keys(specSchema.shape).filter((field) => !CHANGEABLE.includes(field));
  return [
    ...fixed.map((field) => ({
      rule: `has(self.${field}) ? has(oldSelf.${field}) && self.${field} == oldSelf.${field} : !has(oldSelf.${field})`,
      message: `${field} cannot change; roll back, delete the Upgrade and create another`,
    })),
    {
      rule: '!has(self.keepName) || !self.keepName || (has(self.deleteVolumes) && self.deleteVolumes)',
      message: "keepName reuses blue's volume claims, so it needs deleteVolumes",
    },
  ];
}

function objectRules(): object[] {
  const isSame = 'self.spec.state == oldSelf.spec.state';
  return [
    {
      rule: `size(self.metadata.name) <= ${LONGEST_NAME}`,
      message: `an Upgrade has the name of its StatefulSet, which has at most ${LONGEST_NAME} characters`,
    },
    {
      rule: `${isSame} || !(oldSelf.spec.state in ['Committed', 'RolledBack']) || (has(oldSelf.status) && has(oldSelf.status.refusal))`,
      message: 'spec.state Committed and RolledBack are final, unless status.refusal says why they are not acted on',
    },
    {
      rule: `${isSame} || !has(oldSelf.status) || !(oldSelf.status.phase in ['Committing', 'Committed', 'RolledBack', 'Refused'])`,
      message: 'spec.state cannot change once the commit has begun or the upgrade has ended',
    },
  ];
}

const COLUMNS = [
  { name: 'Driver', type: 'string', jsonPath: '.spec.driver' },
  { name: 'State', type: 'string', jsonPath: '.spec.state' },
  { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
  { name: 'Serving', type: 'string', jsonPath: '.status.serving' },
  { name: 'Rollback', type: 'boolean', jsonPath: '.status.rollbackAvailable' },
  { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
];

export function customResourceDefinition(): Unstructured {
  const { kind, plural, apiVersion } = UPGRADES;
  const openAPIV3Schema = {
    type: 'object',
    description: 'A blue/green upgrade of the StatefulSet with the same name.',
    required: ['spec'],
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      spec: { ...structural(specSchema), 'x-kubernetes-validations': specRules() },
      status: structural(statusSchema),
    },
    'x-kubernetes-validations': objectRules(),
  };
  const version = {
    name: apiVersion.slice(GROUP.length + 1),
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: COLUMNS,
    schema: { openAPIV3Schema },
  };
  const names = { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase() };
  const spec = { group: GROUP, scope: 'Namespaced', names, versions: [version] };
  const digest = createHash('sha256').update(JSON.stringify(spec)).digest('hex').slice(0, 16);
  return {
    apiVersion: DEFINITIONS.apiVersion,
    kind: DEFINITIONS.kind,
    metadata: { name: NAME, annotations: { [REVISION_KEY]: String(REVISION), [DIGEST_KEY]: digest } },
    spec,
  };
}

/** By discovery, which needs no permission. */
async function isServed(client: Client): Promise<boolean> {
  try {
    const { resources } = await client.request<{ resources: { name: string }[] }>({
      path: versionPath(UPGRADES.apiVersion),
    });
    return resources.some(({ name }) => name === UPGRADES.plural);
  } catch (error) {
    if (hasCode(error, 404)) return false;
    throw error;
  }
}

function isOutdated({ metadata }: Definition, wanted: Unstructured): boolean {
  const revision = Number(metadata?.annotations?.[REVISION_KEY]) || 0;
  if (revision !== REVISION) return revision < REVISION;
  return metadata?.annotations?.[DIGEST_KEY] !== wanted.metadata.annotations?.[DIGEST_KEY];
}

function isEstablished(definition: Definition): boolean {
  return (
    definition.status?.conditions?.some(({ type, status }) => type === 'Established' && status === 'True') ?? false
  );
}

async function install(client: Client): Promise<'created' | 'configured' | 'unchanged'> {
  const address = { resource: DEFINITIONS, name: NAME };
  const wanted = customResourceDefinition();
  const deadline = performance.now() + ESTABLISHED_WITHIN;
  let action: 'created' | 'configured' | 'unchanged' = 'unchanged';
  while (performance.now() < deadline) {
    const found = await client.get<Definition>(address);
    if (found?.metadata?.deletionTimestamp) throw new InvalidError(`the definition ${NAME} is being deleted`);
    if (found && !isOutdated(found, wanted)) {
      if (isEstablished(found) && (action === 'unchanged' || (await isServed(client)))) return action;
      await pause(50, client.signal);
      continue;
    }
    // Either write fails where someone else, perhaps with a newer one, came in between.
    const body = { ...wanted, metadata: { ...wanted.metadata, resourceVersion: found?.metadata?.resourceVersion } };
    try {
      await (found
        ? client.patch(address, { type: 'apply', body }, WRITER)
        : client.create({ resource: DEFINITIONS }, wanted, WRITER));
      action = found ? 'configured' : 'created';
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
    }
  }
  throw new UnreachableError(`the API server has not established ${NAME} within ${ESTABLISHED_WITHIN / 1000}s`, false);
}

/** Installs or updates the definition where the user may, and resolves once Upgrades are served. */
export async function ensureDefinition(client: Client): Promise<'created' | 'configured' | 'unchanged' | 'forbidden'> {
  try {
    return await install(client);
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    if (await isServed(client)) return 'forbidden';
    throw new InvalidError(
      `the cluster does not know Upgrades, and you may not install ${NAME}; ask an administrator to apply what "rollwright install --crd-only" prints`,
    );
  }
}
