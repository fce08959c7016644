import type { Duplex } from 'node:stream';
import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import type { Clock } from '../../base/clock.js';
import type { Client } from '../../kube/client.js';
import { messageOf } from '../../kube/errors.js';
import { type Address, KNOWN } from '../../kube/resources.js';
import type { UpgradeSpec } from '../resource/schema.js';

/** The engine could not be reached, or did not do as asked. The message holds no secret. Looking again may help. */
export class EngineError extends Error {
  override name = 'EngineError';
}

/** An `EngineError` that only a person can fix, so that there is no use in waiting out the grace. */
export class PermanentError extends EngineError {
  constructor(
    message: string,
    /** Of what was done before it. */
    readonly done?: Pick<DriverFindings, 'notes' | 'warnings'>,
  ) {
    super(message);
  }
}

/** For a `catch`: the message of an `EngineError`. Any other is thrown on. */
export function reasonOf(error: unknown): string {
  if (error instanceof EngineError) return error.message;
  throw error;
}

export function podName({ metadata }: Pod): string {
  return `pod/${metadata?.name}`;
}

export function podAddress({ metadata }: Pod): Address {
  return { resource: KNOWN.Pod, namespace: metadata?.namespace, name: metadata?.name ?? '' };
}

/** Whatever went wrong on the way to a server, as an `EngineError`. */
export function unanswered(where: string, error: unknown): EngineError {
  return error instanceof EngineError ? error : new EngineError(`${where} does not answer: ${messageOf(error)}`);
}

/** With `loopback`, the server sees the connection come from its own pod. */
export type Dial = (pod: Pod, port: number, origin?: 'loopback') => Promise<Duplex>;

export interface DriverContext {
  /** For the Secrets and ConfigMaps that the pods name. */
  client: Client;
  clock: Clock;
  namespace: string;
  auth: UpgradeSpec['auth'];
  allowRestart?: boolean | undefined;
  dial: Dial;
  /**
   * Who holds the Lease. A Lease does not stop its former holder's commands, so each new connection first ends those of
   * other holders. With none, the driver only looks, and ends nothing.
   */
  holder: string | undefined;
  /** Rejects once the Lease is lost. For an engine that cannot end another's connections, to call before each change. */
  confirm(): Promise<void>;
}

/** One StatefulSet of a side. */
export interface Member {
  name: string;
  statefulSet: StatefulSet;
  /** Its pods that are neither terminating nor finished, by ordinal. Some may be missing or not running. */
  pods: Pod[];
}

/** Blue or green: the StatefulSet that has the leader, and those whose pods all replicate from it. */
export interface Side extends Member {
  /** The IP of a Service of ours that leads to its leader, on the engine's port. None before provisioning. */
  address: string | undefined;
  /** In the same order on both sides. Green has none until its leader has the data. */
  followers: Member[];
}

export type Sides = Record<'blue' | 'green', Side | undefined>;

/** What the Upgrade's status keeps for the driver. */
export interface DriverState {
  port: number;
  /** The ordinal of the pod that takes the writes, the same on both sides. */
  leader: number;
  /** Whether green has taken over. It stays so through a rollback. */
  hasSwitched: boolean;
  /** For the second upgrade of `commit --keep-name`. It has no preflight, and the first blue is gone by then. */
  isRenaming?: boolean | undefined;
  /** In milliseconds: how long writes may stand still for the fence and the drain. */
  maxPause: number;
  /** Never secret. Key them by a side's name, since which side is `from` changes. */
  notes: Readonly<Record<string, string>>;
}

/** Data flows, and then traffic moves, from one side to the other. After a rollback `from` is green. */
export interface Pair extends DriverState {
  from: Side;
  to: Side;
}

export interface DriverFindings {
  /** Each stops the upgrade, and says how to cure it. */
  errors: string[];
  warnings: string[];
  /** Added to those of the `DriverState`. */
  notes: Record<string, string>;
}

/** Keeps those of a list of `condition && 'text'` that apply. */
export const isText = (value: unknown) => typeof value === 'string';

/** All the parts as one, in their order. */
export function findings(...parts: Partial<DriverFindings>[]): DriverFindings {
  return {
    errors: parts.flatMap(({ errors = [] }) => errors),
    warnings: parts.flatMap(({ warnings = [] }) => warnings),
    notes: Object.assign({}, ...parts.map(({ notes }) => notes)),
  };
}

export interface Inspection extends DriverFindings, Pick<DriverState, 'port' | 'leader'> {
  /** Whether the side that serves is harmed if the upgrade is dropped without `cleanUp`. */
  needsCleanup?: boolean;
  /** Whether a replica copies, once and for good, whichever primary it finds when it first starts. */
  clonesReplicas?: boolean;
  /** Whether an older rollwright would get this upgrade wrong. */
  needsVersion2?: boolean;
  /** Whether its pods join any others that they find, so that each side needs a discovery Service of its own. */
  isClustered?: boolean;
}

/** The most lag that counts as `close`. The sides are not read at the same instant, so a busy stream always shows some. */
export const CLOSE_BYTES = 4 * 2 ** 20;

/** What one side's leader says of itself just now. */
export interface SideView {
  /** Changes whenever the server forgets its role, and perhaps data. For most engines that is at any restart. */
  runId: string;
  /** Whether it acknowledges clients' writes, or will again by itself, as when a pause runs out. */
  acceptsWrites: boolean;
  /** Some or all of our fence is up. With `acceptsWrites`, sealing or opening it was cut short. */
  isSealed?: boolean;
  /**
   * For an engine whose fence turns logins away: whether they now wait instead. The Services then move before the fence,
   * so that a client whose session it ends connects again at its first try.
   */
  logins?: 'refused' | 'held';
  /** Whether any write has succeeded on it since it started. Consulted only after a restart. */
  tookWrites: boolean;
  isEmpty: boolean;
  /** Whether the data that it held is gone, as opposed to its holding none because clients have left none. */
  isWiped?: boolean;
  /**
   * The stream to it from the other side. `none`: not set up, or the other side has forgotten it. `close`: near enough
   * to drain in a moment, with what has been copied safe on its own disk, if it has one.
   */
  stream: 'none' | 'connecting' | 'copying' | 'behind' | 'close';
  /** What the stream waits for, in words, where that is more than its name says. */
  awaits?: string | undefined;
  /** Why the last try at the stream failed, in words. It goes into the status, so it holds no data and no secret. */
  streamError?: string | undefined;
  /** Whether `replicate` has work to do on a stream that is set up, such as the next try at a copy. */
  needsReplicate?: boolean;
  /** Whether it is still trying to follow the other side, whatever `stream` says. */
  isAttached: boolean;
  /** Whether a stream to it can be set up without putting the data that it holds at risk. */
  canFollow: boolean;
  /** Whether it holds, or can fetch, all that the other side has acknowledged. It can be so only once that is fenced. */
  hasAll: boolean;
  /** For an engine that has `refill`. Once that has begun, `dropped` is empty and what it lacks is `backlog`. */
  refill?: 'possible' | 'begun';
  /** Why it lacks writes for good, in words that follow its name. */
  dropped?: string | undefined;
  /** Why it does not follow the other side just now, in words that follow its name. Unlike `dropped`, this may pass. */
  streamProblem?: string | undefined;
  /** What `backfill` has yet to carry to it from the other side, in words. For an engine with no stream of its own. */
  backlog?: string | undefined;
  /** Why `cleanUp` could not disconnect it from the other side, and what a person can do about that. */
  cleanupBlocker?: string | undefined;
  /** How its other pods stand to its leader. `detached` is cured by `replicate`, `syncing` by waiting. */
  replicas: 'inSync' | 'syncing' | 'detached';
  /** It counts as progress when less is left to copy, or the lag is smaller, than ever before. */
  progress?: { bytesCopied: number; bytesTotal: number; lagBytes?: number } | undefined;
  /** Where `bytesTotal` is only a guess: how far the copy has come. Live writes and repeated work do not raise it. */
  copyPosition?: number | undefined;
}

/** A side that cannot be asked has a reason in place of a view. */
export type SideObservation = { view: SideView } | { view?: undefined; reason: string };
export type SideObservations = Record<'blue' | 'green', SideObservation>;

/**
 * One engine's part in the protocol. It decides nothing, and each action is safe to repeat.
 *
 * No command is ever sent again. An action reaches the very server that was observed, or fails with `EngineError`.
 */
export interface Driver {
  /** The name of the container that runs the engine, if that can be told. */
  containerOf(pod: PodSpec): string | undefined;
  /** What the new image needs changed in the pod, to keep working as the old one did. */
  adapt?(pod: PodSpec): PodSpec;
  /** For an engine whose pods find each other by a Service: matches its name wherever a setting uses it for that. */
  discoveryBy?(service: string, namespace: string): RegExp;
  /** The preflight. It changes nothing, and lists all errors at once, an engine that cannot be reached included. */
  inspect(blue: Side, plannedGreen: StatefulSet, spec: UpgradeSpec): Promise<Inspection>;
  /** The addresses or host names of the replicas that blue's pods report. Nothing where they cannot be asked. */
  replicaAddresses?(blue: Side): Promise<string[]>;
  /** Whether the pod runs a server that is a replica of any other. */
  isReplica?(pod: Pod): Promise<boolean>;
  /** On the path of every write stall: one round trip to both sides at once, where the connections are open. */
  observe(sides: Sides, state: DriverState): Promise<SideObservations>;
  /** What only a running `to` can tell. It changes nothing on `from`, and comes before anything else does. */
  compare(pair: Pair): Promise<DriverFindings>;
  /** Starts the stream, and brings the other pods of `to` behind its leader. `to` then refuses clients' writes. */
  replicate(pair: Pair): Promise<DriverFindings | undefined>;
  /** Before the side's followers are created. */
  expectFollowers?(side: Side): Promise<void>;
  /** Proves that `from` can reach `to`, and readies the reverse stream, so that little is left for the stall. */
  rehearse(pair: Pair, isForced: boolean): Promise<DriverFindings>;
  /** In place of `rehearse`, before a rollback that loses writes: gives `to` the settings and users that it can take. */
  copyConfiguration?(pair: Pair): Promise<DriverFindings>;
  /** For a forced rollback: begins to give `to` all that `from` holds, although that can lengthen the pause. */
  refill?(pair: Pair): Promise<void>;
  /** For a driver whose views have `logins`: has logins to `to` wait, until it is opened or the try is over. */
  holdLogins?(pair: Pair): Promise<void>;
  /** Lets `to` catch up and then seals `from`. Where that takes over `maxPause`, it leaves `from` open. */
  fence(pair: Pair): Promise<void>;
  /** The side acknowledges no more writes and follows no one, in a way that outlives this process. */
  seal(side: Side, state: DriverState): Promise<void>;
  /** The side acknowledges writes again. */
  open(side: Side, state: DriverState): Promise<void>;
  /** Opens `to`, and has the sealed `from` follow it where that is safe. */
  promote(pair: Pair): Promise<void>;
  /** Ends the connections of the side's clients, but not of its probes or replicas. Resolves to their number. */
  evict(side: Side, state: DriverState): Promise<number>;
  /** After `promote` and the eviction, for a fence that some clients can pass: carries their writes to the side that serves. */
  copyLateWrites?(): Promise<void>;
  /** Works off some of the backlog of `to`, for a few seconds at most. */
  backfill?(pair: Pair): Promise<DriverFindings>;
  /** Takes all that is ours off the side that stays, before the other is deleted. That one may be out of reach or gone. */
  cleanUp(staying: Side, leaving: Side | undefined, state: DriverState): Promise<void>;
  close(): void;
}
