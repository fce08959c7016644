import { about, addPod, type Entry, edit, type Happening, NEW_POD, podKey, type State } from './state.js';

// After syncReplicaSet, manageReplicas and ClaimPods in Kubernetes. It allows more than they do: a sync may start at any
// time, pods' events may overtake each other, and any pod may be chosen for deletion.

/** For faulty variants. */
export interface Flaws {
  ignoresExpectations?: boolean;
  countsFinishedPods?: boolean;
}

interface Request {
  /** What the API server does. */
  effect: Happening;
  /** What the controller does with the answer, and without one. */
  onReply: Happening[1];
  onError: Happening[1];
}

function endSync(next: State): void {
  next.sync = undefined;
  for (const entry of next.entries) entry.task = 'none';
}

function forgetExpectations(next: State): void {
  next.expected = 0;
  for (const entry of next.entries) entry.isAwaited = false;
}

const isExpecting = ({ expected, entries }: State) => expected > 0 || entries.some(({ isAwaited }) => isAwaited);
const isStale = ({ live, cached }: Entry) => podKey(live) !== podKey(cached);

function taskFor({ cached }: Entry, { countsFinishedPods }: Flaws): Entry['task'] {
  if (typeof cached !== 'object' || cached.isTerminating || cached.owner === 'other') return 'none';
  if (cached.phase === 'Failed' && !countsFinishedPods) return 'none';
  if (cached.owner === 'ours') return cached.isMatching ? 'count' : 'release';
  return cached.isMatching ? 'adopt' : 'none';
}

function choices<T>(items: readonly T[], count: number): T[][] {
  if (count === 0) return [[]];
  return items.flatMap((item, i) => choices(items.slice(i + 1), count - 1).map((rest) => [item, ...rest]));
}

/** The ways to go on once these pods are claimed. */
function plans(claimed: readonly Entry[], { spec, mayManage }: Pick<Sync, 'spec' | 'mayManage'>): Happening[] {
  const surplus = mayManage ? claimed.length - spec.replicas : 0;
  const creates = Math.max(-surplus, 0);
  return choices(claimed, Math.max(surplus, 0)).map((victims) => {
    const names = victims.map(({ name }) => name);
    const plan = (next: State) => {
      next.sync = { step: 'manage', spec, mayManage: true, creates };
      if (surplus !== 0) forgetExpectations(next);
      if (creates > 0) next.expected = creates;
      for (const entry of next.entries) {
        entry.task = names.includes(entry.name) ? 'delete' : 'none';
        entry.isAwaited ||= entry.task === 'delete';
      }
    };
    const verb = surplus > 0 ? `delete ${names.join(' and ')}` : creates > 0 ? `create ${creates}` : 'change no pod';
    return [`counts ${claimed.length} of ${spec.replicas} pods, and decides to ${verb}`, plan];
  });
}

type Sync = NonNullable<State['sync']>;

function begin(state: State, flaws: Flaws): Happening[] {
  const start = { spec: state.cachedSpec, mayManage: Boolean(flaws.ignoresExpectations) || !isExpecting(state) };
  const tasks = state.entries.map((entry) => taskFor(entry, flaws));
  if (tasks.includes('adopt') || tasks.includes('release')) {
    const claim = (next: State) => {
      next.sync = { ...start, step: 'claim', creates: 0 };
      for (const entry of next.entries) entry.task = taskFor(entry, flaws);
    };
    return [['finds pods to claim in its cache', claim]];
  }
  const claimed = state.entries.filter((_, i) => tasks[i] === 'count');
  const isSettled = !start.mayManage || claimed.length === start.spec.replicas;
  return isSettled && state.observedGeneration === start.spec.generation ? [] : plans(claimed, start);
}

function claimRequest(entry: Entry): Request {
  const { name, task, live } = entry;
  // The patch names the pod's UID and not its version, so it goes through whatever the labels are by now.
  const owner = task === 'adopt' ? 'ours' : 'none';
  const isTaken = live?.owner === 'other';
  const [, note] = about(entry, '', (own) => {
    own.task = task === 'adopt' && live ? 'count' : 'none';
  });
  return {
    effect: about(entry, `${task} ${name}`, (own) => edit(own, isTaken ? {} : { owner })),
    onReply: isTaken && task === 'adopt' ? endSync : note,
    onError: endSync,
  };
}

function deleteRequest(entry: Entry): Request {
  const note = (isInVain: boolean) =>
    about(entry, '', (own) => Object.assign(own, { task: 'none', isAwaited: own.isAwaited && !isInVain }))[1];
  return {
    effect: about(entry, `delete ${entry.name}`, (own) => edit(own, { isTerminating: true })),
    onReply: note(!entry.live),
    onError: note(true),
  };
}

function createRequest({ named }: State, sync: Sync): Request {
  return {
    effect: [`create web-${named + 1}`, (next) => addPod(next, NEW_POD)],
    onReply: (next) => Object.assign(next, { sync: { ...sync, creates: sync.creates - 1 } }),
    // The slow start skips the rest, and none of them is expected any more.
    onError: (next) =>
      Object.assign(next, { sync: { ...sync, creates: 0 }, expected: Math.max(next.expected - sync.creates, 0) }),
  };
}

function requests(state: State, room: number): Request[] {
  const { sync, entries } = state;
  if (!sync) return [];
  if (sync.step === 'claim')
    return entries.filter(({ task }) => task === 'adopt' || task === 'release').map(claimRequest);
  if (sync.creates > 0) return entries.length < room ? [createRequest(state, sync)] : [];
  const deletes = entries.filter(({ task }) => task === 'delete').map(deleteRequest);
  if (deletes.length > 0) return deletes;
  const report = (next: State) => Object.assign(next, { observedGeneration: sync.spec.generation });
  return [{ effect: ['write the status', report], onReply: endSync, onError: endSync }];
}

function inTurn(label: string, ...changes: Happening[1][]): Happening {
  const changeAll = (next: State) => {
    for (const change of changes) change(next);
  };
  return [label, changeAll];
}

/** A creation waits while there are `room` pods, which keeps a faulty controller's states finite. */
export function controller(state: State, room: number, flaws: Flaws): Happening[] {
  const { sync, entries } = state;
  if (!sync) return begin(state, flaws);
  const open = requests(state, room);
  if (sync.step === 'claim' && open.length === 0)
    return plans(
      entries.filter(({ task }) => task === 'count'),
      sync,
    );
  return open.map(({ effect: [label, effect], onReply }) => inTurn(label, effect, onReply));
}

export function mishaps(state: State, room: number): Happening[] {
  const relist = (next: State) => {
    next.cachedSpec = next.spec;
    for (const entry of next.entries) entry.cached = entry.live;
  };
  return [
    inTurn('the controller crashes, and lists anew', endSync, forgetExpectations, relist),
    ...requests(state, room).flatMap(({ effect: [label, effect], onError }) => [
      inTurn(`${label} fails`, onError),
      inTurn(`${label} succeeds, and its reply is lost`, effect, onError),
    ]),
  ];
}

function deliver(entry: Entry, next: State): void {
  const { live, cached } = entry;
  // A pod that came and went unseen is taken for the controller's own.
  const { owner } = live ?? (typeof cached === 'object' ? cached : NEW_POD);
  if (owner === 'ours' && cached === 'unseen') next.expected = Math.max(next.expected - 1, 0);
  if (owner === 'ours' && (!live || live.isTerminating)) entry.isAwaited = false;
  entry.cached = live;
}

export function informer({ entries, spec, cachedSpec }: State): Happening[] {
  const pods = entries.filter(isStale).map((entry) => about(entry, `catches up on ${entry.name}`, deliver));
  if (spec.generation === cachedSpec.generation) return pods;
  return [...pods, ['catches up on the ReplicaSet', (next) => Object.assign(next, { cachedSpec: spec })]];
}

/** Expectations last five minutes, which is taken to be longer than a sync or the cache's lag. */
export function clock(state: State): Happening[] {
  const isInVain = isExpecting(state) && !state.sync && !state.entries.some(isStale);
  return isInVain ? [['the expectations expire', forgetExpectations]] : [];
}
