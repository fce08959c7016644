import { isFinal } from '../../src/locks/upgrade-objects.js';
import { switchoverIn } from '../../src/upgrade/resource/record.js';
import { step as realStep } from '../../src/upgrade/step/step.js';
import type { Action, Observed } from '../../src/upgrade/step/types.js';
import { explore } from '../explore.js';
import type { Model, Move, Result } from '../model.js';
import { UPGRADE, type UpgradeFacts } from '../properties.js';
import { changeUpgrade, connectClients, followersOf, isForServer, kubelet, perform as realPerform } from './cluster.js';
import type { Engine, Transition } from './engine.js';
import { age, type Fault, faults, specEdits } from './faults.js';
import type { FailureKind } from './pass.js';
import { Passes } from './passes.js';
import type { Slot } from './state.js';
import {
  draft,
  isForReaders,
  isGone,
  isRouted,
  keyOf,
  NAMES,
  NO_SERVER,
  Records,
  type Request,
  SLOTS,
  type State,
  selects,
  selectsFollower,
  slotOf,
} from './state.js';

export interface Scenario {
  engine: Engine;
  kinds: readonly Fault[];
  faults: number;
  restarts: number;
  edits: number;
  /** Hosted by the operator, and not by the command. */
  isOperator: boolean;
  /** Each side has a StatefulSet of replicas. */
  isGroup?: boolean;
  /** These are for faulty variants. */
  step?: (observed: Observed) => Action;
  perform?: typeof realPerform;
  /** The spec can still be changed once the commit has begun. */
  isSpecFree?: boolean;
}

function describeRequest({ type, slot, service, route, isVoid }: Request): string {
  if (isVoid) return `${type} fails, since the world has moved on`;
  if (type === 'route')
    return `route Service ${service} to ${typeof route === 'number' ? NAMES[route] : 'its own selector'}`;
  return slot === undefined ? type : `${type} ${NAMES[slot]}`;
}

export function passesFor({ engine, step = realStep, isOperator }: Scenario): Passes {
  return new Passes({ engine, step, isOperator, records: new Records() });
}

function describeAction(action: Action | undefined): string {
  if (action?.type === 'wait') return `${action.isIdle ? 'idle' : 'wait'}: ${action.message}`;
  if (action?.type === 'record')
    return `record ${[action.record.stage, switchoverIn(action.record)?.stage ?? []].flat().join(', ')}`;
  const { to, side, staying } = action as Partial<Record<'to' | 'side' | 'staying', string>>;
  return [action?.type, to && `to ${to}`, side, staying && `for ${staying}`].filter(Boolean).join(' ');
}

export function exploreUpgrades(scenario: Scenario, passes?: Passes): Promise<Result> {
  return explore(new UpgradeModel(scenario, passes));
}

class UpgradeModel implements Model<State, UpgradeFacts> {
  readonly fair = ['leader', 'kubelet', 'servers', 'clock'];
  readonly properties = UPGRADE;
  readonly key = keyOf;
  readonly initial: State;
  readonly #records: Records;
  readonly #passes: Passes;

  /** Scenarios with the same engine, host and `step` may share their passes. */
  constructor(
    private readonly scenario: Scenario,
    passes = passesFor(scenario),
  ) {
    const { faults, restarts, edits, isGroup = false } = scenario;
    this.#passes = passes;
    this.#records = passes.records;
    const holding = { isFull: true, isLevel: true, isEmpty: false, tookWrites: true, hasClients: true };
    this.initial = {
      isGroup,
      servers: [
        {
          ...NO_SERVER,
          ...holding,
          follower: isGroup ? 'up' : 'absent',
          presence: 'present',
          isUp: true,
          isNewer: false,
          claim: 'own',
        },
        NO_SERVER,
      ],
      services: ['original', 'original'],
      links: [false, false],
      hasLockAnnotations: false,
      sharesHistory: false,
      spec: { state: 'Switched', keepName: false, deleteVolumes: false, isDeleted: false },
      record: this.#records.numberOf({ stage: 'Checking' }),
      hasFinalizer: false,
      hasFailed: false,
      pending: [],
      lateRequests: [],
      staleSpec: undefined,
      error: 'none',
      isStalled: false,
      mirror: 'none',
      hasCause: false,
      hasDeletedUnasked: false,
      faults,
      restarts,
      edits,
    };
  }

  async prepare(state: State): Promise<void> {
    if (isGone(state) && state.pending.length === 0) return;
    if (state.pending.length === 0 || this.#mayBeRefused(state)) await this.#passes.prepare(state);
    const [request] = state.pending;
    const { engine, perform = realPerform } = this.scenario;
    if (request?.isVoid) await this.#passes.prepareFailure(state, 'conflict');
    else if (request && perform(request, draft(state), engine) === 'failed')
      await this.#passes.prepareFailure(state, 'rejection');
    if (this.#mayMeetOutage(state)) await this.#passes.prepareFailure(state, 'outage');
  }

  moves(state: State): Move<State>[] {
    const { engine, kinds, isSpecFree } = this.scenario;
    const moves: Move<State>[] = [];
    const add = (actor: string, transitions: readonly Transition[], budget?: 'faults' | 'edits') => {
      for (const [label, change] of transitions) {
        const to = draft(state);
        change(to);
        if (budget) to[budget]--;
        connectClients(to);
        moves.push({ actor, label, to });
      }
    };
    const [pods, servers] = [[...kubelet(state), ...followersOf(state, engine)], engine.progress(state)];
    add('leader', this.#lead(state));
    add('kubelet', pods);
    add('servers', servers);
    add('clock', this.#clock(state, pods.length + servers.length === 0));
    for (const slot of SLOTS) {
      const server = state.servers[slot];
      if (server.hasClients && (engine.admits?.(server) ?? server.role === 'open'))
        add('client', engine.writes(state, slot));
    }
    add('former leader', this.#send(state, 'lateRequests'));
    if (state.edits > 0) {
      const isEnding = state.spec.state === 'Committed' || state.spec.state === 'RolledBack';
      const record = this.#records.get(state.record);
      const { stage } = record;
      const isFrozen = stage === 'Committing' ? !isSpecFree : (isEnding && !this.#isRefused(state)) || isFinal(stage);
      add('user', specEdits(state, isFrozen, switchoverIn(record) !== undefined), 'edits');
    }
    if (state.faults > 0)
      add('fault', [...faults(state, kinds, engine, this.#records), ...this.#outages(state)], 'faults');
    return moves;
  }

  facts(state: State): UpgradeFacts {
    const { engine } = this.scenario;
    const record = this.#records.get(state.record);
    const { spec, servers, services } = state;
    const phase = record.isRenaming && record.stage === 'RolledBack' ? 'Committed' : record.stage;
    const decision =
      state.pending.length === 0 && !state.staleSpec && !isGone(state) ? this.#passes.at(state) : undefined;
    const isEnding = decision?.action?.type === 'deleteLeftovers';
    // A finished Upgrade is not looked at again, so what counts is the look that finished it. One that ends in its
    // preflight has changed nothing of blue.
    const isReady = isEnding ? record.stage !== 'Checking' : decision?.isReady && !isFinal(phase);
    const isFinished = isFinal(phase) || isEnding;
    const isMet = phase === spec.state || (phase === 'Switched' && spec.state === 'Prepared');
    const isGreenDesired = spec.state === 'Prepared' ? phase === 'Switched' : spec.state !== 'RolledBack';
    const desiredSlot = spec.keepName || !isGreenDesired ? 0 : 1;
    const isOneLeft =
      servers.filter(
        ({ presence, follower }) => presence === 'present' || presence === 'terminating' || follower !== 'absent',
      ).length === 1;
    const isLeftLocked = isFinal(phase) && (state.links.includes(true) || state.hasLockAnnotations);
    const keepsClaim = phase === 'Committed' && spec.deleteVolumes && !spec.keepName && servers[0].claim !== 'none';
    const readers = state.isGroup ? services[1] : undefined;
    const answers = (slot: Slot) =>
      readers === 'primary' ? servers[slot].presence === 'present' : servers[slot].follower === 'up';
    return {
      sides: SLOTS.map((slot) => ({
        hasItsPods: servers[slot].isUp,
        hasEveryWrite: engine.hasEveryWrite(state, slot),
        wasDeletedAsOnlyCopy: servers[slot].wasDeletedAsOnlyCopy,
        acceptsWrites: servers[slot].isUp && (servers[slot].role === 'open' || servers[slot].role === 'paused'),
        isReachable: servers[slot].hasClients || isRouted(state, slot),
        isDesired: spec.isDeleted || state.hasFailed || slot === desiredSlot,
      })),
      selected: services.map((route, i) =>
        route === 'reset'
          ? 1
          : SLOTS.filter((slot) => (isForReaders(state, i) ? selectsFollower : selects)(route, slot, servers[slot]))
              .length,
      ),
      servesReaders:
        readers === undefined || SLOTS.some((slot) => selectsFollower(readers, slot, servers[slot]) && answers(slot)),
      leavesJunk:
        state.isGroup &&
        phase === 'RolledBack' &&
        !spec.isDeleted &&
        (state.hasFailed || spec.deleteVolumes) &&
        servers[1].claim === 'own',
      isDone: spec.isDeleted ? isGone(state) : isFinished ? isOneLeft && !isLeftLocked && !keepsClaim : isMet,
      isReportedComplete: Boolean(isReady) && !spec.isDeleted,
      hasDeclined: state.hasFailed || (phase === 'Refused' && !isLeftLocked) || this.#isRefused(state),
      hasDeletedUnasked: state.hasDeletedUnasked,
      hasCause: state.hasCause,
    };
  }

  describe(state: State): string {
    const record = this.#records.get(state.record);
    const sides = (['blue', 'green'] as const).map((colour) => {
      const slot = slotOf(record, colour);
      const { presence, isUp, role, hasClients } = state.servers[slot];
      const data = this.scenario.engine.hasEveryWrite(state, slot) ? 'has every write' : 'lacks writes';
      return `${colour} ${NAMES[slot]} is ${presence === 'present' ? `${isUp ? role : 'down'}, ${data}${hasClients ? ', has clients' : ''}` : presence}`;
    });
    const routes = state.services.map((route) => (typeof route === 'number' ? NAMES[route] : route));
    return [
      `${record.stage}, asked for ${state.spec.state}`,
      ...sides,
      `the Services lead to ${routes.join(' and ')}`,
    ].join('; ');
  }

  #mayBeRefused(state: State): boolean {
    return !isGone(state) && !state.staleSpec && this.#records.get(state.record).stage === 'Switched';
  }

  #isRefused(state: State): boolean {
    const action = this.#mayBeRefused(state) ? this.#passes.at(state).action : undefined;
    return action?.type === 'wait' && action.refusal !== undefined;
  }

  /** It looks and decides in one move, and makes each request in another, so every decision can be stale when acted on. */
  #lead(state: State): Transition[] {
    if (state.pending.length > 0) return this.#send(state, 'pending');
    if (isGone(state)) return [];
    const { requests, action } = this.#passes.at(state);
    const look = (next: State) => {
      next.pending = requests;
      if (next.staleSpec) changeUpgrade(next);
      if (action?.type === 'wait') next.staleSpec = undefined;
      // A new leader first ends the former one's connections to the servers.
      next.lateRequests = next.lateRequests.filter(
        (request) => !isForServer(request) || this.scenario.engine.outlasts(request),
      );
      // No one would be left to repair what a request does that arrives after the end.
      if (action?.type === 'deleteLeftovers' || action?.type === 'removeFinalizer') next.lateRequests = [];
    };
    return [[`decides to ${describeAction(action)}`, look]];
  }

  #send(state: State, queue: 'pending' | 'lateRequests'): Transition[] {
    const [request, ...rest] = state[queue];
    if (!request) return [];
    const { engine, perform = realPerform } = this.scenario;
    const after = draft(state);
    after[queue] = rest;
    const outcome = request.isVoid ? 'failed' : perform(request, after, engine);
    if (outcome !== 'done') after[queue] = [];
    if (queue === 'lateRequests') after.mirror = after.mirror === 'none' ? 'none' : state.mirror;
    else if (outcome === 'failed') {
      this.#fail(state, after, request.isVoid ? 'conflict' : 'rejection');
      if (request.isVoid && !isForServer(request)) after.staleSpec = undefined;
    } else if (request.clearsError) after.error = 'none';
    else if (rest.length === 0 && after.error === 'lasting') after.error = 'passing';
    return [[describeRequest(request), (next) => Object.assign(next, after)]];
  }

  /** The reconciler's next request has failed. */
  #fail(state: State, next: State, kind: FailureKind): void {
    const { requests, hasNotedError } = this.#passes.afterFailure(state, kind);
    next.pending = requests;
    if (hasNotedError) next.error = kind === 'rejection' ? 'lasting' : 'passing';
  }

  #mayMeetOutage({ pending: [request], faults }: State): boolean {
    return request !== undefined && !request.isVoid && faults > 0 && this.scenario.kinds.includes('request');
  }

  #outages(state: State): Transition[] {
    const [request] = state.pending;
    if (!request || !this.#mayMeetOutage(state)) return [];
    const giveUp = (next: State) => this.#fail(state, next, 'outage');
    const lostReplies = this.#send(state, 'pending').map(
      ([label, change]): Transition => [
        `${label} succeeds, and its reply is lost`,
        (next) => {
          change(next);
          giveUp(next);
        },
      ],
    );
    return [[`${describeRequest(request)} fails`, giveUp], ...lostReplies];
  }

  /** A time limit runs out by itself only while nothing else can happen. At any other moment that is a fault. */
  #clock(state: State, isQuiet: boolean): Transition[] {
    const paused = SLOTS.find((slot) => state.servers[slot].role === 'paused');
    if (paused !== undefined && !state.pending.some(({ type }) => type === 'drain' || type === 'seal'))
      return [
        [`the pause of ${NAMES[paused]} runs out`, (next) => Object.assign(next.servers[paused], { role: 'open' })],
      ];
    if (isGone(state)) return [];
    const action = state.pending.length === 0 ? this.#passes.at(state).action : undefined;
    const isWaiting = action?.type === 'wait';
    if (!isWaiting && state.error !== 'lasting') return [];
    const mayAge = isQuiet || !switchoverIn(this.#records.get(state.record));
    if (mayAge && this.#records.aged(state.record) !== state.record)
      return [['some seconds pass', (next) => age(next, this.#records)]];
    if (isWaiting && state.error !== 'none')
      return [['the error is forgotten', (next) => Object.assign(next, { error: 'none' })]];
    if (!isQuiet || state.isStalled || (action?.type === 'wait' && action.isIdle)) return [];
    return [['ten minutes pass', (next) => Object.assign(next, { isStalled: true })]];
  }
}
