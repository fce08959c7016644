import type { PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import { isMap } from '../base/json.js';

/** Where client-side `kubectl apply` keeps the file that it last applied, to learn which fields the next one drops. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
export const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';

/** The annotation's text with another template. Text that kubectl could not read either is left as it is. */
export function withTemplate(lastApplied: string, template: PodTemplateSpec): string {
  // No file has the restart mark, so the next apply would drop it, and restart the pods for nothing.
  const { [RESTARTED_AT]: _, ...annotations } = template.metadata?.annotations ?? {};
  const metadata = {
    ...template.metadata,
    creationTimestamp: undefined,
    annotations: Object.keys(annotations).length > 0 ? annotations : undefined,
  };
  try {
    const applied: unknown = JSON.parse(lastApplied);
    if (!isMap(applied) || !isMap(applied.spec)) return lastApplied;
    return `${JSON.stringify({ ...applied, spec: { ...applied.spec, template: { ...template, metadata } } })}\n`;
  } catch {
    return lastApplied;
  }
}
