// A field manager's name is all that tells who wrote a field. It is the program's name, unless the program gives another.
import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import type { Unstructured } from '../../kube/objects.js';
import { isBuiltIn } from '../../verdict/resources/kinds.js';

/** Command lines, consoles and browsers. */
const INTERACTIVE = /^(kubectl.*|oc|k9s|(free)?lens|node-fetch|headlamp|dashboard|rancher|Mozilla|curl)$/i;
/** Tools that put whole files in the cluster. */
const SHIPS_FILES =
  /^(kubectl(-client-side-apply|-create|-replace)?|helm|argocd-.*|(kustomize|helm)-controller|rollwright.*)$/;
const CONTROLLER =
  /control|operator|manager|inject|scal(er|ing)|webhook|certgen|keda|reloader|flagger|kyverno|istio|pilot|secrets|^(vpa|hpa|kube-|Go-http-client)/i;

export function shipsFiles({ manager = '' }: ManagedFieldsEntry): boolean {
  return SHIPS_FILES.test(manager);
}

export function isInteractive({ manager = '' }: ManagedFieldsEntry): boolean {
  return INTERACTIVE.test(manager);
}

/** A name that says nothing is most likely a script on a built-in kind, and the operator on a custom one. */
export function isController(entry: ManagedFieldsEntry, object: Unstructured): boolean {
  if (isInteractive(entry) || shipsFiles(entry)) return false;
  return !isBuiltIn(object) || CONTROLLER.test(entry.manager ?? '');
}
