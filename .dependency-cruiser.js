// A layer may import only from those after it. docs/architecture.md says what each is for.
const LAYERS = [
  'cli/',
  'index\\.ts',
  'api/',
  'operator/',
  'upgrade/',
  'deploy/',
  'rollout/',
  'locks/',
  'manifests/',
  'verdict/',
  'kube/',
  'base/',
];

const upward = LAYERS.slice(1).map((layer, i) => ({
  name: `no-upward-import-from-${layer.replace(/\W.*/, '')}`,
  severity: 'error',
  from: { path: `^src/${layer}` },
  to: { path: `^src/(${LAYERS.slice(0, i + 1).join('|')})` },
}));

export default {
  forbidden: [
    ...upward,
    {
      name: 'verdict-imports-only-types',
      severity: 'error',
      from: { path: '^src/verdict/' },
      to: { pathNot: '^src/verdict/', dependencyTypesNot: ['type-only'] },
    },
    {
      name: 'source-stays-in-a-layer',
      severity: 'error',
      from: { path: '^src/' },
      to: { dependencyTypes: ['local'], pathNot: `^src/(${LAYERS.join('|')})` },
    },
    {
      name: 'no-cycle',
      severity: 'error',
      from: { path: '^src/' },
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: { doNotFollow: { path: 'node_modules' }, tsPreCompilationDeps: true },
};
