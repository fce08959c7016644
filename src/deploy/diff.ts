import { isMap, type JsonMap, type Unstructured } from '../kube/objects.js';
import { yamlDiff } from '../rollout/yaml-diff.js';
import { reference } from '../verdict/wording.js';
import { substanceOf } from './content.js';
import { valueAt } from './json-path.js';
import { isSecret } from './secrets.js';

type Side = Unstructured | null | undefined;

/** Shows which values differ from the other side's, and nothing of them. */
function masked(object: Side, other: Side, label: string): Side {
  if (!isSecret(object) || !isMap(object.data)) return object && substanceOf(object);
  const mask = (key: string, value: unknown) =>
    [undefined, value].includes(valueAt(other, 'data', key)) ? '***' : `*** (${label})`;
  const data: JsonMap = Object.fromEntries(Object.entries(object.data).map(([key, value]) => [key, mask(key, value)]));
  return { ...substanceOf(object), data };
}

export function objectDiff(before: Side, after: Side, labels: { before: string; after: string }): string {
  const name = reference(after ?? before ?? {});
  return yamlDiff(masked(before, after, 'before'), masked(after, before, 'after'), {
    before: `${name} (${labels.before})`,
    after: `${name} (${labels.after})`,
  });
}
