import type { Pod } from 'kubernetes-types/core/v1.js';
import type { JsonPatch } from '../../kube/client.js';
import type { Unstructured } from '../../kube/objects.js';
import type { LiveObjects } from '../../kube/read-objects.js';
import type { Address } from '../../kube/resources.js';
import type { CanaryStep } from '../../locks/steering.js';
import type { Manifest } from '../../manifests/objects.js';
import type { HandEdit } from '../../release/drift/drift.js';
import type { Shipped, ShippedObjects } from '../../release/drift/shipped.js';
import type { HelmRevision } from '../../release/helm/revisions.js';
import type {
  ConfigConsumers,
  InventoryItem,
  JournalBody,
  JournalEntry,
  RestorePoint,
} from '../../release/journal/format.js';
import type { Release } from '../../release/release.js';
import type { Shipper } from '../../release/shipper.js';
import type { RolloutMemory } from '../../verdict/judge.js';
import type { FormerEndpoints, ResourceMemory } from '../../verdict/resources/types.js';
import type { Workload } from '../../verdict/types.js';
import type { Step } from '../canary/parse-steps.js';
import type { Check } from '../checks/check.js';
import type { HookTiming, Operation, Phase } from './hooks.js';

export interface LiveObject {
  address: Address;
  live: Unstructured;
}

/** One object of the files, with its place in the cluster. */
export interface FileObject {
  address: Address;
  object: Unstructured;
  manifest: Manifest;
  timing: HookTiming;
  /** The CustomResourceDefinition among the same files that defines its kind. */
  definedBy: string | undefined;
  /** False while the cluster does not have its kind in this version. */
  isServed: boolean;
  /** Where `object` departs from the file. */
  warnings: readonly string[];
}

/** An object as it is to be applied. */
export interface DesiredState {
  address: Address;
  object: Unstructured;
  manifest: Pick<Manifest, 'locate'>;
  /** Fields that the object leaves out and that must keep their live values, even where they were ours. */
  keptFields: string[][];
  /** The keys of a Secret that someone has filled in, and that are sent with the values that they have by then. */
  filledKeys?: string[];
  /** Fields that the files have dropped, and that must go though another field manager owns them too. */
  droppedFields?: string[][];
  /** It may be deleted and made again, if an immutable field changes. */
  mayReplace?: boolean | undefined;
  /** The last deploy applied the same file, so where a dry run finds no change there is nothing to send. */
  isRepeat?: boolean;
  /** The files have caught up with a change made by hand. That is a revision, though the object stays as it is. */
  adoptsDrift?: boolean;
  /** A Job that runs again though it has succeeded and has not changed. */
  rerun?: boolean;
  /** Made for a canary step, and gone when the deploy ends. */
  temporary?: boolean;
  /** For configuration whose data changes. */
  readers?: ConfigConsumers | undefined;
}

/** What applying a desired state would do, by the API server's dry run. */
export interface Preview {
  live: Unstructured | undefined;
  after: Unstructured;
  action: 'created' | 'configured' | 'replaced' | 'unchanged';
}

export interface PendingApply {
  desired: DesiredState;
  /** None where the object can be checked only when its turn comes. */
  preview?: Preview | undefined;
}

export interface PlannedObject extends PendingApply {
  file: FileObject;
  phases: Phase[];
  /** For a Service that was there. */
  endpointsBefore?: FormerEndpoints | undefined;
  /** For a StatefulSet that is replaced: the writes that grow its claims. */
  claimGrowth?: readonly ObjectPatch[] | undefined;
  /** Where `desired` holds back a part of the files that a restore could not undo: all of them, for the very end. */
  final?: Required<PendingApply>;
}

export interface PlanOptions {
  fieldManager: string;
  prune: boolean;
  rollback: boolean;
  steps: readonly Step[];
  hold: number | 'manual';
  checkInterval?: number | undefined;
  route?: Omit<Address, 'namespace'> | undefined;
  checks: readonly Check[];
  forceReplace?: boolean | undefined;
  changeCause?: string | undefined;
  failOnDrift?: boolean | undefined;
  shipper?: Shipper | undefined;
}

/** What a deploy of a chart does to Helm's records, if it succeeds. */
export interface HelmChange {
  /** For the journal. */
  point: NonNullable<RestorePoint['helm']>;
  /** The new record. A removal has none. */
  secret?: Unstructured;
  /** Whether that says anything new. If not, it is written only where an object has changed. */
  isNews: boolean;
  earlier: readonly HelmRevision[];
  /** Those of them that make room for the new one. */
  expired: readonly HelmRevision[];
}

/** What is to be deployed: some files, a chart, an earlier revision of one, or nothing in place of all. */
export interface Shipment {
  files: readonly FileObject[];
  /** Where it does not follow from the journal and the cluster. */
  operation?: Operation;
  helm?: HelmChange;
  /** The keys of objects to leave as they are. */
  keep?: readonly string[];
}

/** The route of `--route`, with the Services that it leads to. */
export interface RouteInputs {
  address: Address;
  live: Unstructured | undefined;
  services: readonly Unstructured[];
  /** Of its namespace. */
  pods: readonly Pod[];
}

/** All that a deploy is planned from, but for the dry runs. */
export interface PlanInputs extends Shipment {
  release: Release;
  options: PlanOptions;
  live: LiveObjects;
  /** The revision that the cluster reflects, in whole or in part, unless that is one of Helm's own. */
  previous: { point: RestorePoint; body: JournalBody } | undefined;
  /** What it has written, if it is unfinished. This deploy goes on from there. */
  unfinished: readonly JournalEntry[];
  /** The objects as the files of the last finished deploy gave them, by key. */
  lastFiles: LiveObjects;
  /** That revision's objects, to tell drift by. */
  shipped: ShippedObjects;
  /** The pods that started before their configuration was edited by hand to what the files give. */
  outdatedPods: readonly Pod[];
  route?: RouteInputs | undefined;
  nextRevision: number;
  /** The objects of that revision which the files no longer hold, where they are still there. */
  dropped: readonly LiveObject[];
  /** By namespace. Undefined where this user may not list them. */
  autoscalers: ReadonlyMap<string | undefined, readonly Unstructured[] | undefined>;
  /** Random, for values that must never have been used. */
  nonce: string;
}

/** A change that is worked out from the live object, and again after each conflict. Undefined is for "leave it". */
export interface ObjectPatch {
  address: Address;
  edit(live: Unstructured): JsonPatch | undefined;
  /** Where a restore must be able to take it back. */
  entry?: JournalEntry;
}

/** An object whose files' fields have to be, at the end, as they were `applied`. */
export type Expected = Pick<Shipped, 'address' | 'object' | 'fieldManager' | 'applied'> & {
  mayScaleToZero?: boolean | undefined;
};

/** A workload with data that a restore has found ready, with what its pods use. */
export interface Serving extends LiveObject {
  uses: readonly LiveObject[];
}

/** A Service of the route, and the one workload behind it that takes the steps. */
export interface Routed {
  service: Unstructured;
  workload: PlannedObject;
}

/** One part of a plan. The objects in one stage do not depend on each other. `step/next.ts` says what each does. */
export type Stage =
  | { type: 'apply'; objects: readonly PendingApply[]; refusedSince?: number }
  | { type: 'patch'; patches: readonly ObjectPatch[] }
  | { type: 'delete'; purpose: 'prune' | 'hook' | 'canary' | 'restore'; addresses: readonly Address[] }
  | { type: 'await-deletion'; addresses?: readonly Address[] }
  | { type: 'await-scale-down'; address: Address }
  | {
      type: 'judge';
      addresses: readonly Address[];
      holdUntil?: number;
      memory?: ReadonlyMap<string, ResourceMemory>;
      withResources?: boolean;
    }
  | { type: 'check'; addresses: readonly Address[]; isFinal: boolean; round: number; isInHold?: boolean; step?: number }
  | {
      type: 'canary-step';
      index: number;
      stepped: readonly PlannedObject[];
      alongside: readonly Address[];
      /** What only the new pods read until the last step has passed. */
      configuration: readonly PlannedObject[];
      routed: readonly Routed[];
    }
  | {
      type: 'hold';
      index: number;
      addresses: readonly Address[];
      /** The Deployments that the canaries stand for. */
      owners: readonly Address[];
      round?: { until: number; checkAt: number; isPaused: boolean; hasPassed?: boolean };
    }
  | { type: 'show-step'; index?: number; state?: CanaryStep['state'] }
  | { type: 'divide-route'; address: Address; routed: readonly Routed[] }
  | { type: 'shift-traffic'; address: Address; routed: readonly Routed[]; percent: number }
  | { type: 'await-endpoints'; addresses: readonly Address[] }
  | { type: 'await-route'; address: Address }
  | { type: 'remove-canaries'; isBeforeRestore?: boolean }
  | { type: 'remove-unused-copies' }
  | { type: 'release-partitions' }
  | { type: 'last-look'; objects?: readonly Expected[] }
  | { type: 'succeed' }
  | { type: 'begin-restore' }
  | { type: 'plan-restore' }
  | { type: 'revert'; addresses: readonly Address[] }
  | { type: 'find-stale-pods'; configuration: readonly Address[] }
  | { type: 'replace-stale-pods'; isSettled: boolean }
  | { type: 'delete-pods'; workload: Workload; pods: readonly Pod[]; readyBefore?: number }
  | { type: 'keep-serving'; workloads: readonly Serving[] }
  | { type: 'judge-restored'; only?: readonly Address[]; memory?: ReadonlyMap<string, RolloutMemory> }
  | { type: 'report-stale-pods' }
  | { type: 'restore-claim-policy'; address: Address }
  | { type: 'sleep'; milliseconds: number }
  | { type: 'confirm-lease' }
  | { type: 'write-helm-record' }
  | { type: 'expire-helm-records' }
  | { type: 'close' }
  | { type: 'check-namespace' };

export type StageOf<Type extends Stage['type']> = Extract<Stage, { type: Type }>;

/** `accept` waits for no verdict, and `dry-run` changes nothing. */
export type Mode = 'wait' | 'accept' | 'dry-run';

/** What changes, and in which order. */
export interface Plan {
  release: Release;
  options: PlanOptions;
  nonce: string;
  objects: readonly PlannedObject[];
  /** What the files have dropped, and no other release holds. */
  dropped: readonly LiveObject[];
  /** The hooks in the files that this operation does not run. */
  skippedHooks?: readonly Address[];
  helm?: HelmChange | undefined;
  operation?: Operation;
  stages: readonly Stage[];
  warnings: readonly string[];
}

export interface DeployPlan extends Plan {
  operation: Operation;
  filesDigest: string;
  inventory: InventoryItem[];
  /** The changes made by hand that it takes back. */
  drift: HandEdit[];
}
