import { randomUUID } from 'node:crypto';
import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN, type Resource } from '../../kube/resources.js';
import { SIDE_LABEL } from '../../locks/upgrade-objects.js';
import type { MovedService } from '../resource/schema.js';
import { WRITER } from '../resource/upgrade.js';
import { needsTemplateLock } from '../routing/selectors.js';

// A Service that selects by revision loses every pod that a new template replaces, and no rollwright may be running to
// pin it again. Only the API server can refuse that change to every tool.

/** The label by which the policy knows a StatefulSet. */
export const TEMPLATE_LOCKED = 'rollwright.dev/template-locked';
const NAME = 'template-lock.rollwright.dev';
const API_VERSION = 'admissionregistration.k8s.io/v1';
/** The API server reads its policies once a second. */
const TAKES_EFFECT_WITHIN = 5000;

const kindOf = (kind: string, plural: string): Resource => ({
  apiVersion: API_VERSION,
  kind,
  plural,
  namespaced: false,
});

const PARTS = [
  {
    resource: kindOf('ValidatingAdmissionPolicy', 'validatingadmissionpolicies'),
    spec: {
      failurePolicy: 'Fail',
      // This is one field to server-side apply, which finds a conflict unless the defaults are spelt out.
      matchConstraints: {
        matchPolicy: 'Equivalent',
        namespaceSelector: {},
        objectSelector: { matchLabels: { [TEMPLATE_LOCKED]: 'true' } },
        resourceRules: [
          { apiGroups: ['apps'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['statefulsets'], scope: '*' },
        ],
      },
      validations: [
        {
          expression: 'object.spec.template == oldObject.spec.template',
          reason: 'Forbidden',
          message: `an upgrade has pinned Services to this StatefulSet's revision, and a new pod template would leave them without pods; first end it with "rollwright upgrade commit" or "rollwright upgrade rollback". If the Upgrade was deleted, delete green, restore the Services' selectors, and remove the label ${TEMPLATE_LOCKED}`,
        },
      ],
    },
  },
  {
    resource: kindOf('ValidatingAdmissionPolicyBinding', 'validatingadmissionpolicybindings'),
    spec: { policyName: NAME, validationActions: ['Deny'] },
  },
];

/** The policy and its binding. */
export function templatePolicy(): { resource: Resource; object: Unstructured }[] {
  return PARTS.map(({ resource, spec }) => ({
    resource,
    object: { apiVersion: API_VERSION, kind: resource.kind, metadata: { name: NAME }, spec },
  }));
}

/** Creates what is missing of it, where the user may. Resolves to the objects created, or to be with `dryRun`. */
export async function installTemplatePolicy(client: Client, dryRun = false): Promise<Unstructured[] | 'forbidden'> {
  const created: Unstructured[] = [];
  for (const { resource, object } of templatePolicy()) {
    try {
      created.push(await client.create({ resource }, object, { ...WRITER, dryRun }));
    } catch (error) {
      if (hasCode(error, 403, 404)) return 'forbidden';
      if (!hasCode(error, 409)) throw error;
    }
  }
  return created;
}

/** By a dry run, since few users may read policies, and one that exists may not be in effect. */
async function refusesNewTemplate(client: Client, { metadata }: StatefulSet): Promise<boolean> {
  const address = { resource: KNOWN.StatefulSet, namespace: metadata?.namespace, name: metadata?.name ?? '' };
  const body = {
    metadata: { labels: { [TEMPLATE_LOCKED]: 'true' } },
    spec: { template: { metadata: { annotations: { [TEMPLATE_LOCKED]: randomUUID() } } } },
  };
  return client.patch(address, { type: 'merge', body }, { ...WRITER, dryRun: true }).then(
    () => false,
    (error: unknown) => (isRejection(error) ? true : Promise.reject(error)),
  );
}

/** The preflight's error where a template of blue's must be locked and cannot. It installs the policy if it may, unless `dryRun`. */
export async function templateLockErrors(
  client: Client,
  members: readonly StatefulSet[],
  services: readonly MovedService[],
  dryRun: boolean,
): Promise<string[]> {
  const blue = members.find((one, i) => needsTemplateLock(services, one, i === 0 ? undefined : i - 1));
  if (!blue || (await refusesNewTemplate(client, blue))) return [];
  const created = await installTemplatePolicy(client, dryRun);
  if (dryRun && created !== 'forbidden' && created.length > 0) return [];
  for (const began = client.clock.monotonic(); client.clock.monotonic() - began < TAKES_EFFECT_WITHIN; ) {
    await client.clock.sleep(250, client.signal);
    if (await refusesNewTemplate(client, blue)) return [];
  }
  const name = blue.metadata?.name;
  return [
    `the Services would be pinned to the revision of statefulset/${name}, and the admission policy ${NAME}, which keeps its pod template from changing meanwhile, is not in effect; ask an administrator to run "rollwright install --crd-only --apply", or first give the pod template the label ${SIDE_LABEL}=${name}`,
  ];
}
