import type { ConnectionOptions } from '../kube/connection/options.js';
import type {
  ChangeOptions,
  DeployOptions,
  HistoryOptions,
  PodsOptions,
  PromoteOptions,
  StatusOptions,
  UndoOptions,
  UpgradeOptions,
} from './options.js';

type NamesOf<Options> = Options extends unknown ? keyof Options : never;
type VerbOptions =
  | PromoteOptions
  | ChangeOptions
  | DeployOptions
  | HistoryOptions
  | PodsOptions
  | StatusOptions
  | UndoOptions
  | UpgradeOptions;

// biome-ignore format: a table
const CONNECTION_OPTIONS: Record<keyof ConnectionOptions, 1> = {
  kubeconfig: 1, kubeconfigText: 1, context: 1, cluster: 1, user: 1, namespace: 1, server: 1, ansibleEnv: 1,
  token: 1, username: 1, password: 1, clientCertificate: 1, clientKey: 1, as: 1, asUid: 1, asGroup: 1,
  certificateAuthority: 1, tlsServerName: 1, insecureSkipTlsVerify: 1, disableCompression: 1, requestTimeout: 1,
};

// One table for all verbs, so that a caller can pass the same object to several.
// biome-ignore format: a table
const VERB_OPTIONS: Record<NamesOf<VerbOptions>, 1> = {
  signal: 1, onProgress: 1, namespace: 1, timeout: 1, stableFor: 1, maxRestarts: 1, grace: 1, progressDeadline: 1,
  targets: 1, selector: 1, fieldSelector: 1, allNamespaces: 1, filenames: 1, recursive: 1, kustomize: 1, manifests: 1,
  watch: 1, revision: 1, diff: 1, toRevision: 1, dryRun: 1, wait: 1, fieldManager: 1,
  release: 1, rollback: 1, prune: 1, steps: 1, hold: 1, check: 1, checkHttp: 1, checkTimeout: 1,
  checkMetric: 1, prometheus: 1, checkInterval: 1, route: 1, full: 1,
  forceReplace: 1, createNamespace: 1, changeCause: 1, ifRevision: 1, failOnDrift: 1, failFast: 1, keep: 1,
  chart: 1, chartVersion: 1, repo: 1, plainHttp: 1, values: 1, set: 1, setString: 1, setFile: 1, setJson: 1, reuseValues: 1,
  action: 1, name: 1, driver: 1, image: 1, patch: 1, authSecret: 1, authUser: 1, until: 1, syncSuspended: 1,
  force: 1, keepName: 1, deleteVolumes: 1, allowRestart: 1, maxPause: 1,
};

/** These write, and would do so in spite of a `dryRun` that was meant for another verb. */
const WITHOUT_DRY_RUN = [
  'restart',
  'pause',
  'resume',
  'abort',
  'promote',
  'upgrade switch',
  'upgrade rollback',
  'upgrade commit',
];

/** Were it ignored, a misspelt `context` or `dryRun` would change a cluster that the caller meant to leave alone. */
function checkNames(
  options: unknown,
  known: Record<string, 1>,
  example: string,
): asserts options is Record<string, unknown> {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new TypeError(`options must be an object, such as ${example}`);
  }
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(known, name));
  if (unknown !== undefined) throw new TypeError(`there is no option "${unknown}"`);
}

export function checkConnectionOptions(options: unknown): void {
  checkNames(options, CONNECTION_OPTIONS, "{ context: 'staging' }");
}

/** Taken for no options at all, status('deploy/web') would judge the whole namespace. */
export function checkVerbOptions(verb: string, options: unknown = {}): void {
  checkNames(options, VERB_OPTIONS, "{ targets: ['deployment/web'] }");
  const command = verb === 'upgrade' ? `upgrade ${options.action}` : verb;
  if (options.dryRun && WITHOUT_DRY_RUN.includes(command)) throw new TypeError(`${command} has no dry run`);
}
