// What `deploy` and `diff` are given to ship.

import type { ChartSource } from '../../deploy/sources/chart.js';
import { chartSource } from '../../deploy/sources/chart.js';
import type { FilesRequest } from '../../deploy/sources/files.js';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import { InvalidError } from '../../kube/errors.js';
import type { ChartOptions } from '../../manifests/chart/values.js';
import { readValuesFiles, secretValuesOf } from '../../manifests/chart/values.js';
import { readManifests } from '../../manifests/read.js';
import type { Release } from '../../release/release.js';
import { checkReleaseName } from '../../release/release.js';
import type { Call } from '../call.js';
import { listOption } from '../call.js';
import type { DeployOptions } from '../options.js';
import { hasFiles } from '../targets.js';

const VALUES = ['values', 'set', 'setString', 'setFile', 'setJson'] as const;

export async function filesOf(
  options: DeployOptions,
  signal: AbortSignal,
): Promise<Pick<FilesRequest, 'release' | 'manifests'>> {
  const release = options.release === undefined ? undefined : checkReleaseName(options.release);
  return { release, manifests: await readManifests(options, signal) };
}

/** A pipeline that chose its cluster by Helm's variables would else deploy to another. */
export function withHelmDefaults(connection: ConnectionOptions, { chart }: ChartOptions): ConnectionOptions {
  const { HELM_KUBECONTEXT, HELM_NAMESPACE, HELM_KUBEAPISERVER, HELM_KUBETOKEN, HELM_KUBECAFILE } = process.env;
  const helms = {
    context: HELM_KUBECONTEXT,
    namespace: HELM_NAMESPACE,
    server: HELM_KUBEAPISERVER,
    token: HELM_KUBETOKEN,
    certificateAuthority: HELM_KUBECAFILE,
  };
  const given = (options: object) => Object.fromEntries(Object.entries(options).filter(([, value]) => value));
  const hasCluster = connection.context ?? connection.server ?? connection.kubeconfigText;
  return chart === undefined
    ? connection
    : { ...connection, ...given(hasCluster ? { namespace: helms.namespace } : helms), ...given(connection) };
}

/** Undefined where no chart is named. */
export async function chartGiven(
  { client }: Call,
  options: DeployOptions,
  signal: AbortSignal,
): Promise<{ release: Release; source: ChartSource } | undefined> {
  const { chart, release: name, repo, chartVersion, reuseValues } = options;
  const hasValues = VALUES.filter((option) => listOption(option, options[option]).length > 0).length > 0;
  if (chart === undefined) {
    if (hasValues || repo || chartVersion || reuseValues)
      throw new InvalidError('values, --repo and --chart-version are for a chart; name it with --chart');
    return undefined;
  }
  if (hasFiles(options))
    throw new InvalidError('give either --chart or files, not both; a file of values goes with --values');
  if (!chart) throw new InvalidError('--chart got an empty name');
  if (name === undefined) throw new InvalidError("--chart needs --release, which is also the name of Helm's release");
  const valuesFiles = await readValuesFiles(options, signal);
  client.redactor.add(secretValuesOf(options, valuesFiles));
  const source = chartSource({ ...options, chart, release: checkReleaseName(name), valuesFiles }, options.changeCause);
  return { release: { namespace: client.namespace, name }, source };
}
