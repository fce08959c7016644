import type { Lease } from 'kubernetes-types/coordination/v1.js';
import { allDone } from '../base/all-done.js';
import { uniqueBy } from '../base/collections.js';
import { formatDuration } from '../base/duration.js';
import type { Client } from '../kube/client.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import { liveHolderOf } from '../kube/lease.js';
import type { KubeObject, Unstructured } from '../kube/objects.js';
import { KNOWN } from '../kube/resources.js';
import type { CanaryStep } from '../locks/steering.js';
import { noteOn, putNote, readRunning } from '../locks/steering.js';
import type { CommandResult } from '../rollout/reports.js';
import type { Run } from '../rollout/run.js';
import type { AnyVerdict, Workload } from '../verdict/types.js';
import { digest } from './journal/format.js';
import { releasesOf } from './ownership.js';
import type { Release } from './release.js';
import { abortCommand, leaseNameOf } from './release.js';
import { openExisting } from './stored.js';

export const CANARY_LABEL = 'rollwright.dev/canary';

/** The name of a step's temporary object: the `canary` of a Deployment, ConfigMap, Secret or Service, or a Service's `stable` side. */
export function temporaryName(name: string, side: 'canary' | 'stable'): string {
  return `${name.slice(0, 40).replace(/[.-]+$/, '')}-${side}-${digest(name).slice(0, 5)}`;
}

/** For a canary: the name of the Deployment that it stands for. */
export function ownerOfCanary({ metadata }: KubeObject): string | undefined {
  return metadata?.labels?.[CANARY_LABEL] === undefined ? undefined : metadata.ownerReferences?.[0]?.name;
}

export function waitsForPerson({ state }: CanaryStep): boolean {
  return state === 'manual' || state === 'paused';
}

export function describeStep({ step, steps, amount, state, holdUntil, checks }: CanaryStep, now: number): string {
  const left = formatDuration(Math.max(Date.parse(holdUntil ?? '') - now, 0));
  const doing = {
    starting: 'starting',
    holding: `${left} left`,
    manual: 'waiting for promote',
    paused: 'paused until resume',
    checking: 'waiting for its checks',
  }[state];
  return [`step ${step} of ${steps} (${amount}), ${doing}`, ...checks.map(({ message }) => message)].join('; ');
}

/** A record in a newer format must not stand in the way of a look, or of going back. */
function releaseOfWorkload(workload: Workload): Release | undefined {
  try {
    return releasesOf(workload as Unstructured)[0];
  } catch (error) {
    if (error instanceof InvalidError) return undefined;
    throw error;
  }
}

function orNothing(error: unknown): undefined {
  if (!hasCode(error, 403)) throw error;
}

/** The canaries of some Deployments, where they have any. */
export async function canariesOf(client: Client, workloads: readonly Workload[]): Promise<Workload[]> {
  const owners = workloads.filter((one) => one.kind === 'Deployment' && !ownerOfCanary(one) && releaseOfWorkload(one));
  const uids = new Set(owners.map(({ metadata }) => metadata?.uid));
  const list = (namespace: string | undefined) =>
    client.list<Workload>({ resource: KNOWN.Deployment, namespace, labelSelector: CANARY_LABEL }).catch(orNothing);
  const lists = await allDone([...new Set(owners.map(({ metadata }) => metadata?.namespace))].map(list));
  return lists
    .flatMap((found) => found?.items ?? [])
    .filter((one) => ownerOfCanary(one) && uids.has(one.metadata?.ownerReferences?.[0]?.uid));
}

/** Throws where a deploy is changing one of these workloads now. */
export async function refuseIfDeploying(client: Client, workloads: readonly Workload[]): Promise<void> {
  const releases = uniqueBy(
    workloads.flatMap((one) => releaseOfWorkload(one) ?? []),
    ({ namespace, name }) => `${namespace}/${name}`,
  );
  await allDone(
    releases.map(async (release) => {
      const running = await readRunning(client, leaseNameOf(release)).catch(orNothing);
      if (!running?.holder.startsWith('a deploy ')) return;
      throw new InvalidError(
        `release/${release.name} is being changed by ${running.holder}; wait for that, or stop it with: ${abortCommand(release)}`,
      );
    }),
  );
}

/** The verdicts with what a deploy's steps mean for them. One whose deploy died at a step waits for a person. */
export async function withCanaries(
  { client }: Run,
  workloads: readonly Workload[],
  canaries: readonly Workload[],
  verdicts: readonly AnyVerdict[],
): Promise<AnyVerdict[]> {
  const nameOfOwner = (one: Workload) => `${one.metadata?.namespace}/${ownerOfCanary(one) ?? one.metadata?.name}`;
  const stepped = new Set([...canaries, ...workloads.filter(ownerOfCanary)].map(nameOfOwner));
  const revise = async (verdict: AnyVerdict, i: number): Promise<AnyVerdict> => {
    const workload = workloads[i];
    const hasCanary = workload?.kind === 'Deployment' && stepped.has(nameOfOwner(workload));
    // A StatefulSet need not show its step: with all its pods updated, its partition is 0.
    const release = workload && (hasCanary || workload.kind === 'StatefulSet') && releaseOfWorkload(workload);
    if (!release) return verdict;
    const lease = await client
      .get<Lease>({ ...leaseNameOf(release), resource: KNOWN.Lease })
      .catch((error: unknown) => orNothing(error) ?? null);
    const step = noteOn(lease ?? undefined, 'step');
    if (lease === null || liveHolderOf(lease, client.now()))
      return step
        ? { ...verdict, message: `${verdict.message}; its deploy is at ${describeStep(step, client.now())}` }
        : verdict;
    if (!(hasCanary || step) || verdict.outcome === 'failed') return verdict;
    const message = `a deploy has died at a canary step; deploy again, or go back with: ${abortCommand(release)}`;
    return { ...verdict, outcome: 'blocked', message };
  };
  return allDone(verdicts.map(revise));
}

export async function promoteRelease(run: Run, release: Release, full: boolean): Promise<CommandResult> {
  const { client } = run;
  const { holder, step } = (await readRunning(client, leaseNameOf(release))) ?? {};
  if (!holder || !step) {
    await openExisting(run, release);
    throw new InvalidError(`no running deploy of release/${release.name} is at a canary step`);
  }
  if (step.state === 'paused')
    throw new InvalidError(
      `release/${release.name} is paused; first run: rollwright resume release/${release.name} -n ${release.namespace}`,
    );
  await putNote(client, leaseNameOf(release), holder, 'promote', { step: step.step, full });
  run.emit({ type: 'change', change: { action: 'promoted', kind: 'Release', ...release } });
  return {
    outcome: 'complete',
    message: `release/${release.name} goes on from step ${step.step} of ${step.steps}${full ? ' to all its pods' : ''}, once its checks pass`,
  };
}
