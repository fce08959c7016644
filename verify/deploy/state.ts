import { isMap, valueAt } from '../../src/base/json.js';
import type { Request } from '../../src/kube/http/requester.js';
import type { Part, RestorePoint } from '../../src/release/journal/format.js';
import { decodeParts } from '../../src/release/journal/format.js';
import type { DeployFacts } from '../properties.js';
import { type Cluster, FIELDS, FILES, type Fields, fieldsIn, hasItsPod, isUnready, PATHS } from './cluster.js';

export type Flag = 'steps' | 'a hook' | 'prune' | 'timeout' | 'progress deadline';

/** The cluster between two commands. Nothing of a command outlives it but what it has sent. */
export interface State extends Cluster {
  faults: number;
  /** What every deploy is given, beside its files. */
  flags: readonly Flag[];
  /** A write of a command that is no more, which may yet arrive. */
  inFlight?: Request | undefined;
  /** The fields before the deploy that is under way or was the last, noted apart from the journal. */
  origin: Fields;
  /** The fields as the last deploy left them, if it is over and stands. */
  result?: Fields | undefined;
  /** The fields that a command has ever changed. */
  touched: readonly (keyof Fields)[];
  desired: Fields;
  /** What the user does next: `may` is free to stop, and the others are not. */
  next: 'may deploy' | 'may undo' | 'deploys' | 'deploys or undoes' | 'nothing';
  isReportedComplete: boolean;
  hasYielded: boolean;
  hasOverwritten: boolean;
}

function pointsIn(secret: unknown): RestorePoint[] {
  const index = valueAt(secret, 'data', 'index');
  return typeof index === 'string' ? JSON.parse(Buffer.from(index, 'base64').toString()).points : [];
}

export function pointsOf({ store }: Cluster): RestorePoint[] {
  return pointsIn(store.objects[PATHS.journal]);
}

function bytesOf(secrets: readonly unknown[], { digest }: Part): Buffer | undefined {
  const encoded = secrets.map((secret) => valueAt(secret, 'data', digest)).find(Boolean);
  return typeof encoded === 'string' ? Buffer.from(encoded, 'base64') : undefined;
}

export function factsOf(state: State): DeployFacts {
  const { desired, pod, isReportedComplete, hasYielded, hasOverwritten } = state;
  const fields = fieldsIn(state.store);
  // Someone else's change is a later desired. No pods are rolled for their configuration, nor on their template.
  const areFieldsAsWished = FIELDS.every((field) => [desired[field], 'theirs'].includes(fields[field]));
  const isPodAsWished =
    [fields.mode, fields.image].includes('theirs') || (pod?.mode === fields.mode && !isUnready(pod));
  const isAsDesired = areFieldsAsWished && isPodAsWished && !state.store.objects[PATHS.canary];
  const isGated = state.flags.includes('steps') || state.flags.includes('a hook');
  const hasLostRestorePoint = pointsOf(state).some(({ parts }) =>
    parts.some((part) => !bytesOf([state.store.objects[PATHS.journal]], part)),
  );
  return {
    isAsDesired,
    hasLostRestorePoint,
    hasItsPods: hasItsPod(state),
    isReportedComplete,
    hasYielded,
    hasOverwritten,
    hasPassedFailedGate: isGated && fields.image === FILES.bad.image,
  };
}

const COUNTED = /"(resourceVersion|uid|generation|observedGeneration|id)":("[^"]*"|\d+),?/g;
const RANDOM = /\b[0-9a-f]{16}\b/g;

function sorted(_: string, value: unknown): unknown {
  return isMap(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** The same for states that differ only in versions, in random names, and in how the journal is cut into parts. */
export function keyOf({ store, inFlight, ...rest }: State): string {
  const { objects } = store;
  const holder = String(valueAt(objects[PATHS.lease], 'spec', 'holderIdentity'));
  const journalIn = (secret: unknown) =>
    pointsIn(secret).map(({ revision, state, failed, base, exposedPods, filesDigest, parts, holder: writer }) => {
      const read = (part: Part) => ({ part, bytes: bytesOf([secret, objects[PATHS.journal]], part) ?? Buffer.of() });
      const body = state === 'restored' || revision === 1 ? undefined : decodeParts(parts.map(read));
      return JSON.stringify([revision, state, failed, base, exposedPods, filesDigest, writer === holder, body], sorted);
    });
  const web = objects[PATHS.web];
  const parts = [
    Object.entries(rest)
      .filter(([, value]) => value !== undefined)
      .sort(([a], [b]) => (a < b ? -1 : 1)),
    [objects[PATHS.settings], objects[PATHS.extra], web, objects[PATHS.canary], objects[PATHS.hook]],
    valueAt(web, 'status', 'observedGeneration') === web?.metadata.generation,
    holder.replace(/ on .*/, ''),
    inFlight?.path === PATHS.journal ? 'journal' : inFlight,
  ];
  const journals = [objects[PATHS.journal], inFlight?.body].map(journalIn).join('|');
  const names = new Map<string, number>();
  return `${JSON.stringify(parts)}${journals}`
    .replace(COUNTED, '')
    .replace(/web-canary-\w+-1-0/g, 'the canary')
    .replace(/web-(\d+)-0/g, (_, id) => (Number(id) === rest.pod?.id ? 'this pod' : 'an earlier pod'))
    .replace(RANDOM, (name) => String(names.get(name) ?? names.set(name, names.size).get(name)));
}

export function listed(fields: Fields): string {
  return FIELDS.flatMap((field) => (fields[field] ? [`${field}=${fields[field]}`] : [])).join(' ') || 'nothing';
}

export function describe(state: State): string {
  const { pod, desired, store } = state;
  const runs = listed({ mode: pod?.mode, image: pod?.template.spec?.containers[0]?.image });
  const journal = pointsOf(state).map(({ revision, state }) => `${revision} ${state}`);
  return `wished for ${listed(desired)}; the objects have ${listed(fieldsIn(store))}; the pod runs ${runs}; journal: ${journal.join(', ')}`;
}
