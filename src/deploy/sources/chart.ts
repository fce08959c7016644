import { uniqueBy } from '../../base/collections.js';
import { enumerate, reference } from '../../base/wording.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import type { Chart } from '../../manifests/chart/helm.js';
import { HelmError, renderRelease, renderWithCrds, showCrds } from '../../manifests/chart/helm.js';
import type { RenderedFile } from '../../manifests/chart/rendered.js';
import { isInCrdsFolder, parseRendered } from '../../manifests/chart/rendered.js';
import { secretValuesIn } from '../../manifests/chart/values.js';
import { withHelmMarks } from '../../release/helm/marks.js';
import { hooksOf, manifestsOf } from '../../release/helm/objects.js';
import type { HelmRecord } from '../../release/helm/record.js';
import { asHelmRecord } from '../../release/helm/record.js';
import { belongsTo } from '../../release/ownership.js';
import type { Release } from '../../release/release.js';
import type { StoredRelease } from '../../release/stored.js';
import { resolveManifests } from '../inputs/files.js';
import { readLive } from '../inputs/read.js';
import { timingOf } from '../plan/hooks.js';
import type { FileObject, Shipment } from '../plan/types.js';
import type { Source } from '../ship.js';
import { helmChangeFor, refuseIfHelmPending } from './helm-change.js';

function isInstall({ latest }: StoredRelease): boolean {
  return !latest || latest.info.status === 'uninstalled';
}

/** Helm adopts only what bears its marks. What we have shipped as files is the same release's, so that is adopted too. */
async function refuseStrangers(client: Client, files: readonly FileObject[], release: Release): Promise<void> {
  const members = files.filter(({ timing }) => !timing.isHook);
  const live = await readLive(client, members);
  const strangers = members
    .map(({ address }) => address)
    .filter((address) => live.get(keyOf(address)) && !belongsTo(live.get(keyOf(address)), release));
  if (strangers.length > 0)
    throw new InvalidError(
      `the chart has ${enumerate(strangers.map(nameOf))}, which exists and is no part of release/${release.name}; delete or rename it`,
    );
}

async function render(
  client: Client,
  stored: StoredRelease,
  chart: Chart,
  changeCause: string | undefined,
): Promise<Shipment & { record: HelmRecord }> {
  const wasShippedAsFiles = stored.journal.points.some(({ helm }) => !helm);
  let adopts = false;
  const output = await renderRelease(client, chart, { isInstall: isInstall(stored), takesOwnership: false }).catch(
    (error: unknown) => {
      adopts = wasShippedAsFiles && error instanceof HelmError && error.message.includes('invalid ownership metadata');
      return adopts
        ? renderRelease(client, chart, { isInstall: isInstall(stored), takesOwnership: true })
        : Promise.reject(error);
    },
  );
  const record = asHelmRecord(output);
  if (!record)
    throw new InvalidError('helm has printed no release record; rollwright needs Helm 3.13 or later, or Helm 4');
  client.redactor.add(secretValuesIn(record.config));
  const operation = isInstall(stored) && !adopts ? 'install' : 'upgrade';
  const files = await resolveManifests(client, [...manifestsOf(record), ...hooksOf(record)], operation);
  if (adopts) await refuseStrangers(client, files, stored.release);
  const description = changeCause ?? (isInstall(stored) ? 'Install complete' : 'Upgrade complete');
  return { files, operation, record, helm: await helmChangeFor(client, stored, record, description) };
}

/** Those of some definitions that the cluster lacks. Two aliases of one subchart bring each twice. */
async function missingOf(client: Client, crds: readonly RenderedFile[]): Promise<FileObject[]> {
  const manifests = uniqueBy(parseRendered(crds), ({ object }) => reference(object));
  const files = await resolveManifests(client, manifests, 'install');
  const live = await readLive(client, files);
  return files.filter(({ address }) => !live.get(keyOf(address)));
}

/** As in Helm, `crds/` counts only for an install, and only where a definition is not there yet. */
async function withMissingCrds(
  client: Client,
  stored: StoredRelease,
  chart: Chart,
): Promise<(Shipment & { crds: FileObject[] }) | undefined> {
  const shown = await missingOf(client, await showCrds(client, chart));
  if (shown.length === 0) return undefined;
  const rendered = await renderWithCrds(client, chart).catch((error: unknown) =>
    error instanceof HelmError ? undefined : Promise.reject(error),
  );
  // A chart that insists on a `lookup` renders only against the cluster, which does not tell which subcharts are enabled.
  if (!rendered) return { ...(await render(client, stored, chart, undefined)), crds: shown };
  const crds = await missingOf(client, rendered.filter(isInCrdsFolder));
  if (crds.length === 0) return undefined;
  const definitions = crds.map(({ manifest }) => manifest);
  const others = parseRendered(rendered.filter((file) => !isInCrdsFolder(file))).map((one) =>
    timingOf(one.object, 'install').isHook ? one : { ...one, object: withHelmMarks(one.object, stored.release) },
  );
  const all = await resolveManifests(client, [...definitions, ...others], 'install');
  const isDefinition = ({ manifest }: FileObject) => definitions.includes(manifest);
  return { crds: all.filter(isDefinition), files: all.filter((file) => !isDefinition(file)), operation: 'install' };
}

export interface ChartSource extends Source {
  /** The chart's `NOTES.txt`, once it has been rendered. */
  notes: string | undefined;
}

export function chartSource(chart: Chart, changeCause: string | undefined): ChartSource {
  const driver = process.env.HELM_DRIVER;
  if (driver && !/^secrets?$/.test(driver))
    throw new InvalidError(
      `HELM_DRIVER is ${driver}, but rollwright works only with Helm's default, which keeps its records in Secrets`,
    );
  const source: ChartSource = {
    readsHelm: true,
    notes: undefined,
    async load(client, stored) {
      refuseIfHelmPending(stored);
      const beforeCrds = isInstall(stored) ? await withMissingCrds(client, stored, chart) : undefined;
      if (beforeCrds) return beforeCrds;
      const { record, ...shipment } = await render(client, stored, chart, changeCause);
      source.notes = record.info.notes;
      return shipment;
    },
  };
  return source;
}
