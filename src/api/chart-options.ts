import type { ConnectionOptions } from '../kube/connection/options.js';
import { InvalidError } from '../kube/errors.js';
import type { ChartOptions } from '../manifests/chart/values.js';
import type { ManifestSources } from '../manifests/read.js';
import { listOption } from './call.js';
import { hasFiles } from './targets.js';

const VALUES = ['values', 'set', 'setString', 'setFile', 'setJson'] as const;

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

/** Whether a chart is named. Throws where the options do not go together. */
export function hasChart<Options extends ChartOptions & ManifestSources>(
  options: Options,
): options is Options & { chart: string } {
  const { chart, repo, chartVersion, reuseValues } = options;
  const hasValues = VALUES.filter((option) => listOption(option, options[option]).length > 0).length > 0;
  if (chart === undefined) {
    if (hasValues || repo || chartVersion || reuseValues)
      throw new InvalidError('values, --repo and --chart-version are for a chart; name it with --chart');
    return false;
  }
  if (hasFiles(options))
    throw new InvalidError('give either --chart or files, not both; a file of values goes with --values');
  if (!chart) throw new InvalidError('--chart got an empty name');
  return true;
}
