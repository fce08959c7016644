import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Shipper } from '../../release/shipper.js';
import type { StoredRelease } from '../../release/stored.js';
import type { Run } from '../../rollout/run.js';
import type { HeldRelease } from '../lock.js';
import type { Mode, PlanOptions } from '../plan/types.js';

export interface UndoRequest {
  toRevision: number | undefined;
  ifRevision?: number | undefined;
  /** `KIND/NAME`s to leave out. */
  keep?: readonly string[];
  force?: boolean | undefined;
  /** For `abort`, which takes back only a deploy that is running or was left unfinished. */
  isAbort?: boolean;
  shipper?: Shipper | undefined;
  mode: Mode;
  timeout: number;
  /** Asks a person, where there is one. */
  confirm?: ((question: string) => Promise<boolean>) | undefined;
}

/** One undo, once what the cluster remembers of the release has been read. */
export interface Undo {
  run: Run;
  request: UndoRequest;
  stored: StoredRelease;
  /** None in a dry run. */
  held?: HeldRelease;
}

export const NO_OPTIONS: PlanOptions = {
  fieldManager: UPDATE_MANAGER,
  prune: false,
  rollback: true,
  steps: [],
  hold: 0,
  checks: [],
};
