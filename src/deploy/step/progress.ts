import { withEntries } from '../../base/collections.js';
import type { ApiError } from '../../kube/errors.js';
import { keyOf } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import { snapshotOf } from '../../release/content.js';
import type { JournalEntry } from '../../release/journal/format.js';
import type { AnyVerdict, Verdict } from '../../verdict/types.js';
import type { Refusal } from '../apply/refusal.js';
import type { Stage } from '../plan/types.js';
import type { Problem, Progress, RestoreProgress, StoredProgress, Write, WriteResult } from './types.js';

export function startProgress(
  stages: readonly Stage[],
  deadline: number,
  stored: Partial<StoredProgress> = {},
): Progress {
  return {
    stored: {
      created: '',
      state: 'open',
      entries: [],
      unsent: new Map(),
      inventory: [],
      exposedPods: undefined,
      ...stored,
    },
    ...{ stages, deadline, attempts: new Map(), known: new Map(), changedAt: undefined },
    ...{
      deleting: [],
      pruned: new Set(),
      verdicts: new Map(),
      restarts: new Map(),
      crashes: new Map(),
      checks: new Map(),
    },
  };
}

/** Ends the current stage. Any that are given come next. */
export function finishStage(progress: Progress, ...next: Stage[]): Progress {
  return { ...progress, stages: [...next, ...progress.stages.slice(1)], attempts: new Map() };
}

export function withStored(progress: Progress, change: Partial<StoredProgress>): Progress {
  return { ...progress, stored: { ...progress.stored, ...change } };
}

/** Moves entries among those that may have been sent, in place of any that were only planned for their objects. */
export function withSent(progress: Progress, entries: readonly JournalEntry[]): Progress {
  const present = new Set(progress.stored.entries);
  const added = entries.filter((entry) => !present.has(entry));
  if (added.length === 0) return progress;
  const unsent = new Map(progress.stored.unsent);
  for (const { address } of added) unsent.delete(keyOf(address));
  return withStored(progress, { entries: [...progress.stored.entries, ...added], unsent });
}

export function verdictKey({
  apiVersion = '',
  kind,
  namespace,
  name,
}: Pick<AnyVerdict, 'apiVersion' | 'kind' | 'namespace' | 'name'>): string {
  return `${apiVersion}/${kind}/${namespace}/${name}`;
}

export function withVerdicts(progress: Progress, verdicts: readonly Verdict[]): Progress {
  return {
    ...progress,
    verdicts: withEntries(
      progress.verdicts,
      verdicts.map((one) => [verdictKey(one), one]),
    ),
  };
}

export function withRestore(
  progress: Progress,
  change: (restore: RestoreProgress) => Partial<RestoreProgress>,
): Progress {
  const { restore } = progress;
  return restore ? { ...progress, restore: { ...restore, ...change(restore) } } : progress;
}

/** Notes what a restore could not do. With an address, that object is not back. */
export function withProblems(progress: Progress, problems: readonly (Problem & { address?: Address })[]): Progress {
  if (problems.length === 0) return progress;
  return withRestore(progress, (restore) => ({
    problems: [...restore.problems, ...problems],
    notBack: new Set([...restore.notBack, ...problems.flatMap(({ address }) => (address ? keyOf(address) : []))]),
  }));
}

/** Takes in what came of some writes. */
export function afterWrites(progress: Progress, results: readonly { write: Write; result: WriteResult }[]): Progress {
  const attempts = new Map(progress.attempts);
  const known = new Map(progress.known);
  const confirmed = new Map<JournalEntry, JournalEntry>();
  for (const { write, result } of results) {
    const key = keyOf(write.address);
    const conflicts = (attempts.get(key)?.conflicts ?? 0) + Number(result.status === 'conflict');
    attempts.set(key, { write, result, conflicts });
    if (result.status !== 'done') continue;
    known.set(key, result.object);
    const entry = 'entry' in write && write.entry;
    if (entry)
      confirmed.set(entry, { ...entry, after: result.object ? snapshotOf(result.object) : null, confirmed: true });
  }
  const next = { ...progress, attempts, known };
  if (confirmed.size === 0) return next;
  return withStored(next, { entries: progress.stored.entries.map((entry) => confirmed.get(entry) ?? entry) });
}

/** Whether an object has yet to be written in this stage, or must be again after a conflict. */
export function isPending({ attempts }: Progress, address: Address): boolean {
  return (attempts.get(keyOf(address))?.result.status ?? 'conflict') === 'conflict';
}

export function refusalsOf({ attempts }: Progress): { address: Address; error: Refusal | ApiError }[] {
  return [...attempts.values()].flatMap(({ write: { address }, result }) =>
    result.status === 'refused' ? [{ address, error: result.error }] : [],
  );
}
