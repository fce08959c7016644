// Builders for the objects that tests apply. A workload's pods are labelled app=NAME, and its container is "app".

type Fields = Record<string, unknown>;

/** Any other option, such as `replicas` or `strategy`, goes into the object's spec. */
interface Options extends Fields {
  image?: string;
  container?: Fields;
  pod?: Fields;
  metadata?: Fields;
}

function withPods(apiVersion: string, kind: string, name: string, options: Options) {
  const { image = 'web:1', container, pod, metadata, ...spec } = options;
  const labels = { app: name };
  const containers = [{ name: 'app', image, ...container }];
  const template = { metadata: { labels }, spec: { terminationGracePeriodSeconds: 1, containers, ...pod } };
  return { apiVersion, kind, metadata: { name, labels, ...metadata }, spec: { template, ...spec } };
}

function workload(kind: string, name: string, options: Options) {
  const readinessProbe = { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 };
  const container = { readinessProbe, ...options.container };
  return withPods('apps/v1', kind, name, { selector: { matchLabels: { app: name } }, ...options, container });
}

export const deployment = (name: string, options?: Options) =>
  workload('Deployment', name, { replicas: 2, ...options });

export const statefulSet = (name: string, options?: Options) =>
  workload('StatefulSet', name, { replicas: 2, serviceName: name, ...options });

export const replicaSet = (name: string, options?: Options) =>
  workload('ReplicaSet', name, { replicas: 2, ...options });

export const daemonSet = (name: string, options: Options = {}) => workload('DaemonSet', name, options);

export const job = (name: string, script: string, options: Options = {}) =>
  withPods('batch/v1', 'Job', name, {
    image: 'busybox:1',
    backoffLimit: 0,
    ...options,
    container: { ...running(script), ...options.container },
    pod: { restartPolicy: 'Never', ...options.pod },
  });

const core = (kind: string, name: string, fields: Fields) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name },
  ...fields,
});

export const configMap = (name: string, data: Record<string, string>) => core('ConfigMap', name, { data });

export const secret = (name: string, stringData: Record<string, string>) => core('Secret', name, { stringData });

export const service = (name: string, spec?: Fields) =>
  core('Service', name, { spec: { selector: { app: name }, ports: [{ port: 80, targetPort: 8080 }], ...spec } });

/** For a StatefulSet's `volumeClaimTemplates`. */
export const claimTemplate = (name: string) => ({
  metadata: { name },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } },
});

/** To spread into a StatefulSet's options. */
export const partitioned = (partition: number) => ({ updateStrategy: { rollingUpdate: { partition } } });

// The rest are values for the `container` option.

const SERVE = 'httpd -p 8080 -h /data';

export const running = (script: string, ...args: string[]) => ({ command: ['sh', '-c', script, 'sh', ...args] });

export const crashing = (message = 'cannot start', code = 1) => running(`echo "$1" >&2; exit ${code}`, message);

export const crashingAfter = (seconds: number) => running(`${SERVE}; sleep ${seconds}; exit 1`);

export const slowToStart = (seconds: number) =>
  running(`trap exit TERM; sleep ${seconds} & wait; ${SERVE}; sleep 3600 & wait`);

export const neverReady = () => running('trap exit TERM; sleep 3600 & wait');

/** Ignores SIGTERM, so it lasts for the pod's whole `terminationGracePeriodSeconds`. */
export const slowToStop = () => running(`${SERVE}; sleep 3600 & wait`);
