import { judge } from '../../src/verdict/judge.js';
import type { Model, Move } from '../model.js';
import { REPLICA_SET, type ReplicaSetFacts } from '../properties.js';
import { clock, controller, type Flaws, informer, mishaps } from './controller.js';
import { NOW, type Objects, objectsOf } from './objects.js';
import { about, addPod, after, type Entry, edit, type Happening, keyOf, NEW_POD, podKey, type State } from './state.js';

export interface Scenario extends Flaws {
  replicas: number;
  /** It may be scaled to anything from 0 to this. */
  maxReplicas: number;
  faults: number;
  /** How many pods there can be at once. */
  room: number;
  /** For faulty variants. */
  isComplete?: (objects: Objects) => boolean;
}

export function isJudgedComplete({ replicaSet, pods }: Objects): boolean {
  return judge({ workload: replicaSet, pods, now: NOW }).outcome === 'complete';
}

function kubelet(entry: Entry): Happening[] {
  const { name, live, isReady } = entry;
  if (live?.isTerminating)
    return [about(entry, `${name} is gone`, (own) => Object.assign(own, { live: undefined, isReady: false }))];
  if (live?.phase !== 'Running' || isReady) return [];
  return [about(entry, `${name} gets ready`, (own) => Object.assign(own, { isReady: true }))];
}

function podFaults(entry: Entry): Happening[] {
  const { name, live } = entry;
  if (!live || live.isTerminating) return [];
  const { isMatching, owner, phase } = live;
  const finish = (own: Entry) => Object.assign(own, { live: { ...live, phase: 'Failed' }, isReady: false });
  const handTo = (to: typeof owner, label: string) => about(entry, label, (own) => edit(own, { owner: to }));
  return [
    about(entry, `${name} is deleted`, (own) => edit(own, { isTerminating: true })),
    about(entry, `${name} ${isMatching ? 'loses' : 'gets'} the label`, (own) => edit(own, { isMatching: !isMatching })),
    ...(phase === 'Running' ? [about(entry, `${name} is evicted, and stays as Failed`, finish)] : []),
    owner === 'none' ? handTo('other', `another owner adopts ${name}`) : handTo('none', `${name} is orphaned`),
  ];
}

function describePod({ name, live, isReady }: Entry): string[] {
  if (!live) return [];
  const traits = [
    live.phase === 'Failed' ? 'finished' : isReady ? 'ready' : 'starting',
    ...(live.isTerminating ? ['terminating'] : []),
    ...(live.isMatching ? [] : ['without the label']),
    ...{ ours: [], none: ['an orphan'], other: ["another owner's"] }[live.owner],
  ];
  return [`${name} is ${traits.join(', ')}`];
}

export class ReplicaSetModel implements Model<State, ReplicaSetFacts> {
  readonly fair = ['controller', 'informer', 'kubelet', 'clock'];
  readonly properties = REPLICA_SET;
  readonly key = keyOf;
  readonly initial: State;
  readonly #facts = new Map<string, ReplicaSetFacts>();

  constructor(private readonly scenario: Scenario) {
    const { replicas, faults } = scenario;
    const spec = { replicas, generation: 1 };
    const controllerState = { cachedSpec: spec, observedGeneration: 0, sync: undefined, expected: 0 };
    this.initial = { entries: [], spec, ...controllerState, faults, named: 0 };
  }

  moves(state: State): Move<State>[] {
    const by = (actor: string, happenings: readonly Happening[], from = state) =>
      happenings.map(([label, change]) => ({ actor, label, to: after(from, change) }));
    return [
      ...by('controller', controller(state, this.scenario.room, this.scenario)),
      ...by('informer', informer(state)),
      ...by('kubelet', state.entries.flatMap(kubelet)),
      ...by('clock', clock(state)),
      ...(state.faults > 0 ? by('fault', this.#faults(state), { ...state, faults: state.faults - 1 }) : []),
    ];
  }

  facts(state: State): ReplicaSetFacts {
    const { entries, spec, observedGeneration } = state;
    const pods = entries.flatMap(({ live, isReady }) => (live ? podKey(live) + isReady : []));
    const key = `${pods} ${spec.replicas} ${spec.generation} ${observedGeneration}`;
    const known = this.#facts.get(key);
    if (known) return known;
    const { isComplete = isJudgedComplete } = this.scenario;
    const objects = objectsOf(state);
    const facts = { ...objects, isReportedComplete: isComplete(objects) };
    this.#facts.set(key, facts);
    return facts;
  }

  describe({ entries, spec }: State): string {
    const pods = entries.flatMap(describePod).sort();
    return [`replicas is ${spec.replicas}`, ...(pods.length > 0 ? pods : ['there are no pods'])].join('; ');
  }

  #faults(state: State): Happening[] {
    const { maxReplicas, room } = this.scenario;
    const { entries, spec, named } = state;
    const scales = Array.from({ length: maxReplicas + 1 }, (_, replicas) => replicas)
      .filter((replicas) => replicas !== spec.replicas)
      .map(
        (replicas): Happening => [
          `it is scaled to ${replicas}`,
          (next) => Object.assign(next, { spec: { replicas, generation: spec.generation + 1 } }),
        ],
      );
    const strangers: Happening[] = [
      [`someone creates the orphan web-${named + 1}`, (next) => addPod(next, { ...NEW_POD, owner: 'none' })],
      [`another owner creates web-${named + 1}`, (next) => addPod(next, { ...NEW_POD, owner: 'other' })],
    ];
    return [
      ...entries.flatMap(podFaults),
      ...scales,
      ...(entries.length < room ? strangers : []),
      ...mishaps(state, room),
    ];
  }
}
