import { InvalidError } from '../kube/errors.js';
import { readObjects } from '../kube/read-objects.js';
import { KNOWN } from '../kube/resources.js';
import type { Release } from '../release/release.js';
import { checkReleaseName } from '../release/release.js';
import { deadlineClient } from '../rollout/deadline.js';
import { findNamed, findSelected, type NamedTarget, namedInFiles, type Target } from '../rollout/targets/find.js';
import type { TargetWord } from '../rollout/targets/parse.js';
import { findKind, parseKind, splitTargets } from '../rollout/targets/parse.js';
import { asWorkload } from '../rollout/workloads.js';
import type { Workload, WorkloadKind } from '../verdict/types.js';
import type { Call } from './call.js';
import type { TargetOptions } from './options.js';

export interface Verb {
  name: string;
  kinds: readonly WorkloadKind[];
  /** Whether no target at all means the whole namespace. */
  takesAll?: boolean;
  /** Whether it makes do with those of a release's workloads that are there, even none. */
  takesAnyLeft?: boolean;
  /** Cuts down the workloads that a selector finds, of which there may be thousands. */
  trim?: (workload: Workload) => Workload;
}

export const REVISIONED: readonly WorkloadKind[] = ['Deployment', 'StatefulSet', 'DaemonSet'];

export function hasFiles({ filenames = [], kustomize, manifests }: TargetOptions): boolean {
  return filenames.length > 0 || kustomize !== undefined || manifests !== undefined;
}

export function wordsOf(options: TargetOptions): TargetWord<string>[] {
  const { targets = [], selector, fieldSelector, allNamespaces } = options;
  if (!Array.isArray(targets)) throw new TypeError("targets must be an array, such as ['deployment/web']");
  const words = splitTargets(targets);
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
  const release = words.find(({ kind }) => findKind(kind) === 'Release');
  if (!release) return undefined;
  if (release.name === undefined) throw new InvalidError('name the release, as in release/web');
  if (words.length > 1) throw new InvalidError(`release/${release.name} must be the only target`);
  return release.name;
}

/** The same as a release, which the call is then known to be about. */
export function releaseOf(call: Call, options: TargetOptions): Release | undefined {
  const name = releaseTarget(options);
  if (name === undefined) return undefined;
  const release = { namespace: call.client.namespace, name: checkReleaseName(name) };
  call.targets.push({ kind: 'Release', metadata: release });
  return release;
}

async function byName(call: Call, names: readonly NamedTarget[], selector?: string): Promise<Target[]> {
  call.targets.push(...names.map(({ kind, ...metadata }) => ({ kind, metadata })));
  return findNamed(call.client, names, selector);
}

/** The workloads that the options stand for. There is at least one, unless the verb `takesAnyLeft`. */
export async function resolveTargets(given: Call, verb: Verb, options: TargetOptions): Promise<Target[]> {
  const client = deadlineClient(given);
  const call = { ...given, client };
  const release = releaseOf(call, options);
  if (release) {
    const { workloadsOfRelease } = await import('./release/release.js');
    const names = await workloadsOfRelease(call, release, verb.kinds);
    if (names.length === 0 && !verb.takesAnyLeft)
      throw new InvalidError(`release/${release.name} has no ${verb.kinds.join(' or ')}`);
    if (!verb.takesAnyLeft) return byName(call, names);
    const live = await readObjects(
      client,
      names.map(({ kind, ...place }) => ({ resource: KNOWN[kind], ...place })),
    );
    return [...live.values()]
      .flatMap((object) => asWorkload(object) ?? [])
      .map((workload) => ({ workload, named: true }));
  }
  if (hasFiles(options)) {
    const targets = await byName(call, await namedInFiles(client, options, verb.kinds), options.selector);
    if (targets.length === 0) throw new InvalidError(`no workload in the files matches ${options.selector}`);
    return targets;
  }

  const words = wordsOf(options).map(({ kind: word, name }) => {
    const kind = parseKind(word);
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
      { bareOnly: false, trim: verb.trim },
    );
  if (verb.takesAll || options.selector || options.fieldSelector)
    return findSelected(client, verb.kinds, options, { bareOnly: true, trim: verb.trim });
  throw new InvalidError(`${verb.name} needs a target, such as deployment/web, or a selector (-l)`);
}

/** Only a workload that we have deployed can have a canary or a running deploy, so for all others that code stays unloaded. */
export async function releaseVerbsFor(
  workloads: readonly Workload[],
): Promise<typeof import('./release/release.js') | undefined> {
  return workloads.some(({ metadata }) => metadata?.annotations?.['rollwright.dev/release'])
    ? import('./release/release.js')
    : undefined;
}
