import { didYouMean } from '../../base/suggestion.js';
import { InvalidError } from '../../kube/errors.js';
import { isPathSegment } from '../../kube/resources.js';
import type { WorkloadKind } from '../../verdict/types.js';
import { WORKLOAD_KINDS } from '../workloads.js';

type TargetKind = WorkloadKind | 'Release';

export interface TargetWord<Kind = TargetKind> {
  kind: Kind;
  /** With none, every workload of the kind. */
  name?: string;
}

const SPELLINGS: Readonly<Record<TargetKind, readonly string[]>> = {
  Deployment: ['deployment', 'deployments', 'deploy'],
  StatefulSet: ['statefulset', 'statefulsets', 'sts'],
  DaemonSet: ['daemonset', 'daemonsets', 'ds'],
  ReplicaSet: ['replicaset', 'replicasets', 'rs'],
  Release: ['release', 'releases'],
};

const spellingOf = (word: string) => word.toLowerCase().replace(/(\.v1)?\.apps\.?$/, '');

export function findKind(word: string): TargetKind | undefined {
  return [...WORKLOAD_KINDS, 'Release' as const].find((kind) => SPELLINGS[kind].includes(spellingOf(word)));
}

export function kindAdvice(word: string): string {
  return didYouMean(spellingOf(word), Object.values(SPELLINGS).flat());
}

export function parseKind(word: string): TargetKind {
  const kind = findKind(word);
  if (kind) return kind;
  const advice =
    kindAdvice(word) || '; name a deployment, statefulset, daemonset, replicaset or release, as in deployment/web';
  throw new InvalidError(`"${word}" is not a kind that rolls out${advice}`);
}

function checkName(name: string, word: string): string {
  if (isPathSegment(name)) return name;
  throw new InvalidError(`"${word}" is not a target; write it as KIND/NAME, such as deployment/web`);
}

/** Reads `KIND/NAME…`, or `KIND[,KIND…] [NAME…]`, as kubectl does. */
export function splitTargets(words: readonly string[]): TargetWord<string>[] {
  const [first, ...names] = words;
  if (first === undefined) return [];
  if (words.every((word) => word.includes('/'))) {
    return words.map((word) => {
      const slash = word.indexOf('/');
      return { kind: word.slice(0, slash), name: checkName(word.slice(slash + 1), word) };
    });
  }
  if (words.some((word) => word.includes('/'))) {
    throw new InvalidError(
      `"${words.join(' ')}" mixes two forms; write either KIND/NAME for each target, or KIND NAME…`,
    );
  }
  const kinds = first.split(',');
  if (names.length === 0) return kinds.map((kind) => ({ kind }));
  return kinds.flatMap((kind) => names.map((name) => ({ kind, name: checkName(name, name) })));
}

export function parseTargets(words: readonly string[]): TargetWord[] {
  return splitTargets(words).map((word) => ({ ...word, kind: parseKind(word.kind) }));
}
