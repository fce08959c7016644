import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import { substanceOf } from '../deploy/content.js';
import { valueAt, withValue } from '../deploy/json-path.js';
import type { Client } from '../kube/client.js';
import type { Unstructured } from '../kube/objects.js';
import { KNOWN } from '../kube/resources.js';
import { imagesOf } from '../rollout/history.js';
import type { UpgradeState } from '../rollout/run.js';
import { verdictOn } from '../rollout/trouble.js';
import { readConfigMaps } from '../upgrade/blueprint.js';
import { MADE_BY, PART } from '../upgrade/names.js';
import type { Preflight } from '../upgrade/preflight.js';
import type { Upgrade } from '../upgrade/resource.js';
import type { MovedService, UpgradeSpec } from '../upgrade/schema.js';
import { labelOf } from '../verdict/ownership.js';
import type { Cause, Verdict } from '../verdict/types.js';
import { enumerate } from '../verdict/wording.js';
import type { UpgradeReport } from './reports.js';

export function stateOf({ metadata: { namespace, name }, status }: Upgrade): UpgradeState {
  return {
    namespace,
    name,
    phase: status?.phase ?? 'Checking',
    message: status?.message ?? 'not begun yet',
    serving: status?.serving ?? name,
    rollbackAvailable: status?.rollbackAvailable ?? true,
    rollbackObstacle: status?.rollbackObstacle ?? null,
    bytesCopied: status?.progress?.bytesCopied ?? null,
    bytesTotal: status?.progress?.bytesTotal ?? null,
    lagBytes: status?.progress?.lagBytes ?? null,
  };
}

export function nextCommands(
  { namespace, name, phase, rollbackAvailable }: UpgradeState,
  managedBy: string | undefined,
): UpgradeReport['next'] {
  const run = (verb: string, purpose: string, flags = '') => ({
    command: `rollwright upgrade ${verb} ${name} -n ${namespace}${flags}`,
    purpose,
  });
  const keepName = run('commit', "end under the old name, deleting blue's volumes", ' --keep-name --delete-volumes');
  switch (phase) {
    case 'Refused':
    case 'Committed':
    case 'RolledBack':
      return [];
    case 'Prepared':
      return [run('switch', 'move the traffic to green'), run('rollback', 'remove green')];
    case 'Switched':
      return [
        ...(managedBy ? [] : [run('commit', 'remove blue, and keep its volumes')]),
        keepName,
        rollbackAvailable
          ? run('rollback', 'go back, with every write')
          : run('rollback', 'go back, and lose writes', ' --force'),
      ];
    default:
      return [run('status', 'go on with it')];
  }
}

export function planOf({ record, blueprint, copiesAfter }: Preflight, { state }: UpgradeSpec): string[] {
  const [blue, green] = [record.blue, record.green].map((side) => `statefulset/${side?.name}`);
  const listed = (services: readonly MovedService[]) =>
    enumerate(
      services.map(({ name }) => `service/${name}`),
      10,
    );
  const { services = [] } = record;
  const moved = listed(services.filter(({ staysWith }) => !staysWith));
  const copies = (blueprint?.configMaps ?? []).map(({ metadata }) => `configmap/${metadata?.name}`);
  const volumes = record.green?.claimTemplates.length ? ['new volumes'] : [];
  return [
    `pin ${listed(services)} to ${blue}`,
    `create ${green} with ${[...imagesOf(blueprint?.statefulSet.spec?.template), ...volumes, ...copies].join(', ')}`,
    copiesAfter
      ? `link ${green} to ${blue}, and copy what cannot be linked`
      : `copy the data from ${blue}, and follow its writes`,
    ...(state === 'Prepared'
      ? []
      : [`stop writes for a moment, move ${moved} to ${green}, and have ${blue} follow it`]),
    ...(copiesAfter && state !== 'Prepared' ? [`copy the rest from ${blue} while ${green} serves`] : []),
  ];
}

/** Green's verdict where it failed: as this process saw it, with its logs, or else from the status. */
export function failedGreen({ metadata: { namespace }, status }: Upgrade, seen: Verdict | undefined): Verdict[] {
  if (!status?.failure) return [];
  if (seen?.outcome === 'failed') return [seen];
  const causes = status.failure.map((failure) => ({ ...failure, fatal: true }) as Cause);
  return [
    verdictOn(
      { kind: 'StatefulSet', metadata: { namespace, name: status.record.green?.name } },
      'failed',
      causes[0]?.message ?? 'failed',
      causes,
    ),
  ];
}

function asManifest(object: Unstructured): Unstructured {
  const isHeadless = valueAt(object, 'spec', 'clusterIP') === 'None';
  const assigned = object.kind === 'Service' ? ['clusterIPs', 'ipFamilies', ...(isHeadless ? [] : ['clusterIP'])] : [];
  const clean = withValue(substanceOf(object), ['metadata', 'annotations', MADE_BY], undefined);
  return JSON.parse(
    JSON.stringify(assigned.reduce((rest, field) => withValue(rest, ['spec', field], undefined), clean)),
  );
}

/** The objects that take the place of blue and its Services in the user's files. */
export async function manifestsAfter(client: Client, { metadata: { namespace }, status }: Upgrade): Promise<object[]> {
  const serving = await client.get<StatefulSet>({
    resource: KNOWN.StatefulSet,
    namespace,
    name: status?.serving ?? '',
  });
  if (!serving) return [];
  const names = new Set([...(status?.record.services ?? []).map(({ name }) => name), serving.spec?.serviceName ?? '']);
  const services = await Promise.all(
    [...names].map((name) => client.get({ resource: KNOWN.Service, namespace, name })),
  );
  const configMaps = (await readConfigMaps(client, serving)).filter((configMap) => labelOf(configMap, PART));
  return [...configMaps, ...services, serving].flatMap((object) =>
    object ? [asManifest(object as Unstructured)] : [],
  );
}
