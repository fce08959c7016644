import type { SideView } from '../drivers/driver.js';
import type { Failure, MovedService, State, UpgradeRecord, UpgradeStatus } from '../resource/schema.js';

export type Colour = 'blue' | 'green';

export interface SideState {
  /** `foreign`: a StatefulSet has its name, but is not it. */
  presence: 'absent' | 'foreign' | 'present' | 'terminating';
  /** Terminating ones too. */
  hasPods: boolean;
  hasClaims: boolean;
  /** Storage that its pods write to and that a copy of it would share, in words. */
  sharedStorage?: string | undefined;
  /** `ready`: all the pods desired, at least one, are there and ready. `complete`: and have stayed so. */
  health: 'starting' | 'ready' | 'complete' | 'failed';
  /** Of its pods, in words. */
  summary: string;
  causes: Failure[];
  view: SideView | undefined;
  /** Why there is no view. */
  unseen: string | undefined;
}

export interface ServiceState {
  name: string;
  takesClients: boolean;
  /** Whether its selector is exactly the one for that side, or the user's own. */
  leadsTo: Record<Colour | 'original', boolean>;
  /** False while there is no label to pin that side by. */
  canLeadTo: Record<Colour | 'original', boolean>;
}

/** All that `step` knows. */
export interface Observed {
  /** The API server's time. */
  now: number;
  wish: { state: State; force: boolean; keepName: boolean; deleteVolumes: boolean };
  isDeleted: boolean;
  hasFinalizer: boolean;
  /** Whether the host stays around, as the operator does and the command does not. */
  isTended: boolean;
  record: UpgradeRecord;
  blue: SideState;
  green: SideState;
  services: ServiceState[];
  /** Services that have begun to select either side. */
  newServices: MovedService[];
  /** Whether the Services of ours through which the sides reach each other are there. */
  hasLinks: boolean;
  /** Whether one of the StatefulSets or Services does not show that the upgrade has locked it. */
  lacksMarks: boolean;
  /** For how long this host has seen no progress, and the last error that it met. */
  stalledFor: number;
  lastError: string | undefined;
  limits: { grace: number; progressDeadline: number };
}

/** The part of that which can be had by looking. The rest only the host knows. */
export type Seen = Omit<Observed, 'isTended' | 'stalledFor' | 'lastError'>;

/** What the status says besides the record. */
export type Outlook = Pick<UpgradeStatus, 'message' | 'refusal'> & {
  /** The wish is met or refused, and only a change in the world calls for more. */
  isAtRest: boolean;
  /** The side that should serve does not, and waiting will not mend it. */
  isUnwell?: boolean;
};

export type Effect =
  | {
      type: 'preflight' | 'mark' | 'provision' | 'compare' | 'touch' | 'saveHome' | 'deleteClaims' | 'hold' | 'release';
    }
  | { type: 'route'; to: Colour | 'original'; services: string[] }
  | { type: 'rehearse' | 'copyConfiguration' | 'replicate' | 'backfill' | 'fence' | 'promote'; to: Colour }
  | { type: 'evict' | 'seal' | 'open' | 'retire'; side: Colour }
  | { type: 'tidy' | 'sweep'; staying: Colour };

export type Action =
  /** Writes the record, under a precondition on the Upgrade's version. */
  | { type: 'record'; record: UpgradeRecord; failure?: Failure[]; warning?: string }
  | ({ type: 'wait'; milliseconds: number } & Outlook)
  /** `next` is recorded once the effect has succeeded. */
  | (Effect & { next?: UpgradeRecord; warning?: string; message?: string });
