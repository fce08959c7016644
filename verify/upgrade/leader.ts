import type { Colour, UpgradeRecord } from '../../src/upgrade/resource/record.js';
import { statusOf } from '../../src/upgrade/step/status.js';
import type { Action, Observed, SideState } from '../../src/upgrade/step/types.js';
import type { Engine, Plan } from './engine.js';
import { NAMES, NOW, type Records, type Request, type Slot, type State, sightKey, slotOf } from './state.js';

export interface Decision {
  action: Action;
  label: string;
  requests: Request[];
  /** Whether the status that follows has the condition Ready. */
  isReady: boolean;
}

const LIMITS = { grace: 60_000, progressDeadline: 600_000 };
const side = (slot: Slot) => ({ name: NAMES[slot], claimTemplates: [] });

function labelOf(action: Action): string {
  if (action.type === 'wait') return `${action.isAtRest ? 'rest' : 'wait'}: ${action.message}`;
  if (action.type === 'record')
    return `record ${[action.record.stage, action.record.handover?.stage ?? []].flat().join(', ')}`;
  const { to, side, staying } = action as Partial<Record<'to' | 'side' | 'staying', string>>;
  return [action.type, to && `to ${to}`, side, staying && `for ${staying}`].filter(Boolean).join(' ');
}

/** The reconciler: it shows the world to `step`, and turns the action into requests. */
export class Leader {
  readonly #decisions = new Map<string, Decision>();

  constructor(
    private readonly step: (observed: Observed) => Action,
    private readonly engine: Engine,
    private readonly records: Records,
    private readonly isTended: boolean,
  ) {}

  decide(state: State): Decision {
    const key = sightKey(state);
    const decision = this.#decisions.get(key) ?? this.#decide(state);
    this.#decisions.set(key, decision);
    return decision;
  }

  #decide(state: State): Decision {
    const observed = this.#observe(state);
    const action = this.step(observed);
    const { requests, learned } = this.#plan(action, state, observed.record);
    const written = action.type === 'record' ? action.record : action.type === 'wait' ? undefined : action.next;
    const next = (written || learned) && { ...(written ?? observed.record), ...learned };
    const isFailure = action.type === 'record' && action.failure !== undefined;
    const recording = next ? [{ type: 'record', record: this.records.numberOf(next), isFailure }] : [];
    return {
      action,
      label: labelOf(action),
      requests: [...requests, ...recording],
      isReady: this.#isReady(observed, action),
    };
  }

  /** A finished Upgrade is not looked at again, so what counts for one is the look that finished it. */
  #isReady(observed: Observed, action: Action): boolean {
    const isFinished = ['Committed', 'RolledBack'].includes(observed.record.stage);
    // One that ends in its preflight has not looked at blue, and changed nothing of it.
    if (action.type === 'sweep') return !observed.isDeleted && observed.record.stage !== 'Checking';
    if (action.type !== 'wait' || isFinished) return false;
    const upgrade = {
      apiVersion: '',
      kind: '',
      metadata: { name: '', namespace: '' },
      spec: { driver: 'redis', ...observed.wish },
    } as const;
    const { conditions = [] } = statusOf(upgrade, observed, { record: observed.record, outlook: action, warnings: [] });
    return conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
  }

  #observe(state: State): Observed {
    const record = this.records.get(state.record);
    const { state: wished, keepName, isDeleted } = state.staleWish ?? state.wish;
    const exists = (colour: Colour) =>
      ['present', 'terminating'].includes(state.servers[slotOf(record, colour)].presence);
    const sideState = (colour: Colour): SideState => {
      const slot = slotOf(record, colour);
      const { presence, isUp, claim } = state.servers[slot];
      const view = isUp && record.done?.includes('provision') ? this.engine.view(state, record, slot) : undefined;
      const health = isUp ? 'complete' : 'starting';
      const unseen = view ? undefined : 'it is down';
      return {
        presence,
        hasPods: exists(colour),
        hasClaims: claim !== 'none',
        health,
        summary: health,
        causes: [],
        view,
        unseen,
      };
    };
    return {
      now: NOW,
      wish: { state: wished, force: false, keepName, deleteVolumes: keepName },
      isDeleted,
      hasFinalizer: state.hasFinalizer,
      isTended: this.isTended,
      record,
      blue: sideState('blue'),
      green: sideState('green'),
      services: (record.blue ? state.services : []).map((route, i) => ({
        name: String(i),
        takesClients: true,
        leadsTo: {
          blue: exists('blue') && route === slotOf(record, 'blue'),
          green: exists('green') && route === slotOf(record, 'green'),
          original: typeof route === 'string',
        },
        canLeadTo: { blue: exists('blue'), green: exists('green'), original: true },
      })),
      newServices: [],
      hasLinks: state.hasLinks,
      lacksMarks: !state.hasMarks,
      stalledFor: state.isStalled ? LIMITS.progressDeadline + 1 : 0,
      lastError: state.error === 'none' ? undefined : 'a request failed',
      limits: LIMITS,
    };
  }

  #plan(action: Action, state: State, record: UpgradeRecord): Plan {
    const at = (colour: Colour) => slotOf(record, colour);
    switch (action.type) {
      case 'wait':
      case 'record':
      case 'saveHome':
      case 'compare':
        return { requests: [] };
      case 'hold':
      case 'release':
      case 'sweep':
        return { requests: [{ type: action.type }] };
      case 'mark':
        return { requests: [{ type: 'annotate' }] };
      case 'preflight':
        return {
          requests: [{ type: 'make links' }],
          learned: { blue: side(0), green: side(1), needsTidy: this.engine.needsTidy },
        };
      case 'provision':
        return {
          requests: [
            { type: 'make links' },
            ...(record.done?.includes('provision') ? [] : [{ type: 'create', slot: at('green') }]),
          ],
        };
      case 'route': {
        const route = action.to === 'original' ? action.to : at(action.to);
        return { requests: action.services.map((name) => ({ type: 'route', service: Number(name), route })) };
      }
      case 'touch':
        return { requests: state.services.map((_, service) => ({ type: 'touch', service })) };
      case 'deleteClaims':
        return { requests: [{ type: 'delete claims', slot: at('blue') }] };
      case 'retire':
      case 'evict':
        return { requests: [{ type: action.type, slot: at(action.side) }] };
      case 'seal':
      case 'open':
        return this.engine.plan(action.type, at(action.side), state, record);
      case 'tidy':
        return this.engine.plan(action.type, at(action.staying), state, record);
      default:
        return this.engine.plan(action.type, at(action.to), state, record);
    }
  }
}
