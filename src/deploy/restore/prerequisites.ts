import { groupKind, sameAddress } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import { groupOf } from '../../kube/resources.js';
import type { Progress } from '../step/types.js';

/** By kind, what the server's refusal says where a change to such an object could lift it. */
const LIFTS: readonly [kinds: RegExp, refusal: RegExp][] = [
  [/^admissionregistration\./, /AdmissionPolicy|webhook/],
  [/^\/(ResourceQuota|LimitRange|Namespace)$/, /quota|(usage|ratio) per |must specify|PodSecurity/],
  [/^rbac\..*Role$/, /RBAC permissions/],
  [/^\/Service$|\/Ingress$/, /already (allocated|defined|exists|in use)/],
];

/** A dry run does not see the earlier writes of the same restore. Tells the refusals that one of those may lift. */
export function mayBeLifted({ restore }: Progress): (refusal: { address: Address; error: Error }) => boolean {
  const changing = [...(restore?.histories.values() ?? [])].map(({ address }) => address);
  return ({ address, error: { message } }) => {
    const definition = `${address.resource.plural}.${groupOf(address.resource.apiVersion)}`;
    return changing.some(
      (other) =>
        !sameAddress(other, address) &&
        (other.name === definition ||
          message.includes(`"${other.name}" not found`) ||
          LIFTS.some(([kinds, refusal]) => kinds.test(groupKind(other.resource)) && refusal.test(message))),
    );
  };
}
