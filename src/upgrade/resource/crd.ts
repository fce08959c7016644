import * as z from 'zod/mini';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import { groupOf, type Resource } from '../../kube/resources.js';
import { LONGEST_NAME, shortHash } from '../names.js';
import { specSchema, statusSchema } from './schema.js';
import { UPGRADES } from './upgrade.js';

export const CRD_RESOURCE: Resource = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
  namespaced: false,
};

/** Goes up with each release that changes the definition. An older one would make the API server drop newer fields. */
const REVISION = 2;
const REVISION_KEY = 'rollwright.dev/schema-revision';
const DIGEST_KEY = 'rollwright.dev/schema-digest';
const GROUP = groupOf(UPGRADES.apiVersion);
export const DEFINITION_NAME = `${UPGRADES.plural}.${GROUP}`;
const CHANGEABLE = ['state', 'force', 'keepName', 'deleteVolumes', 'deleteGreenVolumes', 'maxPause', 'limits'];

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
    {
      rule: '!has(self.files) || ((!has(self.images) || size(self.images) == 0) && !has(self.configMaps))',
      message: 'files take the place of images, patch and configMaps',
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
      rule: '!has(self.spec.files) || !has(self.status) || !has(self.status.record.blue)',
      message: 'this rollwright is too old for spec.files; upgrade it',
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
  const digest = shortHash(JSON.stringify(spec));
  return {
    apiVersion: CRD_RESOURCE.apiVersion,
    kind: CRD_RESOURCE.kind,
    metadata: { name: DEFINITION_NAME, annotations: { [REVISION_KEY]: String(REVISION), [DIGEST_KEY]: digest } },
    spec,
  };
}

export function isOutdated({ metadata }: KubeObject, wanted: Unstructured): boolean {
  const revision = Number(metadata?.annotations?.[REVISION_KEY]) || 0;
  if (revision !== REVISION) return revision < REVISION;
  return metadata?.annotations?.[DIGEST_KEY] !== wanted.metadata.annotations?.[DIGEST_KEY];
}
