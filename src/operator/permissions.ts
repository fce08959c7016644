const rule = (group: string, resources: string[], verbs: string) => ({
  apiGroups: [group],
  resources,
  verbs: verbs.split(' '),
});

/** All that the operator and the reconciler call. docs/operator.md says what each is for. */
export const RULES = [
  rule('rollwright.dev', ['upgrades'], 'get list watch patch'),
  rule('rollwright.dev', ['upgrades/status'], 'patch'),
  rule('coordination.k8s.io', ['leases'], 'get list watch create patch delete'),
  rule('apps', ['statefulsets'], 'get list watch create patch delete'),
  rule('', ['services', 'configmaps'], 'get list create patch delete'),
  rule('', ['persistentvolumeclaims'], 'get list patch delete'),
  rule('', ['pods'], 'get list'),
  rule('', ['pods/log'], 'get'),
  rule('', ['pods/ephemeralcontainers'], 'patch'),
  rule('', ['pods/portforward', 'pods/exec'], 'get create'),
  rule('', ['secrets'], 'get create patch'),
  rule('', ['events'], 'list create'),
  rule('', ['resourcequotas'], 'list'),
  rule('networking.k8s.io', ['networkpolicies'], 'list create patch delete'),
  rule('policy', ['poddisruptionbudgets'], 'list'),
];
