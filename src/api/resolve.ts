import { InvalidError } from '../kube/errors.js';
import { addressOf } from '../rollout/observer.js';
import { parseTargets, type TargetWord } from '../rollout/target-words.js';
import {
  findNamed,
  findSelected,
  type Named,
  namedInFiles,
  rethrowBadSelector,
  type Target,
} from '../rollout/targets.js';
import { punctual } from '../rollout/time-limit.js';
import type { WorkloadKind } from '../verdict/types.js';
import type { Call } from './call.js';
import type { TargetOptions } from './options.js';

export interface Verb {
  name: string;
  kinds: readonly WorkloadKind[];
  /** Whether no target at all means the whole namespace. */
  takesAll?: boolean;
}

export const REVISIONED: readonly WorkloadKind[] = ['Deployment', 'StatefulSet', 'DaemonSet'];

export function hasFiles({ filenames = [], kustomize, manifests }: TargetOptions): boolean {
  return filenames.length > 0 || kustomize !== undefined || manifests !== undefined;
}

function wordsOf(options: TargetOptions): TargetWord[] {
  const { targets = [], selector, fieldSelector, allNamespaces } = options;
  if (!Array.isArray(targets)) throw new TypeError("targets must be an array, such as ['deployment/web']");
  const words = parseTargets(targets);
  const isNamed = words.some(({ name }) => name !== undefined);
  if (words.length > 0 && hasFiles(options)) throw new InvalidError('give either targets or files, not both');
  if (isNamed && (selector || fieldSelector)) throw new InvalidError('give either names or a selector, not both');
  if ((isNamed || hasFiles(options)) && allNamespaces) {
    throw new InvalidError('a name belongs to one namespace, so it cannot go with --all-namespaces; use -n');
  }
  if (hasFiles(options) && fieldSelector) throw new InvalidError('give either files or --field-selector, not both');
  return words;
}

/** The name in `release/NAME`, if that is the target. */
export function releaseTarget(options: TargetOptions): string | undefined {
  const words = wordsOf(options);
  const release = words.find(({ kind }) => kind === 'Release');
  if (!release) return undefined;
  if (release.name === undefined) throw new InvalidError('name the release, as in release/web');
  if (words.length > 1) throw new InvalidError(`release/${release.name} must be the only target`);
  return release.name;
}

async function byName(call: Call, names: readonly Named[]): Promise<Target[]> {
  call.concerns.push(...names.map(({ kind, ...metadata }) => ({ kind, metadata })));
  return findNamed(call.client, names);
}

/** The workloads that the options stand for. There is at least one. */
export async function resolveTargets(given: Call, verb: Verb, options: TargetOptions): Promise<Target[]> {
  const client = punctual(given);
  const call = { ...given, client };
  const release = releaseTarget(options);
  if (release !== undefined) {
    const { workloadsOfRelease } = await import('./release.js');
    return byName(call, await workloadsOfRelease(call, release, verb.kinds));
  }
  if (hasFiles(options)) {
    const targets = await byName(call, await namedInFiles(client, options, verb.kinds));
    return options.selector ? narrowed(call, targets, options.selector) : targets;
  }

  const words = wordsOf(options).map(({ kind, name }) => {
    const allowed = verb.kinds.find((one) => one === kind);
    if (allowed) return { kind: allowed, name };
    throw new InvalidError(`${verb.name} does not work on a ${kind}, only on a ${verb.kinds.join(' or ')}`);
  });
  const names = words.flatMap(({ kind, name }) =>
    name === undefined ? [] : [{ kind, name, namespace: client.namespace }],
  );
  if (names.length > 0) return byName(call, names);
  if (words.length > 0)
    return findSelected(
      client,
      words.map(({ kind }) => kind),
      options,
      false,
    );
  if (verb.takesAll || options.selector || options.fieldSelector)
    return findSelected(client, verb.kinds, options, true);
  throw new InvalidError(`${verb.name} needs a target, such as deployment/web, or a selector (-l)`);
}

/** The API server evaluates the selector, so that it means the same with files as without. */
async function narrowed({ client }: Call, targets: readonly Target[], labelSelector: string): Promise<Target[]> {
  const matching = await Promise.all(
    targets.map(async (target) => {
      const { name, ...collection } = addressOf(target.workload);
      const list = client.list({ ...collection, labelSelector, fieldSelector: `metadata.name=${name}` });
      return (await list.catch(rethrowBadSelector)).items.length > 0 ? [{ ...target, named: false }] : [];
    }),
  );
  if (matching.some((found) => found.length > 0)) return matching.flat();
  throw new InvalidError(`no workload in the files matches ${labelSelector}`);
}
