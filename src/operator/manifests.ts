import type { Container, PodSpec } from 'kubernetes-types/core/v1.js';
import type { Unstructured } from '../kube/objects.js';
import { RULES } from './permissions.js';

export const HOME_NAMESPACE = 'rollwright-system';
export const OPERATOR_NAME = 'rollwright-operator';
const RBAC = 'rbac.authorization.k8s.io';
const PORT = 8080;
const USER = 1000;
const labels = { 'app.kubernetes.io/name': 'rollwright', 'app.kubernetes.io/component': 'operator' };

function container(image: string): Container {
  return {
    name: 'operator',
    image,
    args: ['operator', `--listen=:${PORT}`],
    ports: [{ name: 'http', containerPort: PORT }],
    startupProbe: { httpGet: { path: '/healthz', port: 'http' }, periodSeconds: 1, failureThreshold: 60 },
    livenessProbe: { httpGet: { path: '/healthz', port: 'http' }, timeoutSeconds: 5 },
    readinessProbe: { httpGet: { path: '/readyz', port: 'http' }, periodSeconds: 2, timeoutSeconds: 2 },
    // No limit on the CPU: throttling would lengthen the write stall.
    resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '512Mi' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
}

function pod(image: string): PodSpec {
  return {
    serviceAccountName: OPERATOR_NAME,
    terminationGracePeriodSeconds: 60,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: USER,
      runAsGroup: USER,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: 'kubernetes.io/hostname',
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: { matchLabels: labels },
      },
    ],
    containers: [container(image)],
  };
}

/** All but the CRD, in the order in which they can be applied. */
export function operatorManifests(namespace: string, image: string): Unstructured[] {
  const metadata = { name: OPERATOR_NAME, namespace, labels };
  // Any other namespace may hold pods that this level would lock out.
  const level = namespace === HOME_NAMESPACE && { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } };
  return [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, ...level } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name: OPERATOR_NAME, labels }, rules: RULES },
    {
      apiVersion: `${RBAC}/v1`,
      kind: 'ClusterRoleBinding',
      // An install into a second namespace must not take the first one's permissions in mid-upgrade.
      metadata: { name: `${OPERATOR_NAME}.${namespace}`, labels },
      roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: OPERATOR_NAME },
      subjects: [{ kind: 'ServiceAccount', name: OPERATOR_NAME, namespace }],
    },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: { replicas: 2, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod(image) } },
    },
  ];
}
