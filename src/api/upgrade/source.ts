import { refuseIfHelmPending } from '../../deploy/sources/helm-change.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { KNOWN } from '../../kube/resources.js';
import { renderRelease } from '../../manifests/chart/helm.js';
import { readValuesFiles, secretValuesIn, secretValuesOf } from '../../manifests/chart/values.js';
import { readManifests } from '../../manifests/read.js';
import { helmReleaseOf } from '../../release/helm/marks.js';
import { manifestsOf } from '../../release/helm/objects.js';
import { asHelmRecord } from '../../release/helm/record.js';
import { openRelease } from '../../release/stored.js';
import type { FilesSource } from '../../upgrade/commands/files.js';
import { filesOf } from '../../upgrade/green/files.js';
import type { UpgradeName } from '../../upgrade/resource/upgrade.js';
import type { UpgradeStartOptions } from '../options.js';

/** The chart as `helm upgrade` would render it. Its release is the one that has the StatefulSet. */
async function renderChart(
  client: Client,
  name: UpgradeName,
  chart: string,
  options: UpgradeStartOptions,
): Promise<FilesSource> {
  const blue = await client.get({ ...name, resource: KNOWN.StatefulSet });
  if (!blue) throw new InvalidError(`statefulset/${name.name} does not exist in namespace ${name.namespace}`);
  const release = helmReleaseOf(blue);
  if (release?.namespace !== name.namespace)
    throw new InvalidError(
      `no Helm release of this namespace has statefulset/${name.name}; render the chart with helm template, and give that with -f`,
    );
  if (options.release !== undefined && options.release !== release.name)
    throw new InvalidError(
      `statefulset/${name.name} belongs to the release ${release.name}, and not to ${options.release}`,
    );
  const stored = await openRelease(client, release);
  refuseIfHelmPending(stored);
  const valuesFiles = await readValuesFiles(options, client.signal);
  client.redactor.add(secretValuesOf(options, valuesFiles));
  const how = { isInstall: false, takesOwnership: false };
  const next = asHelmRecord(
    await renderRelease(client, { ...options, chart, release: release.name, valuesFiles }, how),
  );
  if (!next || !stored.latest)
    throw new InvalidError('helm has printed no release record; rollwright needs Helm 3.13 or later, or Helm 4');
  client.redactor.add(secretValuesIn(next.config));
  const manifests = manifestsOf(next);
  const files = filesOf(
    manifests.map(({ object }) => object),
    name.namespace,
  );
  return { files, manifests, helm: { next, current: stored.latest } };
}

/** The files or the chart that green is to be built from. */
export async function sourceOf(client: Client, name: UpgradeName, options: UpgradeStartOptions): Promise<FilesSource> {
  if (options.chart !== undefined) return renderChart(client, name, options.chart, options);
  const manifests = await readManifests(options, client.signal);
  return {
    files: filesOf(
      manifests.map(({ object }) => object),
      name.namespace,
    ),
    manifests,
  };
}
