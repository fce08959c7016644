import type { ConnectionOptions } from '../kube/connection/options.js';
import { InvalidError } from '../kube/errors.js';
import { deadlineClient } from '../rollout/deadline.js';
import { follow } from '../rollout/follow/follow.js';
import { trimManagedFields } from '../rollout/follow/trim.js';
import { findKind } from '../rollout/targets/parse.js';
import { WORKLOAD_KINDS } from '../rollout/workloads.js';
import { summarize, worstVerdictsFirst } from '../verdict/summary.js';
import { checkRevision, runVerb } from './call.js';
import type { StatusOptions } from './options.js';
import type { Report } from './reports.js';
import { releaseOf, releaseVerbsFor, resolveTargets, wordsOf } from './targets.js';

const NEEDS_ONE = '--revision needs exactly one Deployment, StatefulSet or DaemonSet';

export async function status(connection: ConnectionOptions, options: StatusOptions = {}): Promise<Report> {
  const revision = checkRevision('revision', options.revision);
  const how = { watch: options.watch, failFast: options.failFast };
  return runVerb(
    connection,
    options,
    () => ({}),
    async (call) => {
      const release = releaseOf(call, options);
      if (release !== undefined)
        return (await import('./release/release.js')).releaseStatus(call, release, revision, how);

      const run = options.watch === false ? { ...call, client: deadlineClient(call) } : call;
      const words = wordsOf(options);
      if (words.some(({ kind }) => !findKind(kind))) {
        if (revision !== undefined) throw new InvalidError(NEEDS_ONE);
        const { findAnyKind } = await import('../rollout/targets/any-kind.js');
        return summarize(await follow(run, await findAnyKind(deadlineClient(call), words, options), how));
      }
      const targets = await resolveTargets(
        call,
        { name: 'status', kinds: WORKLOAD_KINDS, takesAll: true, trim: trimManagedFields },
        options,
      );
      if (revision !== undefined && (targets.length > 1 || targets[0]?.workload.kind === 'ReplicaSet')) {
        throw new InvalidError(NEEDS_ONE);
      }
      const workloads = targets.map(({ workload }) => workload);
      const verbs = await releaseVerbsFor(workloads);
      const canaries = (await verbs?.canariesOf(deadlineClient(call), workloads)) ?? [];
      const found = await follow(
        run,
        workloads.map((workload) => ({ workload, revision })),
        how,
      );
      const verdicts = (await verbs?.withCanaries(run, workloads, canaries, found)) ?? found;
      return summarize(targets.every(({ named }) => named) ? verdicts : worstVerdictsFirst(verdicts));
    },
  );
}
