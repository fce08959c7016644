import { deployManifests } from '../deploy/deploy.js';
import { parseHttpCheck } from '../deploy/http-check.js';
import { isWorkloadType, nameOf, namesOf } from '../deploy/identity.js';
import { Occupied } from '../deploy/lock.js';
import { checkReleaseName, type Release, undoCommand } from '../deploy/release.js';
import { parseSteps } from '../deploy/steps.js';
import type { Ending } from '../deploy/transaction.js';
import type { ConnectionOptions } from '../kube/connection/options.js';
import { InvalidError } from '../kube/errors.js';
import { LeaseLostError } from '../kube/lease.js';
import { withChildSignal } from '../kube/retry.js';
import { refuseIfUpgrading } from '../locks/upgrade-lock.js';
import { readManifests } from '../manifests/read.js';
import type { Change } from '../rollout/run.js';
import { toMilliseconds } from '../verdict/limits.js';
import { SECOND } from '../verdict/time.js';
import { enumerate, plural } from '../verdict/wording.js';
import { type Call, type Findings, perform } from './call.js';
import { changesOf } from './edits.js';
import type { DeployOptions } from './options.js';
import { whatRemains } from './release-undo.js';
import type { DeployReport, Report } from './reports.js';
import { summarize, troubleFirst } from './summary.js';
import { checkDryRun } from './undo.js';

type Own = Omit<DeployReport, keyof Report>;

/** For the command line alone, which names the release when it is interrupted twice. */
interface ReleaseSink {
  onRelease?: (release: Release) => void;
}

function listOption<T>(option: string, list: readonly T[] | undefined): readonly T[] {
  if (list === undefined || Array.isArray(list)) return list ?? [];
  throw new TypeError(`${option} must be an array`);
}

function wordsFor(
  ending: Ending,
  release: Release,
  rollback: boolean,
): Pick<DeployReport, 'outcome' | 'message' | 'rolledBack'> {
  const { outcome, reason, verdicts, hasWritten, restoration, revision } = ending;
  const name = `release/${release.name}`;
  const what = reason ? `${name}${outcome === 'unknown' ? ':' : ''} ${reason}` : summarize(verdicts).message;
  const say = (message: string) => ({ outcome, message, rolledBack: false });
  if (ending.deletedNamespace)
    return say(
      `namespace ${ending.deletedNamespace} was deleted during the deploy, and the journal of ${name} with it`,
    );
  switch (outcome) {
    case 'complete':
      return say(hasWritten ? `${name} is deployed as revision ${revision}` : `${name} is unchanged and complete`);
    case 'unknown':
      // Here `undo` would take back the deploy before this one.
      if (!hasWritten) return say(`${what}; this deploy changed nothing`);
      return say(
        `${what}; nothing was rolled back. Run the deploy again to finish it, or go back with: ${undoCommand(release)}`,
      );
    case 'failed':
      break;
    default:
      return say(reason ? `${what}; the release is left to it` : `${what}; nothing was rolled back`);
  }
  if (!hasWritten) return say(`${what}; this deploy changed nothing, so there is nothing to roll back`);
  if (!rollback || !restoration) return say(`${what}; it is left as it is. To go back: ${undoCommand(release)}`);
  const remains = whatRemains(restoration, release);
  if (remains) return { outcome: 'rollback-incomplete', message: `${what}; ${remains}`, rolledBack: false };
  return { outcome, message: `${what}; ${name} is rolled back`, rolledBack: true };
}

async function ship(
  call: Call,
  options: DeployOptions & ReleaseSink,
  interrupt: AbortSignal,
  found: Partial<Own>,
): Promise<Findings<Own>> {
  const { release: given, fieldManager = 'rollwright', prune = false, rollback = true } = options;
  const commands = listOption('check', options.check);
  if (commands.some((command) => command.trim() === ''))
    throw new InvalidError('--check got an empty command, which would always pass');
  if (!/^[\x20-\x7e]{1,128}$/.test(fieldManager))
    throw new InvalidError('--field-manager takes 1 to 128 printable characters');
  const dryRun = checkDryRun(options.dryRun) !== undefined;
  let release: Release = { namespace: call.client.namespace, name: given ?? '' };

  const steps = parseSteps(listOption('steps', options.steps));
  const hold = toMilliseconds('hold', options.hold);
  if (hold !== undefined && steps.length === 0)
    call.emit({
      type: 'warning',
      message: '--hold has no effect without --steps; --stable-for sets how long the pods must stay up at the end',
    });

  const ending = await deployManifests(call, {
    steps,
    hold: hold ?? 30 * SECOND,
    checks: {
      commands,
      http: listOption('checkHttp', options.checkHttp).map(parseHttpCheck),
      timeLimit: toMilliseconds('checkTimeout', options.checkTimeout) || 60 * SECOND,
    },
    release: given === undefined ? undefined : checkReleaseName(given),
    manifests: await readManifests(options, interrupt),
    ...{ fieldManager, prune, rollback, dryRun, interrupt, timeout: call.timeout },
    onItems(items) {
      call.concerns.push(...items.map(({ object }) => object).filter(isWorkloadType));
      return refuseIfUpgrading(
        call.client,
        items.map(({ address }) => address),
      );
    },
    onRelease(chosen) {
      release = chosen;
      found.release = { ...chosen, revision: null };
      options.onRelease?.(chosen);
    },
  });

  const dropped = ending.outcome === 'complete' ? ending.dropped : [];
  if (dropped.length > 0 && !prune) {
    const names = enumerate(
      dropped.map(({ address }) => nameOf(address)),
      10,
    );
    call.emit({
      type: 'warning',
      message: `the files no longer hold ${names}; --prune deletes what they have dropped`,
    });
  }
  const rehearsal = `release/${release.name} passed the dry run, and would make ${plural(call.changes.length, 'change')}`;
  return {
    ...(dryRun ? { outcome: 'complete', message: rehearsal } : wordsFor(ending, release, rollback)),
    workloads: ending.outcome === 'complete' ? ending.verdicts : troubleFirst(ending.verdicts),
    release: { ...release, revision: ending.revision },
    restored: ending.restoration?.verdicts ?? [],
    dropped: dropped.map(({ address }) => namesOf(address)),
  };
}

/** An abort does not reject. It starts the restore, and the report tells how that went. */
export async function deploy(
  connection: ConnectionOptions,
  { signal = new AbortController().signal, ...options }: DeployOptions & ReleaseSink,
): Promise<DeployReport> {
  const found: Partial<Own> = {};
  const blank = (changes: Change[]): Own => ({
    ...changesOf(checkDryRun(options.dryRun) !== undefined)(changes),
    release: null,
    rolledBack: false,
    restored: [],
    dropped: [],
    ...found,
  });
  return withChildSignal(signal, (interrupt) =>
    perform(connection, options, blank, (call) =>
      ship(call, options, interrupt.signal, found).catch((error: unknown): Findings<Own> => {
        if (error instanceof Occupied) return { outcome: 'failed', message: error.message };
        if (error instanceof LeaseLostError) return { outcome: 'superseded', message: error.message };
        if (interrupt.signal.aborted)
          return { outcome: 'failed', message: 'the deploy was interrupted before it changed anything' };
        throw error;
      }),
    ),
  );
}
