import { parseSteps } from '../../src/deploy/canary/parse-steps.js';
import { deployManifests } from '../../src/deploy/sources/files.js';
import { undoRelease } from '../../src/deploy/undo/undo.js';
import { InvalidError } from '../../src/kube/errors.js';
import { isUnfinished } from '../../src/release/journal/journal.js';
import type { CommandResult } from '../../src/rollout/reports.js';
import type { ProgressEvent, Run } from '../../src/rollout/run.js';
import { isServerError } from '../../src/rollout/server-errors.js';
import { resolveLimits } from '../../src/verdict/limits.js';
import { FILES, type Files, fieldsIn, hookOf, objectsOf, PATHS, RELEASE } from './cluster.js';
import { ROUTE } from './route.js';
import { type Ending, Session } from './session.js';
import type { Fault } from './state.js';
import { pointsOf, type State } from './state.js';

export type Command = Files | 'undo' | 'undo --force';

/** What the user is told, and makes of it. */
type Report = { says: string } & Pick<State, 'next'> & Partial<State>;

/** Short enough that no Lease needs renewing. */
const [HOLD, DEADLINE] = [500, 1500];

export const isUndo = (command: Command) => command === 'undo' || command === 'undo --force';

function timeoutOf({ flags }: State): number {
  return flags.includes('timeout') ? DEADLINE : Number.POSITIVE_INFINITY;
}

function afterRestore({ outcome, message }: CommandResult, isBack: boolean, { origin }: State): Report {
  const says = `${outcome}: ${message}`;
  if (isBack) return { says, next: 'nothing', desired: origin, isReportedComplete: true };
  if (message.includes('To finish: ')) return { says, next: 'deploys or undoes', desired: origin };
  return { says, next: 'nothing', desired: origin, hasYielded: true };
}

/** A command that gives up advises `undo` only where there is something of its own to take back. */
function afterGivingUp(state: State, says: string): Report {
  return { says, next: pointsOf(state).some(isUnfinished) ? 'deploys or undoes' : 'deploys' };
}

async function deploy(run: Run, session: Session, files: Files): Promise<Report> {
  const { flags } = session.state;
  const objects = [...objectsOf(FILES[files]), ...(flags.includes('a hook') ? [hookOf(FILES[files])] : [])];
  const prune = flags.includes('prune');
  const result = await deployManifests(run, {
    manifests: objects.map((object) => ({ object, source: files, locate: () => files })),
    options: {
      steps: parseSteps(flags.includes('steps') ? [1] : []),
      hold: HOLD,
      route: flags.includes('a route') ? ROUTE : undefined,
      checks: [],
      rollback: true,
      fieldManager: 'rollwright',
      prune,
    },
    ...{ release: RELEASE.name, mode: 'wait' as const, timeout: timeoutOf(session.state) },
    interrupt: session.interrupt.signal,
    onTargets: () => {},
  });
  const { outcome, message, rolledBack } = result;
  const { state } = session;
  // Without --prune, an object that the files do not hold may stay.
  const desired = {
    ...state.desired,
    scale: undefined,
    extra: prune ? undefined : fieldsIn(state.store).extra,
    ...FILES[files],
  };
  if (outcome === 'complete')
    return {
      says: outcome,
      next: message.includes('unchanged') ? 'nothing' : 'may undo',
      desired,
      isReportedComplete: true,
      isReportedExact: true,
    };
  if (rolledBack || outcome === 'rollback-incomplete') return afterRestore(result, rolledBack, state);
  if (outcome === 'failed')
    return { says: 'failed, with nothing changed', next: 'nothing', desired: state.result ?? state.origin };
  // A deploy that has lost its journal to a late write is superseded too, but by no one who will go on.
  if (outcome === 'superseded' && !message.includes('Lease') && !message.includes('journal'))
    return { says: outcome, next: 'may undo', hasYielded: true };
  return { ...afterGivingUp(state, outcome), hasLostDeletedLease: message.includes('the Lease was deleted') };
}

/** An undo of a deploy that did not finish goes to what was running, and any other to the revision's files. */
function followsFiles(state: State): boolean {
  return pointsOf(state)
    .filter(isUnfinished)
    .every(({ undo }) => undo?.followsFiles);
}

async function undo(given: Run, session: Session, force: boolean): Promise<Report> {
  const isExact = followsFiles(session.state);
  const { result: standing } = session.state;
  let scale: string | undefined;
  const emit = (event: ProgressEvent) => {
    if (event.type === 'warning' && event.message.includes('keeps the 0 replicas')) scale = 'theirs';
  };
  const request = {
    toRevision: undefined,
    mode: 'wait' as const,
    force,
    isAbort: session.state.flags.includes('a route'),
    timeout: timeoutOf(session.state),
  };
  const result = await undoRelease({ ...given, emit }, RELEASE, request);
  const { state } = session;
  if (result.message.includes('is under way'))
    return { says: 'nothing to abort', next: 'nothing', desired: standing ?? state.origin };
  if (result.message.includes('so nothing was changed'))
    return { says: 'nothing to undo', next: 'nothing', desired: isExact ? state.revision : state.origin };
  if (result.outcome === 'superseded' && /Lease|nothing was changed/.test(result.message))
    return {
      says: 'gave up',
      next: 'deploys or undoes',
      hasLostDeletedLease: result.message.includes('the Lease was deleted'),
    };
  const report = afterRestore(result, result.outcome === 'complete', state);
  return isExact ? { ...report, desired: { ...state.revision, scale }, isReportedExact: true } : report;
}

function report(session: Session, command: Command): Promise<Report> {
  const limits = resolveLimits({
    progressDeadline: session.state.flags.includes('progress deadline') ? DEADLINE : undefined,
  });
  const run = { client: session.client, limits, deadline: Number.POSITIVE_INFINITY, emit: () => {} };
  return (isUndo(command) ? undo(run, session, command !== 'undo') : deploy(run, session, command)).catch(
    (error: unknown): Report => {
      if (error instanceof InvalidError && command === 'undo' && error.message.includes('--force'))
        return { says: `invalid: ${error.message}`, next: 'may force', hasYielded: true };
      const isInterrupt = session.interrupt.signal.aborted && error === session.interrupt.signal.reason;
      if (!isInterrupt && !isServerError(error)) throw error;
      return isUndo(command) ? { says: 'gave up', next: 'deploys or undoes' } : afterGivingUp(session.state, 'gave up');
    },
  );
}

function begin(state: State, command: Command): State {
  const fresh = {
    ...state,
    isReportedComplete: false,
    isReportedExact: false,
    hasYielded: false,
    isForced: command === 'undo --force',
  };
  if (isUndo(command)) return { ...fresh, desired: followsFiles(state) ? state.revision : state.origin };
  return {
    ...fresh,
    desired: {
      ...fieldsIn(state.store),
      scale: undefined,
      ...(state.flags.includes('prune') && { extra: undefined }),
      ...FILES[command],
    },
  };
}

/** Every way in which a command can go from a state, those where the least happens first. */
export async function* endingsOf(state: State, command: Command, kinds: readonly Fault[]): AsyncGenerator<Ending> {
  const scripts: number[][] = [[]];
  const faults = kinds.filter((kind) => !isUndo(command) || kind !== 'SIGINT');
  for (const script of scripts) {
    const session = new Session(begin(state, command), faults, script);
    const { says, ...change } = await report(session, command);
    // An assumption: a deploy leaves the version of an object that it finds as wished, so a late write must not outlast it.
    const { inFlight: late } = session.state;
    const inFlight = isUndo(command) || late?.path === PATHS.journal ? late : undefined;
    yield { story: [...session.story, `says: ${says}`], to: { ...session.state, ...change, inFlight } };
    yield* session.crashes;
    scripts.push(...session.branches);
  }
}
