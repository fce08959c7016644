/** How to reach a cluster. The fields are kubectl's connection flags, and beat the kubeconfig as those do. */
export interface ConnectionOptions {
  /** Path of the one kubeconfig to read, in place of `KUBECONFIG` and `~/.kube/config`. */
  kubeconfig?: string | undefined;
  /** A kubeconfig as YAML or JSON, in place of any file. Its paths are relative to the working directory. */
  kubeconfigText?: string | undefined;
  /** The kubeconfig's context to use, in place of its current one. */
  context?: string | undefined;
  /** The kubeconfig's cluster to use, in place of the context's. */
  cluster?: string | undefined;
  /** The kubeconfig's user to use, in place of the context's. */
  user?: string | undefined;
  /** The namespace to work in, in place of the context's. */
  namespace?: string | undefined;
  /** URL of the API server. */
  server?: string | undefined;
  /** Bearer token. */
  token?: string | undefined;
  /** User name for basic authentication. */
  username?: string | undefined;
  /** Password for basic authentication. */
  password?: string | undefined;
  /** Path of the PEM certificates to verify the server with. */
  certificateAuthority?: string | undefined;
  /** Path of a PEM client certificate. */
  clientCertificate?: string | undefined;
  /** Path of the client certificate's PEM key. */
  clientKey?: string | undefined;
  /** The name that the server's certificate must bear, in place of the URL's host. */
  tlsServerName?: string | undefined;
  /** User to impersonate. */
  as?: string | undefined;
  /** UID to impersonate. Needs a user to impersonate. */
  asUid?: string | undefined;
  /** Groups to impersonate. Needs a user to impersonate. */
  asGroup?: readonly string[] | undefined;
  /** Accept any server certificate, which lets whoever is on the path read the credentials. */
  insecureSkipTlsVerify?: boolean | undefined;
  /** Do not ask for compressed responses. */
  disableCompression?: boolean | undefined;
  /** Read Ansible's `K8S_AUTH_*` variables. They beat the kubeconfig; the other options beat them. */
  ansibleEnv?: boolean | undefined;
  /** How long to wait for one request: milliseconds, or a duration such as `30s`. */
  requestTimeout?: number | string | undefined;
}
