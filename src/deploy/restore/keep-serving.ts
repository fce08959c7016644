// A newer version may have rewritten its data so that the older cannot start. The newer is then better than none.

import { uniqueBy, withEntries } from '../../base/collections.js';
import { sameJson } from '../../base/equality.js';
import { valueAt } from '../../base/json.js';
import { identityOf, keyOf, nameOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { sameContent, snapshotOf } from '../../release/content.js';
import type { ObjectHistory } from '../../release/journal/object-history.js';
import { imagesOf } from '../../rollout/history.js';
import { hasVolumes, uses } from '../../rollout/pod-spec.js';
import { note } from '../../rollout/run.js';
import { asWorkload, templateOf } from '../../rollout/workloads.js';
import { hasObservedGeneration } from '../../verdict/revisions.js';
import { describeVerdict } from '../../verdict/summary.js';
import type { AnyVerdict } from '../../verdict/types.js';
import type { LiveObject, Serving, Stage, StageOf } from '../plan/types.js';
import { finishStage, verdictKey, withRestore } from '../step/progress.js';
import { toRead } from '../step/reads.js';
import type { Decision, Problem, State } from '../step/types.js';
import type { Reversal } from './reversal.js';

function isServing({ progress }: State, { address, live }: LiveObject): boolean {
  const workload = asWorkload(live);
  if (!workload || !hasObservedGeneration({ workload })) return false;
  const count = (field: string) => Number(valueAt(live, 'status', field) ?? 0);
  const { causes = [] } = progress.verdicts.get(verdictKey(identityOf(address))) ?? {};
  const hasFailed = causes.some(({ code, fatal, pod }) => fatal && pod && code !== 'CheckFailed');
  return count('updatedReplicas') > 0 && count('readyReplicas') >= Math.max(count('replicas'), 1) && !hasFailed;
}

/** The workloads with volumes that are about to get other images, and are ready now or were before a restore that was killed. */
export function servingWithData(
  state: State,
  objects: readonly (ObjectHistory & { live: Unstructured | undefined; reversal: Reversal })[],
): Serving[] {
  const { serving = [] } = state.progress.stored;
  const isRetry = serving.length > 0;
  const found = objects.flatMap(({ address, entries, live: now, reversal }) => {
    const live = isRetry
      ? entries.findLast(({ after }) => after && !sameContent(after, entries[0]?.before))?.after
      : now;
    return live ? [{ address, live, reversal }] : [];
  });
  return found.flatMap(({ address, live, reversal }) => {
    if (reversal.type !== 'rewrite' || !hasVolumes(live)) return [];
    if (!(isRetry ? serving.includes(keyOf(address)) : isServing(state, { address, live }))) return [];
    if (sameJson(imagesOf(templateOf(live)), imagesOf(templateOf(reversal.content)))) return [];
    return [
      {
        address,
        live,
        uses: found.filter((other) => other.address.namespace === address.namespace && uses(live, other.address)),
      },
    ];
  });
}

function problemOf(verdict: AnyVerdict, { live }: Serving): Problem {
  const lastWords = verdict.causes
    .find(({ logs }) => logs?.length)
    ?.logs?.slice(-3)
    .join(' | ');
  const images = imagesOf(templateOf(live)).join(', ');
  return {
    message: `with its old spec back, ${describeVerdict(verdict)}${lastWords ? ` (${lastWords})` : ''}. It may not be able to read the data that ${images} has written, so that version was put back`,
    isPending: false,
  };
}

/** Follows a judgement of these workloads, and brings back what it found for each that has not come up. */
export function nextInKeepServing({ workloads }: StageOf<'keep-serving'>, { plan, progress, seen }: State): Decision {
  const down = workloads.flatMap((serving) => {
    const verdict = progress.restore?.verdicts.find(
      (one) => verdictKey(one) === verdictKey(identityOf(serving.address)),
    );
    const isDown =
      verdict?.outcome === 'failed' || (verdict?.outcome === 'progressing' && seen.elapsed >= progress.deadline);
    return verdict && isDown ? [{ serving, verdict }] : [];
  });
  if (down.length === 0) return { progress: finishStage(progress) };
  const used = uniqueBy(
    down.flatMap(({ serving }) => serving.uses),
    ({ address }) => keyOf(address),
  );
  const returning = [...used, ...down.map(({ serving }) => serving)];
  const read = toRead(
    seen,
    returning.map(({ address }) => address),
  );
  if (read) return { progress, action: read };
  const histories = new Map(
    returning.map(({ address, live }): [string, ObjectHistory] => {
      const now = seen.objects.get(keyOf(address));
      const { fieldManager = plan.options.fieldManager } =
        progress.restore?.histories.get(keyOf(address))?.entries.at(-1) ?? {};
      const entry = {
        address,
        before: snapshotOf(live),
        after: now ? snapshotOf(now) : null,
        fieldManager,
        confirmed: true,
      };
      return [keyOf(address), { address, entries: [entry] }];
    }),
  );
  const next = withRestore(
    {
      ...progress,
      known: withEntries(progress.known, seen.objects),
      changedAt: seen.now,
      deadline: seen.elapsed + plan.timeout,
    },
    (restore) => ({
      histories: withEntries(restore.histories, histories),
      problems: [...restore.problems, ...down.map(({ verdict, serving }) => problemOf(verdict, serving))],
      ...(restore.podsAtRestore && {
        podsAtRestore: {
          ...restore.podsAtRestore,
          configuration: restore.podsAtRestore.configuration.filter(({ address }) => !histories.has(keyOf(address))),
        },
      }),
    }),
  );
  const rest = workloads.filter((one) => !down.some(({ serving }) => serving === one));
  return {
    progress: finishStage(
      next,
      { type: 'revert', addresses: used.map(({ address }) => address) },
      { type: 'revert', addresses: down.map(({ serving }) => serving.address) },
      ...keepServingStages(rest),
    ),
    events: down.map(({ serving }) =>
      note(`${nameOf(serving.address)} does not start with its old spec, so it gets the one that was serving`),
    ),
  };
}

/** They are judged before the rest, which may be waiting for them. */
export function keepServingStages(workloads: readonly Serving[]): Stage[] {
  const only = workloads.map(({ address }) => address);
  return workloads.length > 0
    ? [
        { type: 'judge-restored', only },
        { type: 'keep-serving', workloads },
      ]
    : [];
}
