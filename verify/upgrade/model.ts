import { step as realStep } from '../../src/upgrade/step/step.js';
import type { Action, Observed } from '../../src/upgrade/step/types.js';
import type { Model, Move } from '../model.js';
import { UPGRADE, type UpgradeFacts } from '../properties.js';
import { changeUpgrade, connectClients, isForServer, kubelet, perform as realPerform } from './cluster.js';
import type { Engine, Happening } from './engine.js';
import { age, type Fault, faults, wishes } from './faults.js';
import { Leader } from './leader.js';
import {
  draft,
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
  slotOf,
} from './state.js';

export interface Scenario {
  engine: Engine;
  kinds: readonly Fault[];
  faults: number;
  restarts: number;
  wishes: number;
  /** Hosted by the operator, and not by the command. */
  isTended: boolean;
  /** These are for faulty variants. */
  step?: (observed: Observed) => Action;
  perform?: typeof realPerform;
  /** The wish can still be changed once the commit has begun. */
  isWishFree?: boolean;
}

function describeRequest({ type, slot, service, route, isVoid }: Request): string {
  if (isVoid) return `${type} fails, since the world has moved on`;
  if (type === 'route')
    return `route Service ${service} to ${typeof route === 'number' ? NAMES[route] : 'its own selector'}`;
  return slot === undefined ? type : `${type} ${NAMES[slot]}`;
}

export class UpgradeModel implements Model<State, UpgradeFacts> {
  readonly fair = ['leader', 'kubelet', 'servers', 'clock'];
  readonly properties = UPGRADE;
  readonly key = keyOf;
  readonly initial: State;
  readonly #records = new Records();
  readonly #leader: Leader;

  constructor(private readonly scenario: Scenario) {
    const { engine, step = realStep, isTended, faults, restarts, wishes } = scenario;
    this.#leader = new Leader(step, engine, this.#records, isTended);
    const holding = { isFull: true, isLevel: true, isEmpty: false, tookWrites: true, hasClients: true };
    this.initial = {
      servers: [{ ...NO_SERVER, ...holding, presence: 'present', isUp: true, isNewer: false, claim: 'own' }, NO_SERVER],
      services: ['original', 'original'],
      hasLinks: false,
      hasMarks: false,
      areKin: false,
      wish: { state: 'Switched', keepName: false, isDeleted: false },
      record: this.#records.numberOf({ stage: 'Checking' }),
      hasFinalizer: false,
      hasFailed: false,
      pending: [],
      ghost: [],
      staleWish: undefined,
      error: 'none',
      isStalled: false,
      mirror: 'none',
      hasCause: false,
      faults,
      restarts,
      wishes,
    };
  }

  moves(state: State): Move<State>[] {
    const { engine, kinds, isWishFree } = this.scenario;
    const moves: Move<State>[] = [];
    const add = (actor: string, happenings: readonly Happening[], budget?: 'faults' | 'wishes') => {
      for (const [label, change] of happenings) {
        const to = draft(state);
        change(to);
        if (budget) to[budget]--;
        connectClients(to);
        moves.push({ actor, label, to });
      }
    };
    const [pods, servers] = [kubelet(state), engine.progress(state)];
    add('leader', this.#lead(state));
    add('kubelet', pods);
    add('servers', servers);
    add('clock', this.#clock(state, pods.length + servers.length === 0));
    for (const slot of SLOTS) {
      const server = state.servers[slot];
      if (server.hasClients && (engine.admits?.(server) ?? server.role === 'open'))
        add('client', engine.writes(state, slot));
    }
    add('former leader', this.#send(state, 'ghost'));
    if (state.wishes > 0) {
      const isFinal = state.wish.state === 'Committed' || state.wish.state === 'RolledBack';
      const { handover, stage } = this.#records.get(state.record);
      const isFrozen =
        stage === 'Committing'
          ? !isWishFree
          : (isFinal && !this.#isRefused(state)) || stage === 'Committed' || stage === 'RolledBack';
      add('user', wishes(state, isFrozen, handover !== undefined), 'wishes');
    }
    if (state.faults > 0)
      add('fault', [...faults(state, kinds, engine, this.#records), ...this.#mishaps(state)], 'faults');
    return moves;
  }

  facts(state: State): UpgradeFacts {
    const { engine } = this.scenario;
    const record = this.#records.get(state.record);
    const { wish, servers, services } = state;
    const phase = record.isSecond && record.stage === 'RolledBack' ? 'Committed' : record.stage;
    const decision =
      state.pending.length === 0 && !state.staleWish && !isGone(state) ? this.#leader.decide(state) : undefined;
    const isFinished = phase === 'Committed' || phase === 'RolledBack' || decision?.action.type === 'sweep';
    const isMet = phase === wish.state || (phase === 'Switched' && wish.state === 'Prepared');
    const isGreenWished = wish.state === 'Prepared' ? phase === 'Switched' : wish.state !== 'RolledBack';
    const wishedSlot = wish.keepName || !isGreenWished ? 0 : 1;
    const isOneLeft =
      servers.filter(({ presence }) => presence === 'present' || presence === 'terminating').length === 1;
    const isLeftLocked = (phase === 'Committed' || phase === 'RolledBack') && (state.hasLinks || state.hasMarks);
    return {
      sides: SLOTS.map((slot) => ({
        hasItsPods: servers[slot].isUp,
        hasEveryWrite: engine.hasEveryWrite(state, slot),
        wasDeletedAsOnlyCopy: servers[slot].wasDeletedAsOnlyCopy,
        acceptsWrites: servers[slot].isUp && (servers[slot].role === 'open' || servers[slot].role === 'paused'),
        isReachable: servers[slot].hasClients || isRouted(state, slot),
        isWishedFor: wish.isDeleted || state.hasFailed || slot === wishedSlot,
      })),
      selected: services.map((route) =>
        route === 'reset' ? 1 : SLOTS.filter((slot) => selects(route, slot, servers[slot])).length,
      ),
      isDone: wish.isDeleted ? isGone(state) : isFinished ? isOneLeft && !isLeftLocked : isMet,
      isReportedComplete: Boolean(decision?.isReady) && !wish.isDeleted,
      hasDeclined: state.hasFailed || this.#isRefused(state),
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
      `${record.stage}, wished ${state.wish.state}`,
      ...sides,
      `the Services lead to ${routes.join(' and ')}`,
    ].join('; ');
  }

  #isRefused(state: State): boolean {
    if (isGone(state) || state.staleWish || this.#records.get(state.record).stage !== 'Switched') return false;
    const { action } = this.#leader.decide(state);
    return action.type === 'wait' && action.refusal !== undefined;
  }

  /** It looks and decides in one move, and makes each request in another, so every decision can be stale when acted on. */
  #lead(state: State): Happening[] {
    if (state.pending.length > 0) return this.#send(state, 'pending');
    if (isGone(state)) return [];
    const { label, requests, action } = this.#leader.decide(state);
    const look = (next: State) => {
      next.pending = requests;
      if (next.staleWish) changeUpgrade(next);
      if (action.type === 'wait') next.staleWish = undefined;
      // A new leader first ends the former one's connections to the servers.
      next.ghost = next.ghost.filter((request) => !isForServer(request) || this.scenario.engine.outlasts(request));
      // No one would be left to repair what a request does that arrives after the end.
      if (action.type === 'sweep' || action.type === 'release') next.ghost = [];
    };
    return [[`decides to ${label}`, look]];
  }

  #send(state: State, queue: 'pending' | 'ghost'): Happening[] {
    const [request, ...rest] = state[queue];
    if (!request) return [];
    const { engine, perform = realPerform } = this.scenario;
    const after = draft(state);
    after[queue] = rest;
    const outcome = request.isVoid ? 'failed' : perform(request, after, engine);
    if (outcome !== 'done') after[queue] = [];
    if (queue === 'ghost') after.mirror = after.mirror === 'none' ? 'none' : state.mirror;
    else if (outcome === 'failed' && request.isVoid && !isForServer(request)) after.staleWish = undefined;
    else if (outcome === 'failed') after.error = request.isVoid ? 'passing' : 'lasting';
    else if (rest.length === 0 && after.error !== 'none')
      after.error = request.type === 'record' || this.#records.get(state.record).handover ? 'passing' : 'none';
    return [[describeRequest(request), (next) => Object.assign(next, after)]];
  }

  #mishaps(state: State): Happening[] {
    const [request] = state.pending;
    if (!request || request.isVoid || !this.scenario.kinds.includes('request')) return [];
    const giveUp = (next: State) => Object.assign(next, { pending: [], error: 'passing' });
    const lostReplies = this.#send(state, 'pending').map(
      ([label, change]): Happening => [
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
  #clock(state: State, isQuiet: boolean): Happening[] {
    const paused = SLOTS.find((slot) => state.servers[slot].role === 'paused');
    if (paused !== undefined && !state.pending.some(({ type }) => type === 'drain' || type === 'seal'))
      return [
        [`the pause of ${NAMES[paused]} runs out`, (next) => Object.assign(next.servers[paused], { role: 'open' })],
      ];
    if (isGone(state)) return [];
    const action = state.pending.length === 0 ? this.#leader.decide(state).action : undefined;
    const isWaiting = action?.type === 'wait';
    if (!isWaiting && state.error !== 'lasting') return [];
    const mayAge = isQuiet || !this.#records.get(state.record).handover;
    if (mayAge && this.#records.aged(state.record) !== state.record)
      return [['some seconds pass', (next) => age(next, this.#records)]];
    if (isWaiting && state.error !== 'none')
      return [['the error is forgotten', (next) => Object.assign(next, { error: 'none' })]];
    if (!isQuiet || state.isStalled || (action?.type === 'wait' && action.isAtRest)) return [];
    return [['ten minutes pass', (next) => Object.assign(next, { isStalled: true })]];
  }
}
