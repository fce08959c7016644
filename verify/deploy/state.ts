import { isMap, valueAt } from '../../src/base/json.js';
import { HTTP_ROUTE } from '../../src/deploy/canary/traffic/gateway-api.js';
import type { Request } from '../../src/kube/http/requester.js';
import type { Unstructured } from '../../src/kube/objects.js';
import type { Part, RestorePoint } from '../../src/release/journal/format.js';
import { decodeParts } from '../../src/release/journal/format.js';
import type { DeployFacts } from '../properties.js';
import { type Cluster, FIELDS, FILES, type Fields, fieldsIn, hasItsPod, isUnready, PATHS } from './cluster.js';
import { isRouteWhole, losesRequests, ROUTE_PATHS } from './route.js';

export type Fault =
  | 'crash'
  | 'late write'
  | 'failure'
  | 'lost reply'
  | 'stale watch'
  | 'stranger'
  | 'scale'
  | 'deletion'
  | 'deleted Lease'
  | 'hotfix'
  | 'abort'
  | 'race'
  | 'SIGINT'
  | 'restart'
  | 'rollout undo';

export type Flag = 'steps' | 'a route' | 'a hook' | 'prune' | 'timeout' | 'progress deadline';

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
  /** The same two as the files gave them, whatever anyone did by hand. */
  revision: Fields;
  shipped?: Fields | undefined;
  /** The fields that a command has ever changed. */
  touched: readonly (keyof Fields)[];
  desired: Fields;
  /** What the user does next: `may` is free to stop, and the others are not. */
  next: 'may deploy' | 'may undo' | 'may force' | 'deploys' | 'deploys or undoes' | 'nothing';
  isReportedComplete: boolean;
  /** The report said more: that all is as the revision gives it. */
  isReportedExact?: boolean;
  /** The command under way, or the last, was told to overwrite. */
  isForced?: boolean;
  hasLostDeletedLease?: boolean;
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

const IN_FILES = ['mode', 'image', 'scale'] as const;

export function factsOf(state: State): DeployFacts {
  const { desired, pod, isReportedComplete, hasYielded, hasOverwritten } = state;
  const { objects } = state.store;
  const fields = fieldsIn(state.store);
  // Someone else's change is a later desired state. No pods are rolled for their configuration, nor on their template.
  const areFieldsAsDesired = FIELDS.every((field) => [desired[field], 'theirs'].includes(fields[field]));
  const isPodAsDesired =
    [fields.mode, fields.image, fields.scale].includes('theirs') || (pod?.mode === fields.mode && !isUnready(pod));
  const isAsDesired =
    areFieldsAsDesired && isPodAsDesired && !objects[PATHS.canary] && !objects[PATHS.copy] && isRouteWhole(state.store);
  const isGated = state.flags.includes('steps') || state.flags.includes('a hook');
  const hasLostRestorePoint = pointsOf(state).some(({ parts }) =>
    parts.some((part) => !bytesOf([state.store.objects[PATHS.journal]], part)),
  );
  return {
    isAsDesired,
    hasLostRestorePoint,
    isReportedDespiteDrift:
      isReportedComplete &&
      Boolean(state.isReportedExact) &&
      IN_FILES.some((field) => fields[field] !== desired[field]),
    hasLostDeletedLease: Boolean(state.hasLostDeletedLease),
    hasItsPods: hasItsPod(state),
    isReportedComplete,
    hasYielded,
    hasOverwritten,
    hasPassedFailedGate: isGated && (fields.image === FILES.bad.image || fields.mode === FILES.bad.mode),
    losesRequests: losesRequests(state.store, objects[PATHS.canary]?.status !== undefined),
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
    pointsIn(secret).map(({ revision, state, failed, base, exposedPods, undo, filesDigest, parts, holder: writer }) => {
      const read = (part: Part) => ({ part, bytes: bytesOf([secret, objects[PATHS.journal]], part) ?? Buffer.of() });
      const body = state === 'restored' || revision === 1 ? undefined : decodeParts(parts.map(read));
      return JSON.stringify(
        [revision, state, failed, base, exposedPods, undo, filesDigest, writer === holder, body],
        sorted,
      );
    });
  const web = objects[PATHS.web];
  const parts = [
    Object.entries(rest)
      .filter(([, value]) => value !== undefined)
      .sort(([a], [b]) => (a < b ? -1 : 1)),
    [
      objects[PATHS.settings],
      objects[PATHS.extra],
      web,
      objects[PATHS.canary],
      objects[PATHS.copy],
      objects[PATHS.hook],
    ],
    Object.values(ROUTE_PATHS).map((path) => objects[path]),
    objects[ROUTE_PATHS.route] && HTTP_ROUTE.isAccepted(objects[ROUTE_PATHS.route] as Unstructured),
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
  return `asked for ${listed(desired)}; the objects have ${listed(fieldsIn(store))}; the pod runs ${runs}; journal: ${journal.join(', ')}`;
}
