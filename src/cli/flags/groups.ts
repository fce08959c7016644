import { parseDuration } from '../../base/duration.js';
import { commaList, count, duration, type Flag, readBoolean, repeated, text, toggle } from './flag.js';

const path = (about: string) => text('FILE', about, { completes: 'files' });

const requestTimeout: Flag<number> = {
  ...duration('How long to wait for one request'),
  // Only here does kubectl take a bare number, as seconds.
  read: (given) => parseDuration(/^\d+$/.test(given) ? `${given}s` : given),
};

export const CONNECTION = {
  namespace: text('NAME', "The namespace, in place of the context's", { short: 'n', completes: 'namespaces' }),
  context: text('NAME', "The kubeconfig's context to use", { completes: 'contexts' }),
  kubeconfig: path('The kubeconfig to read, in place of KUBECONFIG or ~/.kube/config'),
  cluster: text('NAME', "The kubeconfig's cluster to use"),
  user: text('NAME', "The kubeconfig's user to use"),
  server: text('URL', 'The API server', { short: 's' }),
  token: text('TOKEN', 'Bearer token'),
  username: text('NAME', 'User name for basic authentication'),
  password: text('PASSWORD', 'Password for basic authentication'),
  certificateAuthority: path('Certificates to verify the server with'),
  clientCertificate: path('Client certificate'),
  clientKey: path("The client certificate's key"),
  tlsServerName: text('NAME', "The name to expect in the server's certificate"),
  insecureSkipTlsVerify: toggle('Accept any server certificate'),
  as: text('USER', 'User to impersonate'),
  asUid: text('UID', 'UID to impersonate'),
  asGroup: repeated('GROUP', 'Group to impersonate; can be repeated'),
  requestTimeout,
  disableCompression: toggle('Do not ask for compressed responses'),
  ansibleEnv: toggle("Read Ansible's K8S_AUTH_* variables before the kubeconfig"),
};

export const GENERAL = {
  json: toggle('Print the report as one JSON document'),
  help: toggle('Show help', { short: 'h' }),
  version: toggle('Show the version'),
};

/** These steer kubectl's own machinery. Scripts that pass them must go on working. */
export const IGNORED = {
  cacheDir: text('DIR', ''),
  kuberc: text('FILE', ''),
  logFlushFrequency: text('DURATION', ''),
  matchServerVersion: toggle(''),
  profile: text('NAME', ''),
  profileOutput: text('FILE', ''),
  v: text('LEVEL', '', { short: 'v' }),
  vmodule: text('LEVELS', ''),
  warningsAsErrors: toggle(''),
};

export const FILES = {
  filenames: commaList('FILE', 'A file, folder or URL with manifests, or - for standard input; can be repeated', {
    name: 'filename',
    short: 'f',
    completes: 'files',
  }),
  recursive: toggle('Also read the subfolders of a folder given with -f', { short: 'R' }),
  kustomize: text('DIR', 'A kustomization to build', { short: 'k', completes: 'files' }),
};

export const TARGETS = {
  selector: text('SELECTOR', 'Choose by label, as in tier=edge', { short: 'l' }),
  fieldSelector: text('SELECTOR', 'Choose by field, as in metadata.name=web'),
  allNamespaces: toggle('Look in every namespace', { short: 'A' }),
  ...FILES,
};

export const WAITING = {
  timeout: duration('How long to wait for the result (default: no limit)'),
  stableFor: duration('How long each updated pod must stay ready (default: 10s)'),
  maxRestarts: count('Fail once a container has restarted this often and is down again (default: 2)'),
  grace: duration('How long to tolerate a fault that may clear by itself, such as a failed image pull (default: 60s)'),
  progressDeadline: duration(
    "Fail after this long without progress (default: a Deployment's own deadline, otherwise 10m)",
  ),
};

export const OUTPUT = {
  output: text('FORMAT', 'Print the objects as json, yaml, name, jsonpath=, jsonpath-file= or jsonpath-as-json=', {
    short: 'o',
    completes: ['json', 'yaml', 'name', 'jsonpath=', 'jsonpath-file=', 'jsonpath-as-json='],
  }),
  template: text('TEMPLATE', 'The JSONPath template for -o jsonpath, or its file for -o jsonpath-file'),
  allowMissingTemplateKeys: toggle('Print nothing for a field that the object lacks (default: true)'),
  showManagedFields: toggle('Keep managedFields in -o json and -o yaml'),
};

export function dryRun(about: string): Flag<boolean | 'client' | 'server'> {
  return {
    about,
    inline: 'MODE',
    expects: 'none, client, server, true or false',
    completes: ['none', 'client', 'server'],
    read: (given) => (given === 'client' || given === 'server' ? given : given !== 'none' && readBoolean(given)),
  };
}

export const FIELD_MANAGER = text('NAME', 'Who is recorded as the owner of the changed fields (default: rollwright)');

export const CHART = {
  chart: text('CHART', 'A Helm chart: a folder, a .tgz, REPO/NAME or an oci:// reference; needs --release', {
    completes: 'files',
  }),
  chartVersion: text('VERSION', "The chart's version, or a range (default: the latest)"),
  repo: text('URL', 'The repository that has the chart'),
  plainHttp: toggle('Reach an OCI registry without TLS'),
  values: commaList('FILE', 'A file or URL with values for the chart, or - for standard input; can be repeated', {
    completes: 'files',
  }),
  set: repeated('KEY=VALUE', 'A value for the chart, as in Helm; can be repeated'),
  setString: repeated('KEY=VALUE', 'The same, but always text'),
  setFile: repeated('KEY=FILE', 'The same, with the content of a file'),
  setJson: repeated('KEY=JSON', 'The same, as JSON'),
  reuseValues: toggle("Start from the last revision's values"),
};
