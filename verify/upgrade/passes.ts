import type { FailureKind, Pass, Setup } from './pass.js';
import { runPass } from './pass.js';
import type { Records, State } from './state.js';
import { NO_SERVER, requestsKey, SLOTS, visibleKey } from './state.js';

/** A pass takes a thousand times as long as a move, so each is run once and remembered. */
export class Passes {
  readonly #byState = new Map<string, Pass>();
  readonly #byObservation = new Map<string, Pass>();
  readonly #failed = new Map<string, Pass & { index: number }>();

  constructor(private readonly setup: Setup) {}

  get records(): Records {
    return this.setup.records;
  }

  /** What it would do now. */
  at(state: State): Pass {
    const pass = this.#byState.get(visibleKey(state));
    if (pass) return pass;
    throw new Error('no pass was prepared for this state');
  }

  prepare(state: State): Promise<void> | undefined {
    return this.#byState.has(visibleKey(state)) ? undefined : this.#run(state);
  }

  /** What it does once its next request has failed. */
  afterFailure(state: State, kind: FailureKind): Pick<Pass, 'requests' | 'hasNotedError'> {
    const pass = this.#failed.get(failureKey(state, kind));
    if (!pass) throw new Error('no failure was prepared for this state');
    // Those that it would have sent anyway may have become void since.
    const requests = pass.requests.slice(pass.index + 1).map((request, i) => {
      const planned = state.pending[i + 1];
      return planned?.type === request.type ? { ...planned, clearsError: false } : request;
    });
    return { requests, hasNotedError: pass.hasNotedError };
  }

  async prepareFailure(state: State, kind: FailureKind): Promise<void> {
    const [origin, key] = [state.pending[0]?.origin, failureKey(state, kind)];
    if (!origin || this.#failed.has(key)) return;
    const { index } = origin;
    this.#failed.set(key, { ...(await runPass(this.setup, origin.state, { index, kind })), index });
  }

  async #run(state: State): Promise<void> {
    const key = this.#observationKey(state);
    const pass = this.#byObservation.get(key) ?? (await runPass(this.setup, state));
    this.#byObservation.set(key, pass);
    this.#byState.set(visibleKey(state), pass);
  }

  /** Many states differ only in what no server tells. */
  #observationKey(state: State): string {
    const { engine, records } = this.setup;
    const record = records.get(state.record);
    const servers = state.servers.map(({ presence, follower, isUp, isBroken, isNewer, claim, life }) => ({
      ...NO_SERVER,
      ...{ presence, follower, isUp, isBroken, isNewer, claim, life },
    })) as State['servers'];
    const views = SLOTS.map((slot) => servers[slot].isUp && record.blue && engine.view(state, record, slot));
    return visibleKey({ ...state, servers, sharesHistory: false }) + JSON.stringify(views);
  }
}

function failureKey({ pending, record }: State, kind: FailureKind): string {
  return `${kind}${record}|${requestsKey(pending)}`;
}
