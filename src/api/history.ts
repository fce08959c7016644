import type { ConnectionOptions } from '../kube/connection/options.js';
import { InvalidError } from '../kube/errors.js';
import { historyOf, revisionNumbered } from '../rollout/history.js';
import { snapshot } from '../rollout/snapshot.js';
import { identify } from '../verdict/judge.js';
import { revisionsOf } from '../verdict/revisions.js';
import type { Observation } from '../verdict/types.js';
import { plural, reference } from '../verdict/wording.js';
import { checkRevision, type ObjectSink, perform } from './call.js';
import type { HistoryOptions } from './options.js';
import type { HistoryReport, RevisionDiff } from './reports.js';
import { REVISIONED, releaseTarget, resolveTargets } from './resolve.js';

export interface Span {
  from: number | undefined;
  to: number | undefined;
}

async function diffOf(observation: Observation, span: Span): Promise<RevisionDiff> {
  const { workload } = observation;
  const revisions = revisionsOf(observation);
  const to = span.to === undefined ? revisions.at(-1) : revisionNumbered(workload, revisions, span.to);
  const from =
    span.from === undefined
      ? revisions.findLast(({ number }) => number < (to?.number ?? 0))
      : revisionNumbered(workload, revisions, span.from);
  if (!from || !to) throw new InvalidError(`${reference(workload)} has no earlier revision to compare with`);
  const { yamlDiff } = await import('../rollout/yaml-diff.js');
  const diff = yamlDiff(from.template, to.template, {
    before: `revision ${from.number}`,
    after: `revision ${to.number}`,
  });
  return { ...identify(workload), from: from.number, to: to.number, diff };
}

export async function history(
  connection: ConnectionOptions,
  options: HistoryOptions & ObjectSink = {},
): Promise<HistoryReport> {
  const revision = checkRevision('revision', options.revision);
  const asked = options.diff === true ? {} : options.diff || undefined;
  const span = asked && {
    from: checkRevision('diff.from', asked.from),
    to: checkRevision('diff.to', asked.to) ?? revision,
  };

  return perform<Pick<HistoryReport, 'revisions' | 'diffs'>>(
    connection,
    options,
    () => ({ revisions: [] }),
    async (call) => {
      const release = releaseTarget(options);
      if (release !== undefined) return (await import('./release.js')).releaseHistory(call, release, revision, span);

      const targets = await resolveTargets(call, { name: 'history', kinds: REVISIONED }, options);
      const observations = await snapshot(
        call,
        targets.map(({ workload }) => workload),
        { pods: false },
      );
      const revisions = observations.flatMap((observation) => historyOf(observation, revision));
      const diffs = span && (await Promise.all(observations.map((observation) => diffOf(observation, span))));
      for (const { workload } of targets) options.onObject?.(workload);
      return { outcome: 'complete', message: plural(revisions.length, 'revision'), revisions, ...(diffs && { diffs }) };
    },
  );
}
