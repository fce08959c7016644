import type { Client } from '../../kube/client.js';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import { hasCode, InvalidError } from '../../kube/errors.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { HOME_NAMESPACE, OPERATOR_NAME, operatorManifests } from '../../operator/manifests.js';
import { installTemplatePolicy, templatePolicy } from '../../upgrade/locking/template-policy.js';
import { customResourceDefinition } from '../../upgrade/resource/crd.js';
import { ensureCrd } from '../../upgrade/resource/crd-install.js';
import { type Call, checkNamespace, runVerb } from '../call.js';
import type { CallOptions } from '../options.js';
import type { ChangeReport } from '../reports.js';

export interface InstallOptions extends CallOptions {
  image: string;
  apply?: boolean | undefined;
  crdOnly?: boolean | undefined;
}

export interface InstallReport extends Omit<ChangeReport, 'dryRun'> {
  manifests: Unstructured[];
}

function addressOf({ apiVersion, kind, metadata: { namespace, name } }: Unstructured): Address {
  const resource = { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: namespace !== undefined };
  return { resource, namespace, name };
}

function applyOne(client: Client, body: Unstructured, dryRun = false): Promise<Unstructured> {
  return client.patch(addressOf(body), { type: 'apply', body }, { fieldManager: UPDATE_MANAGER, dryRun });
}

/** A Deployment's version moves with its status. */
function versionOf({ metadata }: Unstructured): string | number | undefined {
  return metadata.generation ?? metadata.resourceVersion;
}

async function applyAll({ client, emit }: Call, definition: Unstructured, objects: Unstructured[]): Promise<void> {
  const tell = (action: 'created' | 'configured', { kind, metadata: { namespace = '', name } }: Unstructured) =>
    emit({ type: 'change', change: { action, kind, namespace, name } });
  for (const object of objects) {
    // What lives in a namespace that is still to be made cannot be tried.
    await applyOne(client, object, true).catch((error: unknown) => {
      if (!hasCode(error, 404)) throw error;
    });
  }
  const result = await ensureCrd(client);
  if (result === 'created' || result === 'configured') tell(result, definition);
  const policy = await installTemplatePolicy(client);
  if (policy !== 'forbidden') for (const object of policy) tell('created', object);
  const forbidden = [
    ...(result === 'forbidden' ? [definition.metadata.name] : []),
    ...(policy === 'forbidden' ? ['the admission policy'] : []),
  ];
  if (forbidden.length > 0)
    emit({ type: 'warning', message: `you may not change ${forbidden.join(' or ')}, so that stays as it is` });
  for (const object of objects) {
    const before = await client.get<Unstructured>(addressOf(object));
    const after = await applyOne(client, object);
    if (!before || versionOf(before) !== versionOf(after)) tell(before ? 'configured' : 'created', object);
  }
}

/** Without `apply` it needs no cluster. */
export async function install(connection: ConnectionOptions, options: InstallOptions): Promise<InstallReport> {
  const { image, apply, crdOnly } = options;
  const namespace = options.namespace || connection.namespace || HOME_NAMESPACE;
  checkNamespace(namespace);
  if (!/^[!-~]+$/.test(image)) throw new InvalidError(`"${image}" is not the name of an image`);
  const definition = customResourceDefinition();
  const objects = crdOnly ? [] : operatorManifests(namespace, image);
  const policy = templatePolicy().map(({ object }) => object);
  // The operator's Deployment is last, since it needs all the rest.
  const manifests = [definition, ...objects.toSpliced(-1, 0, ...policy)];
  if (!apply) {
    const message = 'nothing was changed; --apply applies these manifests';
    return {
      outcome: 'complete',
      message,
      workloads: [],
      resources: [],
      changed: false,
      changes: [],
      manifests,
      warnings: [],
    };
  }
  return runVerb(
    connection,
    options,
    (changes) => ({ changed: changes.length > 0, changes, manifests }),
    async (call) => {
      await applyAll(call, definition, objects);
      const message = crdOnly
        ? 'the cluster serves Upgrades'
        : `the operator is installed; follow it with: rollwright status deployment/${OPERATOR_NAME} -n ${namespace}`;
      return { outcome: 'complete', message };
    },
  );
}
