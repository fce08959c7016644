import { toYaml } from '../files.js';
import { configMap, deployment, service } from '../objects.js';

const core = (kind: string, fields: object) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  metadata: { name: 'prometheus' },
  ...fields,
});

/** A Prometheus that scrapes the namespace's pods of the app `web` once a second, and labels each series with its pod. */
export function prometheusIn(namespace: string) {
  const relabel_configs = [
    { source_labels: ['__meta_kubernetes_pod_label_app'], regex: 'web', action: 'keep' },
    { source_labels: ['__meta_kubernetes_pod_ip'], target_label: '__address__', replacement: '$1:8080' },
    { source_labels: ['__meta_kubernetes_pod_name'], target_label: 'pod' },
  ];
  const scrape = {
    job_name: 'web',
    metrics_path: '/cgi-bin/metrics',
    kubernetes_sd_configs: [{ role: 'pod', namespaces: { names: [namespace] } }],
    relabel_configs,
  };
  const container = {
    ports: [{ name: 'http', containerPort: 9090 }],
    readinessProbe: { httpGet: { port: 9090, path: '/-/ready' }, periodSeconds: 1 },
    volumeMounts: [{ name: 'settings', mountPath: '/etc/prometheus' }],
  };
  return [
    core('Role', { rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['list', 'watch'] }] }),
    core('RoleBinding', {
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'prometheus' },
      subjects: [{ kind: 'ServiceAccount', name: 'default', namespace }],
    }),
    configMap('prometheus', {
      'prometheus.yml': toYaml([{ global: { scrape_interval: '1s' }, scrape_configs: [scrape] }]),
    }),
    service('prometheus', { ports: [{ port: 80, targetPort: 'http' }] }),
    deployment('prometheus', {
      image: 'prometheus:2',
      replicas: 1,
      container,
      pod: { volumes: [{ name: 'settings', configMap: { name: 'prometheus' } }] },
    }),
  ];
}

/** For the `container` option: it counts 100 requests a second, of which this many fail. */
export const failing = (errors: number) => {
  const lines = `printf 'Content-Type: text/plain\\n\\nhttp_requests_total{code="200"} %s\\nhttp_requests_total{code="500"} %s\\n' $((now * ${100 - errors})) $((now * ${errors}))`;
  const script =
    'mkdir /data/cgi-bin; echo "$METRICS" > /data/cgi-bin/metrics; chmod +x /data/cgi-bin/metrics; trap exit TERM; httpd -p 8080 -h /data; sleep 3600 & wait';
  return { command: ['sh', '-c', script], env: [{ name: 'METRICS', value: `#!/bin/sh\nnow=\`date +%s\`\n${lines}` }] };
};
