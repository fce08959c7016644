// All that the reconciler remembers, in `status.record`. Each intent stands here before it is acted on.
import type { MovedService, RecordedMember, RecordedSide } from './schema.js';

export type Colour = 'blue' | 'green';

/** Work that cannot be seen to be done by looking at the cluster. */
export type Task = 'provision' | 'compare' | 'provisionFollowers' | 'saveBlueManifest' | 'cleanUp';

/** The note of blue's run id from before green got any data. */
export const BLUE_RUN_ID = 'blueRunId';

export interface CommitOptions {
  keepName: boolean;
  deleteVolumes: boolean;
}

/** What a preflight that passes has found. */
export interface UpgradePlan {
  /** For an upgrade that a program which knows only version 1 of the record would get wrong. */
  version?: 2 | undefined;
  blue: RecordedSide;
  green: RecordedSide;
  /** Matches the pods of both sides. */
  podSelector?: string | undefined;
  port: number;
  /** The ordinal of the pod that takes the writes. */
  leader: number;
  services: MovedService[];
  /** The tool that would bring blue back. */
  managedBy?: string | undefined;
  /** Whether the side that serves is harmed if the Upgrade goes without our settings being taken off it. */
  needsCleanup?: boolean | undefined;
  /** Whether a follower copies, once and for good, whichever primary it finds when it first starts. */
  clonesFollowers?: boolean | undefined;
  /** The driver's own, but for `BLUE_RUN_ID`, and never secret. */
  notes: Record<string, string>;
}

interface Started extends UpgradePlan {
  done: Task[];
  /** A Service has led to the side that does not serve, whose clients are yet to be evicted. */
  hasMisroutedClients?: boolean | undefined;
  /** `commit --keep-name` goes through the stages again, with the former green as blue and a new green under the old name. */
  isRenaming?: boolean | undefined;
  /** What `commit` was asked for when it began. */
  commit?: CommitOptions | undefined;
}

type NotStarted = { [Field in keyof Started]?: undefined };

/** Of the tries at the next switchover. */
interface Attempts {
  rehearsedAt?: number | undefined;
  attempts?: number | undefined;
  notBefore?: number | undefined;
}

interface Promoted {
  /** Green's, when it took over. After a restart it may have lost data, and must not be copied to blue. */
  promotedRunId: string;
  /** Why blue lacks writes for good. */
  loss?: string | undefined;
}

/** The moving of the writes from one side to the other. */
export interface Switchover {
  to: Colour;
  stage: 'Fencing' | 'Promoting' | 'Aborting';
  since: number;
  fromRunId: string;
  toRunId: string;
  /** A Service has led to `to`, which it does only after the drain. */
  wasRouted?: boolean | undefined;
  /** Since the switchover was called off, the Services have got new versions, so that no move still on its way can land. */
  hasBumpedServices?: boolean | undefined;
  /** Forced: `to` takes over whatever it lacks. */
  isLossy?: boolean | undefined;
}

/** It has errors once the preflight has failed. */
export type CheckingRecord = NotStarted & { stage: 'Checking'; errors: string[] };

/** With any errors, green is given up. */
export type PreparingRecord = Started &
  Attempts & { stage: 'Provisioning' | 'Replicating' | 'Prepared'; errors: string[] };

export type SwitchoverRecord = Started &
  Attempts & { switchover: Switchover } & ({ stage: 'Switching' } | (Promoted & { stage: 'RollingBack' }));

export type SwitchedRecord = Started & Attempts & Promoted & { stage: 'Switched' };

export type CommittingRecord = Started & Promoted & { stage: 'Committing'; commit: CommitOptions };

/** Blue serves, and green is being removed. */
export type RollingBackRecord = Started & Partial<Promoted> & { stage: 'RollingBack'; switchover?: undefined };

export type StartedRecord = PreparingRecord | SwitchoverRecord | SwitchedRecord | CommittingRecord | RollingBackRecord;

type EndedRecord =
  | (NotStarted & { stage: 'Refused'; errors: string[] })
  | (NotStarted & { stage: 'RolledBack' })
  | (Started & { stage: 'Committed' | 'RolledBack' });

export type UpgradeRecord = CheckingRecord | StartedRecord | EndedRecord;

/** The switchover that is under way. Writes may be standing still. */
export function switchoverIn(record: UpgradeRecord): Switchover | undefined {
  return record.stage === 'Switching' || record.stage === 'RollingBack' ? record.switchover : undefined;
}

export function isPreparing(record: UpgradeRecord): record is PreparingRecord {
  return record.stage === 'Provisioning' || record.stage === 'Replicating' || record.stage === 'Prepared';
}

export function other(colour: Colour): Colour {
  return colour === 'blue' ? 'green' : 'blue';
}

/** The StatefulSets of a side, the primary's first. */
export function membersOf(side: RecordedSide | undefined): RecordedMember[] {
  return side ? [side, ...(side.followers ?? [])] : [];
}

/** Whether green is still to get the StatefulSets of its replicas. They come once its primary has the data. */
export function lacksFollowers({ green, done }: UpgradeRecord): boolean {
  return Boolean(green?.followers?.length) && !done?.includes('provisionFollowers');
}

/** Under the user's own names they find their primary by the user's Services, so they must not start before the switch. */
export function makesFollowersLast({ isRenaming, clonesFollowers }: UpgradeRecord): boolean {
  return Boolean(isRenaming && clonesFollowers);
}
