// By these Helm knows its own objects, and refuses to touch any others.

import { valueAt, withValue } from '../../base/json.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Release } from '../release.js';

const LABEL = ['metadata', 'labels', 'app.kubernetes.io/managed-by'];
const NAME = ['metadata', 'annotations', 'meta.helm.sh/release-name'];
const NAMESPACE = ['metadata', 'annotations', 'meta.helm.sh/release-namespace'];

export const HELM_MANAGER = 'helm';

export function withHelmMarks(object: Unstructured, { namespace, name }: Release): Unstructured {
  return withValue(withValue(withValue(object, LABEL, 'Helm'), NAME, name), NAMESPACE, namespace);
}

export function helmReleaseOf(object: unknown): Release | undefined {
  const [namespace, name] = [valueAt(object, ...NAMESPACE), valueAt(object, ...NAME)];
  return typeof namespace === 'string' && typeof name === 'string' ? { namespace, name } : undefined;
}

/** The output of `helm template` lacks them. Applied over what Helm has installed, it must not take them away. */
export function keepingHelmMarks(object: Unstructured, live: Unstructured | undefined): Unstructured {
  const marks = helmReleaseOf(live) ? [LABEL, NAME, NAMESPACE] : [];
  return marks.reduce(
    (marked, path) => withValue(marked, path, valueAt(object, ...path) ?? valueAt(live, ...path)),
    object,
  );
}
