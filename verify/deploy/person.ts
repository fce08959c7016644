import type { Request } from '../../src/kube/http/requester.js';
import type { Fields } from './cluster.js';
import { EDITS, FIELDS, FILES, fieldsIn, PATHS } from './cluster.js';
import type { Fault, State } from './state.js';
import { afterWrite } from './writes.js';

/** One thing that a person may do at any moment. */
export interface Act {
  fault: Fault;
  words: string;
  request: Request;
  /** The field that it makes `theirs`. */
  field?: keyof Fields;
}

const byHand = (path: string, body: object): Request => ({
  path,
  body,
  method: 'PATCH',
  query: { fieldManager: 'someone' },
});

const deletionOf = (path: string): Request => ({ path, method: 'DELETE' });

export const ACTS: readonly Act[] = [
  ...FIELDS.map(
    (field): Act => ({
      fault: field === 'scale' ? 'scale' : 'stranger',
      words: field === 'scale' ? 'scales to zero' : `sets ${field}=theirs`,
      request: byHand(EDITS[field].path, EDITS[field].body),
      field,
    }),
  ),
  { fault: 'deletion', words: 'deletes the settings', request: deletionOf(PATHS.settings), field: 'mode' },
  { fault: 'deletion', words: 'deletes the Deployment', request: deletionOf(PATHS.web), field: 'image' },
  { fault: 'deleted Lease', words: 'deletes the Lease', request: deletionOf(PATHS.lease) },
  {
    fault: 'hotfix',
    words: 'sets mode as the next files will',
    request: byHand(PATHS.settings, { data: { mode: FILES.good.mode } }),
  },
];

export function afterAct(state: State, { request, field }: Act): State {
  const { origin, result, store, touched, hasOverwritten } = state;
  const next = { ...afterWrite(state, request), hasOverwritten };
  if (!field) return next;
  const isUntouched = fieldsIn(store)[field] === origin[field] && !touched.includes(field);
  return {
    ...next,
    origin: isUntouched ? { ...origin, [field]: 'theirs' } : origin,
    result: result && { ...result, [field]: 'theirs' },
  };
}

/** What `abort` writes to the Lease. */
export function abortOf(holder: string): Request {
  return byHand(PATHS.lease, {
    metadata: { annotations: { 'rollwright.dev/abort': JSON.stringify({ version: 1, holder, by: 'someone' }) } },
  });
}
