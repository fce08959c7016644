import { ApiError } from '../../src/kube/errors.js';
import type { Request } from '../../src/kube/http/requester.js';
import { isUnfinished } from '../../src/release/journal/journal.js';
import { serve, targetOf } from '../../test/fakes/api-server.js';
import { FIELDS, fieldsIn, PATHS } from './cluster.js';
import type { State } from './state.js';
import { pointsOf } from './state.js';

export function wouldChange({ store }: State, request: Request): boolean {
  try {
    return serve(store, request).store !== store;
  } catch (error) {
    if (error instanceof ApiError) return false;
    throw error;
  }
}

/** Versions never come back, so a late write whose precondition has failed is as good as gone. */
export function withoutRefusedWrite(state: State): State {
  return state.inFlight && !wouldChange(state, state.inFlight) ? { ...state, inFlight: undefined } : state;
}

/** The state after a write, with what the properties need to know of it. */
export function afterWrite(state: State, request: Request): State {
  const { store } = serve(state.store, request);
  const next = { ...state, store, pod: store.objects[PATHS.web] && state.pod };
  const [before, after] = [fieldsIn(state.store), fieldsIn(next.store)];
  // A deploy goes forward by server-side apply alone, which is meant to win.
  if (!request.contentType?.includes('apply') && !state.isForced)
    next.hasOverwritten ||= FIELDS.some((field) => before[field] === 'theirs' && after[field] !== 'theirs');
  const point = targetOf(request) === PATHS.journal ? pointsOf(next).at(-1) : undefined;
  const last = point && pointsOf(state).at(-1);
  if (point && point.revision !== last?.revision) {
    next.origin = state.result ?? state.origin;
    next.revision = state.shipped ?? state.revision;
  }
  if (point && point.state !== last?.state) {
    const stands = !isUnfinished(point) && point.state !== 'restored';
    // A late write may close a deploy whose files are no longer the desired ones.
    const written = Object.fromEntries(
      Object.entries(after).filter(([, value]) => value !== 'theirs' && point.state === 'complete'),
    );
    [next.result, next.shipped] = stands ? [after, { ...state.desired, ...written }] : [];
  }
  return withoutRefusedWrite(next);
}
