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
];
