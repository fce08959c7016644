import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import type { ResourceContext, ResourceMemory } from '../../verdict/resources/types.js';
import type { Limits } from '../../verdict/types.js';

export interface ResourceTarget {
  address: Address;
  /** With the UID under judgement. */
  object: Unstructured;
  context: ResourceContext;
  limits?: Limits | undefined;
  /** What an earlier judgement has handed on. */
  memory?: ResourceMemory | undefined;
}
