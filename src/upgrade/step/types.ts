import type { DriverFindings, SideView } from '../drivers/driver.js';
import type { Colour, CommitOptions, UpgradePlan, UpgradeRecord } from '../resource/record.js';
import type { DesiredState, Failure, MovedService, UpgradeStatus } from '../resource/schema.js';

export interface SideState {
  /** `foreign`: a StatefulSet has its name, but is not it. */
  presence: 'absent' | 'foreign' | 'present' | 'terminating';
  /** Whether one of its followers' StatefulSets is there, and not being deleted. */
  hasFollowers: boolean;
  /** The name of one that should be there, and is not. */
  missingFollower?: string | undefined;
  /** Of any of its StatefulSets, terminating ones too. */
  hasPods: boolean;
  hasClaims: boolean;
  /** Whether one has the name for a follower that is not there. */
  hasStrayClaims: boolean;
  /** Whether it has claims that only its own pods can have written to. */
  hasOwnClaims: boolean;
  /** Storage that its pods write to and that a copy of it would share, in words. */
  sharedStorage?: string | undefined;
  /** `ready`: all the pods desired, at least one, are there and ready. `complete`: and have stayed so. */
  health: 'starting' | 'ready' | 'complete' | 'failed';
  /** Of its pods, in words. */
  summary: string;
  causes: Failure[];
  view: SideView | undefined;
  /** Why there is no view. */
  viewError: string | undefined;
}

export interface ServiceState {
  name: string;
  takesClients: boolean;
  /** It leads to a follower, and so only to readers. */
  isOfFollower?: boolean;
  /** Whether its selector is exactly the one for that side, or the user's own. */
  leadsTo: Record<Colour | 'original', boolean>;
  /** False while there is no label to pin that side by. */
  canLeadTo: Record<Colour | 'original', boolean>;
}

/** The part of the Upgrade's spec that can change. */
interface Desired extends CommitOptions {
  state: DesiredState;
  force: boolean;
  deleteGreenVolumes: boolean;
}

/** What can be had by looking at the cluster and the servers. */
export interface UpgradeObservation<Record extends UpgradeRecord = UpgradeRecord> {
  /** The API server's time. */
  now: number;
  desired: Desired;
  isDeleted: boolean;
  hasFinalizer: boolean;
  /** Whether green was given up. */
  hasFailed: boolean;
  record: Record;
  blue: SideState;
  green: SideState;
  services: ServiceState[];
  /** Services that have begun to select either side. */
  newServices: MovedService[];
  /** Whether the Services of ours through which the sides reach each other are there. */
  hasLinks: boolean;
  /** Whether one of the StatefulSets or Services does not show that the upgrade has locked it. */
  lacksLockAnnotations: boolean;
  limits: { grace: number; progressDeadline: number; maxPause: number };
}

/** All that `step` knows: an observation, and what only the process that runs the reconciler can tell. */
export interface Observed<Record extends UpgradeRecord = UpgradeRecord> extends UpgradeObservation<Record> {
  /** The operator stays around, and the command does not. */
  isOperator: boolean;
  /** For how long this process has seen no progress, and the last error that it met. */
  stalledFor: number;
  lastError: string | undefined;
}

/** What the status says besides the record. */
export type StatusSummary = Pick<UpgradeStatus, 'message' | 'refusal'> & {
  /** The desired state is reached or refused, and only a change in the cluster calls for more. */
  isIdle: boolean;
  /** The side that should serve does not, and waiting will not mend it. */
  isDegraded?: boolean;
};

/** A change to the cluster or to a server. reconciler/executor.ts carries each out. */
export type Effect =
  | { type: 'preflight' | 'provision' | 'provisionFollowers' | 'compare' | 'saveBlueManifest' }
  | { type: 'annotateLock' | 'bumpServices' | 'addFinalizer' | 'removeFinalizer' }
  | { type: 'route'; to: Colour | 'original'; services: string[] }
  | {
      type: 'rehearse' | 'copyConfiguration' | 'refill' | 'replicate' | 'backfill' | 'holdLogins' | 'fence' | 'promote';
      to: Colour;
    }
  | { type: 'evict' | 'seal' | 'open' | 'deleteStatefulSet' | 'deleteClaims'; side: Colour }
  | { type: 'cleanUp' | 'deleteLeftovers'; staying: Colour };

/** What an effect has found out. */
export interface EffectResult extends Partial<DriverFindings> {
  /** Of a preflight that has passed. */
  plan?: UpgradePlan | undefined;
  rehearsedAt?: number;
}

export type Action =
  /** Writes the record, under a precondition on the Upgrade's version. */
  | { type: 'record'; record: UpgradeRecord; failure?: Failure[]; warning?: string }
  | ({ type: 'wait'; milliseconds: number } & StatusSummary)
  /** `next` is recorded once the effect has succeeded. */
  | (Effect & { next?: UpgradeRecord; warning?: string; message?: string });
