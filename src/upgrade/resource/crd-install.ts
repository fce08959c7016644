import type { Client } from '../../kube/client.js';
import { hasCode, InvalidError, UnreachableError } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { versionPath } from '../../kube/resources.js';
import { CRD_RESOURCE, customResourceDefinition, DEFINITION_NAME, isOutdated } from './crd.js';
import { UPGRADES, WRITER } from './upgrade.js';

const ESTABLISHED_WITHIN = 30_000;

interface Definition extends KubeObject {
  status?: { conditions?: { type: string; status: string }[] };
}

type Installed = 'created' | 'configured' | 'unchanged';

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

function isEstablished(definition: Definition): boolean {
  return (
    definition.status?.conditions?.some(({ type, status }) => type === 'Established' && status === 'True') ?? false
  );
}

async function install(client: Client): Promise<Installed> {
  const address = { resource: CRD_RESOURCE, name: DEFINITION_NAME };
  const wanted = customResourceDefinition();
  const deadline = client.clock.monotonic() + ESTABLISHED_WITHIN;
  let action: Installed = 'unchanged';
  while (client.clock.monotonic() < deadline) {
    const found = await client.get<Definition>(address);
    if (found?.metadata?.deletionTimestamp)
      throw new InvalidError(`the definition ${DEFINITION_NAME} is being deleted`);
    if (found && !isOutdated(found, wanted)) {
      if (isEstablished(found) && (action === 'unchanged' || (await isServed(client)))) return action;
      await client.clock.sleep(50, client.signal);
      continue;
    }
    // Either write fails where someone else, perhaps with a newer one, came in between.
    const body = { ...wanted, metadata: { ...wanted.metadata, resourceVersion: found?.metadata?.resourceVersion } };
    try {
      await (found
        ? client.patch(address, { type: 'apply', body }, WRITER)
        : client.create({ resource: CRD_RESOURCE }, wanted, WRITER));
      action = found ? 'configured' : 'created';
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
    }
  }
  throw new UnreachableError(
    `the API server has not established ${DEFINITION_NAME} within ${ESTABLISHED_WITHIN / 1000}s`,
    false,
  );
}

/** Installs or updates the definition where the user may, and resolves once Upgrades are served. */
export async function ensureCrd(client: Client): Promise<Installed | 'forbidden'> {
  try {
    return await install(client);
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    if (await isServed(client)) return 'forbidden';
    throw new InvalidError(
      `the cluster does not know Upgrades, and you may not install ${DEFINITION_NAME}; ask an administrator to apply what "rollwright install --crd-only" prints`,
    );
  }
}

/** For an Upgrade that uses what only the newest definition has. An older one would drop those fields. */
export async function requireCurrentCrd(client: Client, namespace: string): Promise<void> {
  if ((await ensureCrd(client)) !== 'forbidden') return;
  const { apiVersion, kind } = UPGRADES;
  const probe = { apiVersion, kind, metadata: { generateName: 'probe-' }, spec: { driver: 'redis', maxPause: '1s' } };
  await client
    .create({ resource: UPGRADES, namespace }, probe, { ...WRITER, dryRun: true, strict: true })
    .catch((error: unknown) => {
      if (hasCode(error, 403)) return;
      throw hasCode(error, 400)
        ? new InvalidError(
            `the cluster's ${DEFINITION_NAME} is too old for this, and you may not update it; ask an administrator to apply what "rollwright install --crd-only" prints`,
          )
        : error;
    });
}
