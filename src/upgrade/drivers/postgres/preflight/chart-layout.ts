import { posix } from 'node:path';
import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import { valueAt } from '../../../../base/json.js';
import type { UpgradeSpec } from '../../../resource/schema.js';
import { engineContainer } from '../connection/container.js';
import { majorOfImage, mountOf } from '../data-directory.js';
import { type Chart, ignoresVersion } from './chart-templates.js';

// Some charts derive PGDATA and the volume's mount from the image's tag. If green's data is elsewhere on its volume, the
// first `helm upgrade` after the commit starts an empty database.

interface Layout {
  pgdata: string;
  mountPath: string;
}

const podOf = ({ spec }: StatefulSet) => spec?.template.spec;
const engineOf = (statefulSet: StatefulSet) => engineContainer(podOf(statefulSet));
const variableOf = (statefulSet: StatefulSet, name: string) =>
  engineOf(statefulSet)?.env?.findLast((variable) => variable.name === name);

function layoutOf(statefulSet: StatefulSet): Layout | undefined {
  const pgdata = variableOf(statefulSet, 'PGDATA')?.value;
  const mount = pgdata === undefined ? undefined : mountOf(podOf(statefulSet), pgdata);
  return pgdata && mount ? { pgdata, mountPath: mount.mountPath } : undefined;
}

const placeOnVolume = (layout: Layout | undefined) => layout && posix.relative(layout.mountPath, layout.pgdata);

function isFromChart({ metadata: { labels = {}, annotations = {} } = {} }: StatefulSet): boolean {
  return (
    'meta.helm.sh/release-name' in annotations ||
    'helm.sh/chart' in labels ||
    labels['app.kubernetes.io/managed-by'] === 'Helm'
  );
}

/** Bitnami's and groundhog2k's charts take both from their values. They are known by their pods, as subcharts too. */
function isKnownToBeFixed(blue: StatefulSet): boolean {
  const isBitnami = variableOf(blue, 'POSTGRESQL_VOLUME_DIR') !== undefined;
  const isGroundhog = podOf(blue)?.initContainers?.some(({ command }) => command?.[0] === '/initscripts/init.sh');
  return isBitnami || isGroundhog === true;
}

/** What CloudPirates' chart renders for each major version, if blue comes from it. */
function cloudPiratesLayout(blue: StatefulSet): ((major: number) => Layout) | undefined {
  const version = /-0\.(\d+)\.\d+/.exec(blue.metadata?.labels?.['helm.sh/chart'] ?? '')?.[1];
  const { ports = [], volumeMounts = [], image } = engineOf(blue) ?? {};
  const looksLikeIt =
    ports.some(({ name }) => name === 'postgresql') &&
    volumeMounts.some(({ name, mountPath }) => name === 'run' && mountPath === '/var/run/postgresql');
  const [present, blueMajor] = [layoutOf(blue), majorOfImage(image)];
  if (version === undefined || !looksLikeIt || blueMajor === undefined) return undefined;
  const isHardened = present?.pgdata.endsWith('/data');
  const layoutFor = (major: number): Layout =>
    Number(version) >= 6 && (major >= 18 || isHardened)
      ? { pgdata: `/var/lib/postgresql/${major}/${major >= 18 ? 'docker' : 'data'}`, mountPath: '/var/lib/postgresql' }
      : { pgdata: '/var/lib/postgresql/data/pgdata', mountPath: '/var/lib/postgresql/data' };
  return layoutFor(blueMajor).pgdata === present?.pgdata ? layoutFor : undefined;
}

function patchFor(blue: StatefulSet, { pgdata, mountPath }: Layout): string {
  const { name, volumeMounts: mounts = [] } = engineOf(blue) ?? {};
  const claims = blue.spec?.volumeClaimTemplates?.map(({ metadata }) => metadata?.name) ?? [];
  const old = mountOf(podOf(blue), layoutOf(blue)?.pgdata ?? '') ?? mounts.find((mount) => claims.includes(mount.name));
  const moved = old && old.mountPath !== mountPath;
  const volumeMounts = moved
    ? [
        { mountPath: old.mountPath, $patch: 'delete' },
        { ...old, mountPath },
      ]
    : undefined;
  const container = { name, env: [{ name: 'PGDATA', value: pgdata }], volumeMounts };
  return `--patch '${JSON.stringify({ spec: { template: { spec: { containers: [container] } } } })}'`;
}

function namesPgdata(patch: UpgradeSpec['patch'], container: string | undefined): boolean {
  const named = (list: unknown, name: string | undefined) =>
    Array.isArray(list) ? list.find((item) => valueAt(item, 'name') === name) : undefined;
  const engine = named(valueAt(patch, 'spec', 'template', 'spec', 'containers'), container);
  return named(valueAt(engine, 'env'), 'PGDATA') !== undefined;
}

/** Why the chart that blue comes from may not find green's data, and the cure. */
export async function chartError(
  blue: StatefulSet,
  green: StatefulSet,
  patch: UpgradeSpec['patch'],
  readChart: () => Promise<Chart | undefined>,
): Promise<string | undefined> {
  if (!isFromChart(blue) || isKnownToBeFixed(blue)) return undefined;
  const [oldImage = '', image = ''] = [blue, green].map((side) => engineOf(side)?.image);
  const major = majorOfImage(image);
  const harm = 'and `helm upgrade` would then start an empty database';

  const rendered = major === undefined ? undefined : cloudPiratesLayout(blue)?.(major);
  if (rendered) {
    return placeOnVolume(rendered) === placeOnVolume(layoutOf(green))
      ? undefined
      : `for ${image} the Helm chart looks for the data in ${rendered.pgdata}, where green would not keep it, ${harm}; build green from the chart with --chart, or give it that layout with ${patchFor(blue, rendered)}`;
  }
  if (namesPgdata(patch, engineOf(green)?.name)) return undefined;

  // A PGDATA that only we have given green is not in the chart.
  if (variableOf(blue, 'PGDATA')?.value === variableOf(green, 'PGDATA')?.value) {
    const namesMinor = /\d+\.\d+/.test(JSON.stringify([layoutOf(blue), engineOf(blue)?.volumeMounts]));
    if (image === oldImage || (major !== undefined && major === majorOfImage(oldImage) && !namesMinor))
      return undefined;
    const chart = await readChart();
    if (chart && ignoresVersion(chart)) return undefined;
  }
  const example = patchFor(blue, { pgdata: 'FOLDER', mountPath: 'MOUNT' });
  return `the Helm chart may look for the data of ${image} elsewhere than green would keep it, ${harm}; build green from the chart with --chart. Or see with \`helm template\` which PGDATA and mount it renders for that image, and give them to green with ${example}. If the mount stays, leave out volumeMounts`;
}
