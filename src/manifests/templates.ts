import type { Json, JsonMap } from '../base/json.js';
import { isMap } from '../base/json.js';
import type { Path } from './document.js';

export const UNRENDERED =
  'a template was left unrendered; render it first (helm template, envsubst), or put text that is meant literally in quotes';

const POD_SPECS = [['spec'], ['spec', 'template', 'spec'], ['spec', 'jobTemplate', 'spec', 'template', 'spec']];

/** Other `{{ }}` in the middle of unquoted text is left alone: alert rules are written, and printed by Helm, that way. */
export function holdsChartTemplate(text: string): boolean {
  return text.includes('{{') && /\{\{[^{}]{0,200}?(\.(Values|Release|Chart|Capabilities)\.|\binclude ")/.test(text);
}

/**
 * Finds a placeholder in a field that can never hold one, quoted or not. Only the usual places of a pod spec are
 * searched, as policy and workflow resources keep templates of their own in fields named `image`.
 */
export function findPlaceholder(object: JsonMap): Path | undefined {
  const paths: Path[] = [
    ['metadata', 'name'],
    ['metadata', 'namespace'],
  ];
  for (const spec of POD_SPECS) {
    for (const list of ['initContainers', 'containers']) {
      const containers = valueAt(object, [...spec, list]);
      if (!Array.isArray(containers)) continue;
      for (const index of containers.keys())
        paths.push([...spec, list, index, 'name'], [...spec, list, index, 'image']);
    }
  }
  return paths.find((path) => {
    const value = valueAt(object, path);
    return typeof value === 'string' && /\{\{|\$[{(A-Z]/.test(value);
  });
}

function valueAt(root: Json, path: Path): Json | undefined {
  return path.reduce<Json | undefined>((value, key) => {
    if (Array.isArray(value)) return value[Number(key)];
    return isMap(value) ? value[key] : undefined;
  }, root);
}
