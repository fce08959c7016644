import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import { valueAt, withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import { PART_LABEL } from '../../locks/upgrade-objects.js';
import { userContentOf } from '../../release/content.js';
import { labelOf } from '../../verdict/ownership.js';
import { readConfigMaps } from '../green/desired.js';
import { MADE_BY_ANNOTATION } from '../names.js';
import { membersOf } from '../resource/record.js';
import type { Upgrade } from '../resource/upgrade.js';
import { recordOf } from '../resource/upgrade.js';

function asManifest(object: Unstructured): Unstructured {
  const isHeadless = valueAt(object, 'spec', 'clusterIP') === 'None';
  const assigned = object.kind === 'Service' ? ['clusterIPs', 'ipFamilies', ...(isHeadless ? [] : ['clusterIP'])] : [];
  const clean = withValue(userContentOf(object), ['metadata', 'annotations', MADE_BY_ANNOTATION], undefined);
  return JSON.parse(
    JSON.stringify(assigned.reduce((rest, field) => withValue(rest, ['spec', field], undefined), clean)),
  );
}

/** The objects that take the place of blue and its Services in the user's files. */
export async function manifestsAfter(client: Client, upgrade: Upgrade): Promise<object[]> {
  const [{ namespace }, record] = [upgrade.metadata, recordOf(upgrade)];
  const side = [record.blue, record.green].find((one) => one?.name === upgrade.status?.serving);
  const found = await Promise.all(
    membersOf(side).map(({ name }) => client.get<StatefulSet>({ resource: KNOWN.StatefulSet, namespace, name })),
  );
  const serving = found.filter((one) => one !== undefined);
  if (serving.length === 0) return [];
  const names = new Set([
    ...(record.services ?? []).map(({ name }) => name),
    ...serving.map(({ spec }) => spec?.serviceName ?? ''),
  ]);
  const services = await Promise.all(
    [...names].map((name) => client.get({ resource: KNOWN.Service, namespace, name })),
  );
  const configMaps = (await readConfigMaps(client, serving)).filter((configMap) => labelOf(configMap, PART_LABEL));
  return [...configMaps, ...services, ...serving].flatMap((object) =>
    object ? [asManifest(object as Unstructured)] : [],
  );
}
