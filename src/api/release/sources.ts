// What `deploy` and `diff` are given to ship.

import type { ChartSource } from '../../deploy/sources/chart.js';
import { chartSource } from '../../deploy/sources/chart.js';
import type { FilesRequest } from '../../deploy/sources/files.js';
import { InvalidError } from '../../kube/errors.js';
import { readValuesFiles, secretValuesOf } from '../../manifests/chart/values.js';
import { readManifests } from '../../manifests/read.js';
import type { Release } from '../../release/release.js';
import { checkReleaseName } from '../../release/release.js';
import type { Call } from '../call.js';
import { hasChart } from '../chart-options.js';
import type { DeployOptions } from '../options.js';

export async function filesOf(
  options: DeployOptions,
  signal: AbortSignal,
): Promise<Pick<FilesRequest, 'release' | 'manifests'>> {
  const release = options.release === undefined ? undefined : checkReleaseName(options.release);
  return { release, manifests: await readManifests(options, signal) };
}

/** Undefined where no chart is named. */
export async function chartGiven(
  { client }: Call,
  options: DeployOptions,
  signal: AbortSignal,
): Promise<{ release: Release; source: ChartSource } | undefined> {
  if (!hasChart(options)) return undefined;
  const { chart, release: name } = options;
  if (name === undefined) throw new InvalidError("--chart needs --release, which is also the name of Helm's release");
  const valuesFiles = await readValuesFiles(options, signal);
  client.redactor.add(secretValuesOf(options, valuesFiles));
  const source = chartSource({ ...options, chart, release: checkReleaseName(name), valuesFiles }, options.changeCause);
  return { release: { namespace: client.namespace, name }, source };
}
