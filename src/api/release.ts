import { isWorkloadType, keyOf, namesOf } from '../deploy/identity.js';
import { isUnfinished, type Journal } from '../deploy/journal.js';
import type { Entry, Point } from '../deploy/journal-format.js';
import { Occupied } from '../deploy/lock.js';
import { checkReleaseName, type Release, recordName, undoCommand } from '../deploy/release.js';
import type { Restoration, RestoreOptions } from '../deploy/restore.js';
import { encodedValuesOf } from '../deploy/secrets.js';
import { openExisting, undoRelease } from '../deploy/undo-release.js';
import { InvalidError } from '../kube/errors.js';
import { awaitVacancy, holderOf, LeaseLostError } from '../kube/lease.js';
import type { Address } from '../kube/resources.js';
import { follow } from '../rollout/follow.js';
import type { RevisionRow } from '../rollout/history.js';
import type { Named } from '../rollout/targets.js';
import { withinTime } from '../rollout/time-limit.js';
import { isServerTrouble, troubleCause, verdictOn } from '../rollout/trouble.js';
import { DELETED } from '../verdict/judge.js';
import type { Verdict, Workload, WorkloadKind } from '../verdict/types.js';
import { enumerate, plural } from '../verdict/wording.js';
import type { Call, Findings } from './call.js';
import type { Changes } from './edits.js';
import type { Span } from './history.js';
import type { HistoryReport, RevisionDiff } from './reports.js';
import { sentenceOn, summarize, troubleFirst } from './summary.js';

function releaseIn(call: Call, name: string): Release {
  const release = { namespace: call.client.namespace, name: checkReleaseName(name) };
  call.concerns.push({ kind: 'Release', metadata: release });
  return release;
}

async function workloadAddresses(journal: Journal): Promise<Address[]> {
  const point = journal.standing ?? journal.points.at(-1);
  const members = point ? (await journal.read(point)).members : [];
  return members
    .filter(({ address, dropped }) => !dropped && isWorkloadType(address.resource))
    .map(({ address }) => address);
}

export async function workloadsOfRelease(call: Call, name: string, kinds: readonly WorkloadKind[]): Promise<Named[]> {
  const addresses = await workloadAddresses(await openExisting(call, releaseIn(call, name)));
  const named = addresses.flatMap((address) =>
    kinds.filter((kind) => kind === address.resource.kind).map((kind) => ({ ...namesOf(address), kind })),
  );
  if (named.length === 0) throw new InvalidError(`release/${name} has no ${kinds.join(' or ')}`);
  return named;
}

async function judgeMembers(call: Call, journal: Journal, watch: boolean | undefined): Promise<Verdict[]> {
  const addresses = await workloadAddresses(journal);
  const found = await Promise.all(addresses.map((address) => call.client.get<Workload>(address)));
  // Only a deploy that has finished vouches for its workloads being there.
  const missing = journal.standing && !isUnfinished(journal.standing) ? addresses.filter((_, i) => !found[i]) : [];
  const deleted = missing.map(({ resource: { kind }, ...metadata }) =>
    verdictOn({ kind, metadata }, 'failed', DELETED.message, [DELETED]),
  );
  const verdicts = await follow(
    call,
    found.flatMap((workload) => (workload ? [{ workload }] : [])),
    { watch },
  );
  return troubleFirst([...deleted, ...verdicts]);
}

export async function releaseStatus(
  call: Call,
  name: string,
  revision: number | undefined,
  watch: boolean | undefined,
): Promise<Findings<object>> {
  const release = releaseIn(call, name);
  let journal = await openExisting(call, release);
  const followed = revision ?? journal.standing?.revision;
  if (revision !== undefined && !journal.points.some((point) => point.revision === revision)) {
    throw new InvalidError(
      `release/${name} has no revision ${revision}; it has ${journal.points.map((point) => point.revision).join(', ')}`,
    );
  }
  // While a deploy is under way its workloads pass through states that are complete, and that are not its result.
  const holder =
    journal.standing && isUnfinished(journal.standing) && (await holderOf(call.client, recordName(release)));
  if (holder) {
    const message = `release/${name} is being changed by ${holder}`;
    if (watch !== false) call.emit({ type: 'note', message });
    const isOver = watch !== false && (await withinTime(call, (client) => awaitVacancy(client, recordName(release))));
    if (!isOver) return { outcome: 'progressing', message, workloads: await judgeMembers(call, journal, false) };
    journal = await openExisting(call, release);
  }

  const point = journal.points.find((one) => one.revision === followed);
  const summary = summarize(await judgeMembers(call, journal, point && isUnfinished(point) ? false : watch));
  const tell = (outcome: Verdict['outcome'], message: string) => ({
    ...summary,
    outcome,
    message: `revision ${followed} of release/${name} ${message}`,
  });
  if (!point)
    return summary.workloads.length > 0
      ? summary
      : { outcome: 'failed', message: `nothing of release/${name} is deployed; its deploys were all taken back` };
  if (point.state === 'restored')
    return point.failed ? tell('failed', 'failed, and was rolled back') : tell('superseded', 'was undone');
  if (point.revision !== journal.standing?.revision)
    return tell('superseded', `has been replaced by ${journal.standing?.revision}`);
  if (!isUnfinished(point)) return summary.outcome === 'complete' ? tell('complete', 'is complete') : summary;
  const advice = `; deploy again, or go back with: ${undoCommand(release)}`;
  if (point.failed || summary.outcome === 'failed')
    return tell('failed', `failed, and has not been rolled back${advice}`);
  return summary.outcome === 'unknown' ? summary : tell('blocked', `was left unfinished${advice}`);
}

function resultOf(point: Point): RevisionRow['result'] {
  if (point.failed) return 'failed';
  return isUnfinished(point) ? 'unfinished' : point.state === 'restored' ? 'undone' : null;
}

/** From the journal's entries, so it shows what the deploys changed, and not what others did in between. */
async function diffOf(call: Call, journal: Journal, span: Span): Promise<RevisionDiff> {
  const { points, release } = journal;
  const to = span.to ?? points.at(-1)?.revision ?? 0;
  const from =
    span.from ?? points.findLast(({ revision, state }) => revision < to && state !== 'restored')?.revision ?? 0;
  if (from >= to)
    throw new InvalidError(`a release's revisions are compared from older to newer, not from ${from} to ${to}`);
  const between = points.filter(
    ({ revision, state }) => revision > from && (revision === to || (revision < to && state !== 'restored')),
  );
  const entries = (await Promise.all(between.map((point) => journal.read(point)))).flatMap((body) => body.entries);
  const ends = new Map<string, Pick<Entry, 'before' | 'after'>>();
  for (const { address, before, after, temporary, replaced } of entries) {
    if (!temporary)
      ends.set(keyOf(address), { before: replaced ? null : (ends.get(keyOf(address)) ?? { before }).before, after });
  }
  call.redactor.add(
    encodedValuesOf(entries.flatMap(({ before, after }) => [before, after])),
    entries.map(({ address }) => address.name).join(' '),
  );
  const { objectDiff } = await import('../deploy/diff.js');
  const labels = { before: `revision ${from}`, after: `revision ${to}` };
  const diff = [...ends.values()].map(({ before, after }) => objectDiff(before, after, labels)).join('');
  return { kind: 'Release', ...release, from, to, diff: call.redactor.text(diff) };
}

export async function releaseHistory(
  call: Call,
  name: string,
  revision: number | undefined,
  span: Span | undefined,
): Promise<Findings<Pick<HistoryReport, 'revisions' | 'diffs'>>> {
  const release = releaseIn(call, name);
  const journal = await openExisting(call, release);
  const numbers = journal.points.map((point) => point.revision);
  const absent = [revision, span?.from, span?.to].find((number) => number !== undefined && !numbers.includes(number));
  if (absent !== undefined)
    throw new InvalidError(`release/${name} has no revision ${absent}; it has ${numbers.join(', ')}`);
  const revisions = journal.points
    .filter((point) => revision === undefined || point.revision === revision)
    .map(
      (point): RevisionRow => ({
        kind: 'Release',
        ...release,
        revision: point.revision,
        current: point === journal.standing,
        created: point.created,
        images: point.images,
        changeCause: null,
        result: resultOf(point),
      }),
    );
  return {
    outcome: 'complete',
    message: plural(revisions.length, 'revision'),
    revisions,
    ...(span && { diffs: [await diffOf(call, journal, span)] }),
  };
}

/** What a restore has left undone and what to do about it, or nothing where all is back. */
export function whatRemains({ remains, verdicts, isPending }: Restoration, release: Release): string | undefined {
  // A workload that waits for a person did so before the deploy too.
  const unwell = verdicts.filter(
    ({ outcome, causes }) => outcome !== 'complete' && !(outcome === 'blocked' && causes.length === 1),
  );
  const all = [...remains, ...unwell.map((verdict) => `with its old spec back, ${sentenceOn(verdict)}`)];
  if (all.length === 0) return undefined;
  const next = isPending
    ? `To finish: ${undoCommand(release)}`
    : `To see how it stands: rollwright status release/${release.name} -n ${release.namespace}`;
  return `the old state is not back: ${enumerate(all, 5)}. ${next}`;
}

export async function releaseUndo(
  call: Call,
  name: string,
  toRevision: number | undefined,
  how: RestoreOptions['how'],
): Promise<Findings<Changes>> {
  const release = releaseIn(call, name);
  let hasBegun = false;
  const onBegin = () => {
    hasBegun = true;
  };
  try {
    const { undone, standing, restoration } = await undoRelease(call, release, {
      toRevision,
      how,
      timeout: call.timeout,
      redactor: call.redactor,
      onBegin,
    });
    if (undone.length === 0) {
      const why =
        toRevision === undefined
          ? 'was already taken back, so nothing was changed; --to-revision goes further'
          : `is already on revision ${toRevision}`;
      const summary = summarize(
        how === 'wait' ? await judgeMembers(call, await openExisting(call, release), true) : [],
      );
      return {
        ...summary,
        message: `release/${name} ${why}${summary.outcome === 'complete' ? '' : `, but ${summary.message}`}`,
      };
    }
    const summary = summarize(restoration.verdicts);
    const where = standing === undefined ? 'what was there before its first deploy' : `revision ${standing}`;
    const done = `release/${name} ${how === 'dry-run' ? 'would go' : 'went'} back to ${where}`;
    if (restoration.remains.length > 0)
      return {
        ...summary,
        outcome: how === 'dry-run' ? 'failed' : 'rollback-incomplete',
        message: `release/${name}: ${whatRemains(restoration, release)}`,
      };
    return { ...summary, message: summary.outcome === 'complete' ? done : `${done}, but ${summary.message}` };
  } catch (error) {
    if (error instanceof Occupied) return { outcome: 'progressing', message: error.message };
    if (error instanceof LeaseLostError)
      return { outcome: 'superseded', message: `the undo of release/${name} lost its Lease: ${error.message}` };
    if (!hasBegun || !(isServerTrouble(error) || error instanceof InvalidError)) throw error;
    const problem = isServerTrouble(error) ? troubleCause(error).message : error.message;
    return {
      outcome: isServerTrouble(error) ? 'unknown' : 'rollback-incomplete',
      message: `${problem}. To finish: ${undoCommand(release)}`,
    };
  }
}
