import { withChildSignal } from '../base/abort.js';
import { SECOND, toMilliseconds } from '../base/duration.js';
import { parseSteps } from '../deploy/canary/parse-steps.js';
import { commandCheck } from '../deploy/checks/command.js';
import { httpCheck } from '../deploy/checks/http.js';
import { deployManifests } from '../deploy/deploy.js';
import type { PlanOptions } from '../deploy/plan/types.js';
import type { ConnectionOptions } from '../kube/connection/options.js';
import { InvalidError } from '../kube/errors.js';
import { identityOf } from '../kube/identity.js';
import { readManifests } from '../manifests/read.js';
import { checkReleaseName, type Release } from '../release/release.js';
import type { Change } from '../rollout/run.js';
import { warning } from '../rollout/run.js';
import { type Call, checkCount, listOption, runVerb, type VerbResult } from './call.js';
import { changesOf } from './edits.js';
import type { DeployOptions } from './options.js';
import type { DeployReport, Report } from './reports.js';
import { checkDryRun } from './undo.js';

type Own = Omit<DeployReport, keyof Report>;

/** For the command line alone, which names the release when it is interrupted twice. */
interface ReleaseSink {
  onRelease?: (release: Release) => void;
}

const LONGEST_CAUSE = 1000;

function optionsOf(call: Call, options: DeployOptions): PlanOptions {
  const { fieldManager = 'rollwright', prune = false, rollback = true, forceReplace, changeCause } = options;
  if (changeCause !== undefined && (typeof changeCause !== 'string' || changeCause.length > LONGEST_CAUSE))
    throw new InvalidError(`--change-cause takes a text of at most ${LONGEST_CAUSE} characters`);
  if (!/^[\x20-\x7e]{1,128}$/.test(fieldManager))
    throw new InvalidError('--field-manager takes 1 to 128 printable characters');
  const steps = parseSteps(listOption('steps', options.steps));
  const hold = toMilliseconds('hold', options.hold);
  if (hold !== undefined && steps.length === 0)
    call.emit(
      warning('--hold has no effect without --steps; --stable-for sets how long the pods must stay up at the end'),
    );
  const timeLimit = toMilliseconds('checkTimeout', options.checkTimeout) || 60 * SECOND;
  const checks = [
    ...listOption('checkHttp', options.checkHttp).map((text) => httpCheck(text, timeLimit)),
    ...listOption('check', options.check).map((command) => commandCheck(command, timeLimit)),
  ];
  return {
    fieldManager,
    prune,
    rollback,
    steps,
    hold: hold ?? 30 * SECOND,
    checks,
    forceReplace,
    changeCause,
    failOnDrift: options.failOnDrift,
  };
}

async function ship(
  call: Call,
  options: DeployOptions & ReleaseSink,
  interrupt: AbortSignal,
  found: Partial<Own>,
): Promise<VerbResult<Own>> {
  const { verdicts, revision, dropped, ...result } = await deployManifests(call, {
    options: optionsOf(call, options),
    release: options.release === undefined ? undefined : checkReleaseName(options.release),
    dryRun: checkDryRun(options.dryRun) !== undefined,
    ifRevision: checkCount('ifRevision', options.ifRevision),
    createsNamespace: options.createNamespace === true,
    manifests: await readManifests(options, interrupt),
    timeout: call.timeout,
    interrupt,
    onTargets(release, workloads) {
      call.targets.push(...workloads);
      found.release = { ...release, revision: null };
      options.onRelease?.(release);
    },
  });
  const release = found.release ? { ...found.release, revision } : null;
  return { ...result, workloads: verdicts, release, dropped: dropped.map(identityOf) };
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
    runVerb(connection, options, blank, (call) =>
      ship(call, options, interrupt.signal, found).catch((error: unknown): VerbResult<Own> => {
        if (interrupt.signal.aborted)
          return { outcome: 'failed', message: 'the deploy was interrupted before it changed anything' };
        throw error;
      }),
    ),
  );
}
