import { compareText } from '../../src/base/wording.js';

export interface PodState {
  owner: 'ours' | 'other' | 'none';
  isMatching: boolean;
  phase: 'Running' | 'Failed';
  isTerminating: boolean;
}

/** All that anyone holds of one pod. */
export interface Entry {
  /** Only for traces, so that states which differ in names alone are one. */
  name: string;
  /** In the API server. */
  live: PodState | undefined;
  isReady: boolean;
  /** In the controller's informer cache. */
  cached: PodState | 'unseen' | undefined;
  /** Its part in the sync under way. */
  task: 'none' | 'adopt' | 'release' | 'count' | 'delete';
  /** The controller expects to see it deleted. */
  isAwaited: boolean;
}

interface Spec {
  replicas: number;
  generation: number;
}

export interface State {
  entries: Entry[];
  spec: Spec;
  cachedSpec: Spec;
  observedGeneration: number;
  /** `mayManage` says that the expectations were met when it began. */
  sync: { step: 'claim' | 'manage'; spec: Spec; mayManage: boolean; creates: number } | undefined;
  /** How many creations the controller expects to see. */
  expected: number;
  faults: number;
  /** How many names have been given out. */
  named: number;
}

export type Happening = [label: string, change: (next: State) => void];

export const NEW_POD: PodState = { owner: 'ours', isMatching: true, phase: 'Running', isTerminating: false };

export function podKey(pod: PodState | 'unseen' | undefined): string {
  if (typeof pod !== 'object') return pod ?? 'gone';
  return `${pod.owner}${+pod.isMatching}${pod.phase[0]}${+pod.isTerminating}`;
}

function entryKey({ live, isReady, cached, task, isAwaited }: Entry): string {
  return `${podKey(live)}${+isReady}${podKey(cached)}${task}${+isAwaited}`;
}

const specKey = ({ replicas, generation }: Spec) => `${replicas}.${generation}`;

export function keyOf({ entries, spec, cachedSpec, observedGeneration, sync, expected, faults }: State): string {
  const syncing = sync ? `${sync.step}${specKey(sync.spec)}${+sync.mayManage}${sync.creates}` : '';
  return `${entries.map(entryKey)} ${specKey(spec)} ${specKey(cachedSpec)} ${observedGeneration} ${syncing} ${expected} ${faults}`;
}

export function after(state: State, change: Happening[1]): State {
  const next = {
    ...state,
    entries: state.entries.map((entry) => ({ ...entry })),
    sync: state.sync && { ...state.sync },
  };
  change(next);
  next.entries = next.entries
    .filter(({ live, cached, task, isAwaited }) => live || cached !== undefined || task !== 'none' || isAwaited)
    .map((entry) => ({ entry, key: entryKey(entry) }))
    .sort((a, b) => compareText(a.key, b.key))
    .map(({ entry }) => entry);
  return next;
}

/** A happening that concerns one pod. */
export function about({ name }: Entry, label: string, change: (entry: Entry, next: State) => void): Happening {
  const findAndChange = (next: State) => {
    for (const entry of next.entries.filter((one) => one.name === name)) change(entry, next);
  };
  return [label, findAndChange];
}

export function edit(entry: Entry, change: Partial<PodState>): void {
  entry.live &&= { ...entry.live, ...change };
}

export function addPod(next: State, live: PodState): void {
  const name = `web-${++next.named}`;
  next.entries.push({ name, live, isReady: false, cached: 'unseen', task: 'none', isAwaited: false });
}
