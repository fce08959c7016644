import type { Colour, UpgradeRecord } from '../../src/upgrade/resource/record.js';
import { decodeRecord, encodeRecord } from '../../src/upgrade/resource/record-format.js';
import type { DesiredState, StoredRecord } from '../../src/upgrade/resource/schema.js';

export const NAMES = ['cache', 'cache-1'] as const;
export const FOLLOWER_NAMES = ['reads', 'reads-1'] as const;
/** The place of a StatefulSet's name. With `--keep-name` the colours change places. */
export type Slot = 0 | 1;
export const SLOTS: readonly Slot[] = [0, 1];

export const peerOf = (slot: Slot): Slot => (slot === 0 ? 1 : 0);

/** One StatefulSet with its server. Writes are not counted: a side either has them all or not, so any number are covered. */
export interface Server {
  presence: 'absent' | 'foreign' | 'present' | 'terminating';
  /** Its pods match, which the ReplicaSet's model shows that they come to do. */
  isUp: boolean;
  /** Its pod crashes, and always will. */
  isBroken: boolean;
  /** The StatefulSet of its replicas. `cloned wrongly`: it first started while the user's Service led to the other side. */
  follower: 'absent' | 'starting' | 'up' | 'cloned wrongly' | 'terminating';
  life: number;
  isNewer: boolean;
  /** `stale`: one that was there before, with someone's old data. */
  claim: 'none' | 'own' | 'stale';
  role: 'open' | 'paused' | 'sealed' | 'follower';
  /** How it stands to the other side's data. */
  link: 'none' | 'copying' | 'live';
  isFull: boolean;
  /** The same for what no stream carries, such as mirrored caches or sequences. */
  isLevel: boolean;
  /** It holds a row which says that it has everything from before the other side's present fence. */
  isMarked: boolean;
  isEmpty: boolean;
  tookWrites: boolean;
  hasClients: boolean;
  wasDeletedAsOnlyCopy: boolean;
}

/** One request. An action is several, and anything can happen between them. */
export interface Request {
  type: string;
  slot?: Slot;
  service?: number;
  route?: Route;
  /** The number of the record to write. */
  record?: number;
  isFailure?: boolean;
  /** It holds a precondition on its object's version or UID. */
  isGuarded?: boolean;
  /** Once it has succeeded, the reconciler forgets its last error. */
  clearsError?: boolean;
  /** The state in which the reconciler decided on it, and its place among that pass's requests. No part of a key. */
  origin?: { state: State; index: number };
  /** What it holds a precondition on, or the connection that it would use, has changed. */
  isVoid?: boolean;
}

/** `reset`: the user's own selector, on a new Service or put back by another tool. `primary`: readers go to that of slot 0. */
export type Route = Slot | 'original' | 'reset' | 'primary';

export interface Spec {
  state: DesiredState;
  keepName: boolean;
  deleteVolumes: boolean;
  isDeleted: boolean;
}

export interface State {
  /** Whether a side has a follower. Service 1 is then its readers'. */
  isGroup: boolean;
  servers: [Server, Server];
  services: Route[];
  /** Whether each side's link Service is there. */
  links: readonly boolean[];
  /** Whether the StatefulSets and Services show that the upgrade has locked them. */
  hasLockAnnotations: boolean;
  /** The engine's own: whether the sides' data fit together, so that one can go on from the other. */
  sharesHistory: boolean;
  spec: Spec;
  record: number;
  hasFinalizer: boolean;
  hasFailed: boolean;
  /** What the leader has decided on and not yet done. */
  pending: readonly Request[];
  /** The same of a former leader. */
  lateRequests: readonly Request[];
  /** What the leader holds in memory, and loses in a crash. */
  staleSpec: Spec | undefined;
  error: 'none' | 'passing' | 'lasting';
  isStalled: boolean;
  mirror: 'none' | 'close' | 'drained';
  hasCause: boolean;
  hasDeletedUnasked: boolean;
  faults: number;
  restarts: number;
  edits: number;
}

export const NOW = Date.parse('2030-01-01T12:00:00Z');

function withFields(stored: StoredRecord, fields: object): StoredRecord {
  return stored.version2 ? { ...stored, version2: { ...stored.version2, ...fields } } : { ...stored, ...fields };
}

/** Numbers the records. Time stands still at NOW, so a moment in one is just now, long ago, or yet to come. */
export class Records {
  readonly #all: UpgradeRecord[] = [];
  readonly #numbers = new Map<string, number>();
  readonly #aged = new Map<number, number>();

  get(number: number): UpgradeRecord {
    return this.#all[number] ?? decodeRecord();
  }

  numberOf(stored: StoredRecord): number {
    const { notBefore = 0 } = stored.version2 ?? stored;
    const record = decodeRecord(withFields(stored, { notBefore: notBefore > NOW ? NOW + 1000 : undefined }));
    const key = JSON.stringify(record);
    const number = this.#numbers.get(key) ?? this.#all.push(record) - 1;
    this.#numbers.set(key, number);
    return number;
  }

  aged(number: number): number {
    const older = () => {
      const stored = encodeRecord(this.get(number));
      const { handover, version2: { switchover, rehearsedAt } = { ...stored, switchover: undefined } } = stored;
      const since = {
        ...(handover && { handover: { ...handover, since: 0 } }),
        ...(switchover && { switchover: { ...switchover, since: 0 } }),
      };
      return withFields(stored, { ...since, rehearsedAt: rehearsedAt && 0, notBefore: 0 });
    };
    const aged = this.#aged.get(number) ?? this.numberOf(older());
    this.#aged.set(number, aged);
    return aged;
  }
}

export function slotOf({ isRenaming }: UpgradeRecord, colour: Colour): Slot {
  return (colour === 'green') === Boolean(isRenaming) ? 0 : 1;
}

export const NO_SERVER: Server = {
  presence: 'absent',
  isUp: false,
  isBroken: false,
  follower: 'absent',
  life: 0,
  isNewer: true,
  claim: 'none',
  role: 'open',
  link: 'none',
  isFull: false,
  isLevel: false,
  isMarked: false,
  isEmpty: true,
  tookWrites: false,
  hasClients: false,
  wasDeletedAsOnlyCopy: false,
};

/** A copy that may be changed. */
export function draft(state: State): State {
  return { ...state, servers: [{ ...state.servers[0] }, { ...state.servers[1] }], services: [...state.services] };
}

export function sides({ servers }: State, slot: Slot): [own: Server, peer: Server] {
  return [servers[slot], servers[peerOf(slot)]];
}

export const isGone = ({ spec, hasFinalizer }: State) => spec.isDeleted && !hasFinalizer;

export function selects(route: Route, slot: Slot, { presence }: Server): boolean {
  return (presence === 'present' || presence === 'terminating') && (route === slot || typeof route === 'string');
}

export const isForReaders = ({ isGroup }: State, service: number) => isGroup && service === 1;

export function selectsFollower(route: Route, slot: Slot, { follower }: Server): boolean {
  return route === 'primary' ? slot === 0 : follower !== 'absent' && (route === slot || typeof route === 'string');
}

/** Whether writers are led to it. */
export function isRouted(state: State, slot: Slot): boolean {
  return state.services.some((route, i) => !isForReaders(state, i) && selects(route, slot, state.servers[slot]));
}

/** Makes the requests in flight fail that depend on something which has just changed. */
export function invalidate(state: State, dependsOnIt: (request: Request) => boolean): void {
  const spoil = (requests: readonly Request[]) =>
    requests.some(dependsOnIt)
      ? requests.map((request) => (dependsOnIt(request) ? { ...request, isVoid: true } : request))
      : requests;
  state.pending = spoil(state.pending);
  state.lateRequests = spoil(state.lateRequests);
}

const bits = (...flags: boolean[]) => flags.reduce((sum, flag) => 2 * sum + Number(flag), 0);

const serverKey = (one: Server) =>
  `${one.presence[0]}${one.follower[0]}${one.claim[0]}${one.role[0]}${one.link[0]}${one.life},${bits(one.isUp, one.isBroken, one.isNewer, one.isFull, one.isLevel, one.isMarked, one.isEmpty, one.tookWrites, one.hasClients, one.wasDeletedAsOnlyCopy)}`;
const specKey = (spec: Spec | undefined) =>
  spec ? `${spec.state[0]}${bits(spec.keepName, spec.deleteVolumes, spec.isDeleted)}` : '';
const requestKey = ({ type, slot, service, route, record, isFailure, isGuarded, isVoid, clearsError }: Request) =>
  isVoid
    ? `${type}?`
    : `${type}${slot ?? ''}${service ?? ''}${route ?? ''}${record ?? ''}.${bits(!isFailure, !isGuarded, !clearsError)}`;

export const requestsKey = (requests: readonly Request[]) => requests.map(requestKey).join();

/** All that the leader can see or remember, and so all that its decision depends on. */
export function visibleKey(state: State): string {
  const { servers, services, record, staleSpec, spec, error, mirror } = state;
  const flags = bits(
    ...state.links,
    state.hasLockAnnotations,
    state.sharesHistory,
    state.hasFinalizer,
    state.isGroup,
    state.isGroup && state.hasFailed,
    state.isStalled,
    error !== 'none',
  );
  return `${serverKey(servers[0])}${serverKey(servers[1])}|${services}|${specKey(staleSpec ?? spec)}|${record}|${flags}${mirror[0]}`;
}

export function keyOf(state: State): string {
  const { pending, lateRequests, staleSpec, spec, error, faults, restarts, edits } = state;
  const rest = `${staleSpec ? specKey(spec) : ''}${error[0]}${bits(state.hasFailed, state.hasCause, state.hasDeletedUnasked)}${faults}${restarts}${edits}`;
  return [visibleKey(state), requestsKey(pending), requestsKey(lateRequests), rest].join('|');
}
