import type { PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import { reference } from '../base/wording.js';
import type { Followable } from '../rollout/follow/observer.js';
import type { Action, ProgressEvent } from '../rollout/run.js';
import { isWorkloadKind } from '../rollout/targets/parse.js';
import type { Verdict, Workload } from '../verdict/types.js';
import type { Unstructured } from './objects.js';
import { type Address, groupOf } from './resources.js';

type Typed = Pick<Unstructured, 'apiVersion' | 'kind'>;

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

export function identityOf({ resource, namespace = '', name }: Address): Pick<Verdict, 'kind' | 'namespace' | 'name'> {
  return { kind: resource.kind, namespace, name };
}

export function nameOf(address: Address): string {
  return reference(identityOf(address));
}

export function changeEvent(action: Action, address: Address, diff?: string): ProgressEvent {
  return { type: 'change', change: { action, ...identityOf(address), ...(diff !== undefined && { diff }) } };
}

export function isWorkloadType(type: Typed): boolean {
  return groupOf(type.apiVersion) === 'apps' && isWorkloadKind(type.kind);
}

export function isJobType(type: Typed): boolean {
  return groupKind(type) === 'batch/Job';
}

export function asWorkload(object: Unstructured | null | undefined): Workload | undefined {
  return object && isWorkloadType(object) ? (object as Workload) : undefined;
}

export function templateOf(object: Unstructured | null | undefined): PodTemplateSpec | undefined {
  return asWorkload(object)?.spec?.template;
}

export function asFollowable(object: Unstructured | null | undefined): Followable | undefined {
  return object && isJobType(object) ? (object as Followable) : asWorkload(object);
}
