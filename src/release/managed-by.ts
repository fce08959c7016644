import type { KubeObject } from '../kube/objects.js';

/** The tool that would bring the user's old files back. */
export function managerOf({ metadata }: KubeObject): 'Argo CD' | 'Flux' | 'Helm' | undefined {
  const keys = Object.keys({ ...metadata?.labels, ...metadata?.annotations });
  if (keys.some((key) => /^argocd\.argoproj\.io\/(tracking-id|instance)$/.test(key))) return 'Argo CD';
  if (metadata?.managedFields?.some(({ manager }) => manager?.startsWith('argocd-'))) return 'Argo CD';
  if (keys.some((key) => /^(kustomize|helm)\.toolkit\.fluxcd\.io\/name$/.test(key))) return 'Flux';
  return keys.includes('meta.helm.sh/release-name') || metadata?.labels?.['app.kubernetes.io/managed-by'] === 'Helm'
    ? 'Helm'
    : undefined;
}
