import { plural, reference } from '../base/wording.js';
import type { ConnectionOptions } from '../kube/connection/options.js';
import { InvalidError } from '../kube/errors.js';
import type { KubeObject } from '../kube/objects.js';
import { KNOWN } from '../kube/resources.js';
import { coveringSelector } from '../kube/selectors.js';
import { snapshot } from '../rollout/follow/snapshot.js';
import { historyOf, revisionNumbered } from '../rollout/history.js';
import type { RevisionDiff, RevisionSpan } from '../rollout/reports.js';
import { identify } from '../verdict/judge.js';
import { revisionsOf } from '../verdict/revisions.js';
import type { Observation } from '../verdict/types.js';
import { type Call, checkRevision, type ObjectSink, runVerb } from './call.js';
import type { HistoryOptions } from './options.js';
import type { HistoryReport } from './reports.js';
import { REVISIONED, releaseOf, resolveTargets } from './targets.js';

async function diffOf(observation: Observation, span: RevisionSpan): Promise<RevisionDiff> {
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

/** What kubectl prints for each revision: a Deployment's ReplicaSet, or else the workload with that template. */
async function objectsOf({ client }: Call, observation: Observation, only: number | undefined): Promise<KubeObject[]> {
  const { workload } = observation;
  const revisions = revisionsOf(observation).filter(({ number }) => only === undefined || number === only);
  if (workload.kind !== 'Deployment') {
    return revisions.map(({ template }) => ({ ...workload, spec: { ...workload.spec, template } }));
  }
  // The observed ones are cut down.
  const { items } = await client.list({
    resource: KNOWN.ReplicaSet,
    namespace: workload.metadata?.namespace,
    labelSelector: coveringSelector([workload.spec?.selector]),
  });
  return revisions.flatMap(({ metadata }) => items.filter((item) => item.metadata?.uid === metadata.uid));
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

  return runVerb<Pick<HistoryReport, 'revisions' | 'diffs' | 'serverTime'>>(
    connection,
    options,
    () => ({ revisions: [] }),
    async (call) => {
      const release = releaseOf(call, options);
      if (release !== undefined) {
        const findings = await (await import('./release/release.js')).releaseHistory(call, release, {
          revision,
          span,
          onObject: options.onObject,
        });
        return { ...findings, serverTime: call.client.timestamp() };
      }

      const targets = await resolveTargets(call, { name: 'history', kinds: REVISIONED }, options);
      const observations = await snapshot(
        call,
        targets.map(({ workload }) => workload),
        { pods: false },
      );
      const revisions = observations.flatMap((observation) => historyOf(observation, revision));
      const diffs = span && (await Promise.all(observations.map((observation) => diffOf(observation, span))));
      if (options.onObject) {
        const objects = await Promise.all(observations.map((observation) => objectsOf(call, observation, revision)));
        for (const object of objects.flat()) options.onObject(object);
      }
      const message = plural(revisions.length, 'revision');
      return { outcome: 'complete', message, revisions, ...(diffs && { diffs }), serverTime: call.client.timestamp() };
    },
  );
}
