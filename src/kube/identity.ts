import { reference } from '../base/wording.js';
import type { Unstructured } from './objects.js';
import { type Address, groupOf } from './resources.js';

export type Typed = Pick<Unstructured, 'apiVersion' | 'kind'>;

/** `apps/Deployment`, or `/Secret` for the core group. A custom kind may share a built-in one's name. */
export function groupKind({ apiVersion, kind }: Typed): string {
  return `${groupOf(apiVersion)}/${kind}`;
}

/** The same for one object in every API version. */
export function keyOf({ resource, namespace = '', name }: Address): string {
  return `${groupKind(resource)}/${namespace}/${name}`;
}

export function sameAddress(a: Address, b: Address): boolean {
  return a.name === b.name && keyOf(a) === keyOf(b);
}

export function identityOf({ resource, namespace = '', name }: Address): {
  kind: string;
  namespace: string;
  name: string;
} {
  return { kind: resource.kind, namespace, name };
}

export function nameOf(address: Address): string {
  return reference(identityOf(address));
}
