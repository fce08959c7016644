import type { DriverFindings, SideView } from '../../src/upgrade/drivers/driver.js';
import type { UpgradeRecord } from '../../src/upgrade/resource/record.js';
import type { Effect } from '../../src/upgrade/step/types.js';
import type { Request, Server, Slot, State } from './state.js';

/** Something that happens by itself. It changes a draft. */
export type Transition = [label: string, change: (state: State) => void];

export interface Plan {
  requests: Request[];
  /** What the driver then answers. */
  found?: Partial<DriverFindings>;
}

/** A driver and its servers. */
export interface Engine {
  needsCleanup: boolean;
  /** Whether a server keeps its role through a restart. */
  isDurable?: boolean;
  clonesReplicas?: boolean;
  /** Of a server that is up. */
  view(state: State, record: UpgradeRecord, slot: Slot): SideView;
  /** `slot` is the effect's side, or the one that it leads to. */
  plan(effect: Effect['type'], slot: Slot, state: State, record: UpgradeRecord): Plan;
  /** Changes the draft. With `skip` the action ends early but well. */
  perform(request: Request & { slot: Slot }, state: State): 'done' | 'failed' | 'skip';
  /** Which of a former leader's requests outlast the next one's first look. */
  outlasts(request: Request): boolean;
  /** What the servers do in time. */
  progress(state: State): Transition[];
  /** Whether it takes its clients' writes, where that is not simply being open. */
  admits?(server: Server): boolean;
  /** The writes that an open server can acknowledge. */
  writes(state: State, slot: Slot): Transition[];
  /** What a restart costs, besides the role. */
  forget(state: State, slot: Slot): void;
  hasEveryWrite(state: State, slot: Slot): boolean;
}
