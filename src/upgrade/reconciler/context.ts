import type { Client } from '../../kube/client.js';
import type { LeaseLock } from '../../kube/lease.js';
import type { Dial } from '../drivers/driver.js';
import type { Upgrade } from '../resource/upgrade.js';

/** The process that runs a reconciler: the command, or the operator. */
export interface ReconcilerContext {
  /** It must outlive an interrupt, which must not cut a switch in two. */
  client: Client;
  /** The Upgrade's own Lease, already held. */
  lease: Pick<LeaseLock, 'identity' | 'confirm' | 'fence'>;
  dial: Dial;
  isOperator: boolean;
  /** After each write to the status. */
  onStatus?(upgrade: Upgrade): void;
  /** The status holds each warning once, so only this tells of one that has come again. */
  onWarning?(message: string): void;
  /** After each switch: for how long writes stood still, as far as we can tell. */
  onSwitch?(milliseconds: number): void;
}

/** Where a reconciler has got to, when there is nothing to do but wait. */
export interface ReconcileResult {
  /** None once it is deleted. */
  upgrade: Upgrade | undefined;
  /** The desired state is reached or refused. */
  isIdle: boolean;
  /** In milliseconds. Infinite once the Upgrade is finished or deleted. */
  requeueAfter: number;
}
