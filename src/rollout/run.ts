import type { Client, JsonPatch } from '../kube/client.js';
import { identityOf } from '../kube/identity.js';
import type { Address } from '../kube/resources.js';
import type { PodStatus } from '../verdict/pods/status.js';
import type { Limits, ResourceVerdict, Verdict } from '../verdict/types.js';

export type Action =
  | 'created'
  | 'configured'
  | 'replaced'
  | 'deleted'
  | 'restored'
  | 'undone'
  | 'restarted'
  | 'paused'
  | 'resumed'
  | 'promoted';

/** Something that was done to an object or, in a dry run, would be. */
export interface Change {
  action: Action;
  kind: string;
  /** Empty for an object that has none. */
  namespace: string;
  name: string;
  /** For `undone`: the revision left, if the controller had numbered it, and the old number of the one gone back to. */
  fromRevision?: number | null;
  toRevision?: number;
  /** For `undone`: the JSON patch that does it. */
  patch?: JsonPatch;
  /** For a dry run on a release: a unified diff of the object, with Secret values masked. */
  diff?: string;
}

/** A field that a release's files set, and that someone has since changed by hand. */
export interface Drift {
  kind: string;
  namespace: string;
  name: string;
  /** Such as `spec.template.spec.containers[web].image`. Null where the whole object was deleted. */
  field: string | null;
  /** The field manager that changed it, and the time of its last write. Kubernetes records neither for a removal. */
  manager: string | null;
  time: string | null;
  /** The value in the files and the live one, if both are short. Never for a Secret. */
  expected?: unknown;
  actual?: unknown;
}

export interface PodRow extends PodStatus {
  namespace: string;
  name: string;
  revision: number | null;
  created: string | null;
}

export interface UpgradeState {
  namespace: string;
  name: string;
  /** Such as `Replicating` or `Switched`. */
  phase: string;
  message: string;
  /** The StatefulSet that the Services lead to. */
  serving: string;
  rollbackAvailable: boolean;
  /** Which writes a rollback would lose. */
  rollbackObstacle: string | null;
  bytesCopied: number | null;
  bytesTotal: number | null;
  lagBytes: number | null;
}

/** More types may be added. */
export type ProgressEvent =
  | { type: 'workload'; workload: Verdict }
  | { type: 'resource'; resource: ResourceVerdict }
  | { type: 'change'; change: Change }
  | { type: 'pod'; pod: PodRow; deleted: boolean; serverTime: string }
  | { type: 'upgrade'; upgrade: UpgradeState }
  | { type: 'drift'; drift: Drift[] }
  | { type: 'note'; message: string }
  | { type: 'warning'; message: string };

/** What every part of one command works with. */
export interface Run {
  client: Client;
  limits: Limits;
  /** When waiting ends, on the monotonic clock. */
  deadline: number;
  emit(event: ProgressEvent): void;
}

export function changeEvent(action: Action, address: Address, diff?: string): ProgressEvent {
  return { type: 'change', change: { action, ...identityOf(address), ...(diff !== undefined && { diff }) } };
}

export function warning(message: string): ProgressEvent {
  return { type: 'warning', message };
}

export function note(message: string): ProgressEvent {
  return { type: 'note', message };
}
