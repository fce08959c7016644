// One pass of the shipped reconciler, on the fake API server, to learn which requests it makes in a state.

import type { Clock } from '../../src/base/clock.js';
import { ApiError } from '../../src/kube/errors.js';
import { EngineError } from '../../src/upgrade/drivers/driver.js';
import type { ReconcilerContext } from '../../src/upgrade/reconciler/context.js';
import type { ReconcilerParts } from '../../src/upgrade/reconciler/reconciler.js';
import { Reconciler } from '../../src/upgrade/reconciler/reconciler.js';
import { conditionIn } from '../../src/upgrade/resource/upgrade.js';
import type { Action } from '../../src/upgrade/step/types.js';
import { isList, listOf, serve } from '../../test/fakes/api-server.js';
import type { FakeServer } from '../../test/fakes/client.js';
import { fakeClient } from '../../test/fakes/client.js';
import { driverOf } from './driver.js';
import type { Engine } from './engine.js';
import { NAMESPACE, storeOf, UPGRADE_NAME } from './objects.js';
import { requestFor } from './requests.js';
import type { Records, Request, State } from './state.js';
import { NOW } from './state.js';

export interface Setup {
  engine: Engine;
  isOperator: boolean;
  step: ReconcilerParts['step'];
  records: Records;
}

/** How a request can fail. To a server it is all the same. */
const FAILURES = { conflict: 409, rejection: 422, outage: 500 } as const;
export type FailureKind = keyof typeof FAILURES;

export interface Pass {
  /** Undefined where it ended in an error, which is left to its host. */
  action: Action | undefined;
  requests: Request[];
  /** Whether the status that it wrote has the condition Ready. */
  isReady: boolean;
  hasNotedError: boolean;
}

/** The time of day stands still, and every wait is over at once. */
function hurriedClock(): Clock {
  let elapsed = 0;
  return {
    monotonic: () => elapsed,
    wall: () => NOW,
    after: () => () => {},
    async sleep() {
      elapsed += 10_000;
    },
  };
}

/** With `failing`, the request at that place fails, and `requests` shows what the reconciler does then. */
export async function runPass(
  { engine, isOperator, step, records }: Setup,
  state: State,
  failing?: { index: number; kind: FailureKind },
): Promise<Pass> {
  const record = records.get(state.record);
  const pass: Pass = { action: undefined, requests: [], isReady: false, hasNotedError: false };
  const send = (request: Request, errorOf: (code: number) => Error) => {
    // The model's objects are all annotated or none is, so these are one request.
    if (request.type.includes('annotat') && pass.requests.at(-1)?.type === request.type) return;
    const index = pass.requests.length;
    pass.requests.push({ ...request, origin: { state, index } });
    if (index === failing?.index) throw errorOf(FAILURES[failing.kind]);
  };

  let store = storeOf(state, record);
  const server: FakeServer = {
    request(sent) {
      if (isList(sent)) return listOf(store, sent);
      const served = serve(store, sent);
      const request = sent.method && !sent.query?.dryRun && requestFor(sent, state, records);
      if (request) send(request, (code) => new ApiError(code, { code, message: 'the request failed' }));
      store = served.store;
      return served.reply;
    },
    watch() {},
  };
  const host: ReconcilerContext = {
    client: fakeClient(server, hurriedClock(), NAMESPACE),
    lease: { identity: 'the leader', confirm: async () => {}, fence: (client) => client },
    dial: () => Promise.reject(new Error('the model has no network')),
    isOperator,
    onStatus(upgrade) {
      pass.isReady = conditionIn(upgrade, 'Ready') === 'True';
    },
  };
  const reconciler = new Reconciler(host, UPGRADE_NAME, {
    step,
    openDriver: async () =>
      driverOf(engine, state, record, (request) => send(request, () => new EngineError('the request failed'))),
    progress: {
      measure: () => ({
        stalledFor: state.isStalled ? Number.POSITIVE_INFINITY : 0,
        lastError: state.error === 'none' ? undefined : 'a request failed',
      }),
      noteError(error) {
        const last = pass.requests.at(-1);
        if (error) pass.hasNotedError = true;
        else if (last) last.clearsError = true;
      },
    },
  });
  try {
    pass.action = (await reconciler.pass())?.action;
  } catch (error) {
    if (!failing || !(error instanceof ApiError)) throw error;
  }
  return pass;
}
