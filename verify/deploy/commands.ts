import { parseSteps } from '../../src/deploy/canary/parse-steps.js';
import { deployManifests } from '../../src/deploy/deploy.js';
import { undoRelease } from '../../src/deploy/undo.js';
import { isUnfinished } from '../../src/release/journal/journal.js';
import type { CommandResult } from '../../src/rollout/reports.js';
import type { Run } from '../../src/rollout/run.js';
import { isServerError } from '../../src/rollout/server-errors.js';
import { resolveLimits } from '../../src/verdict/limits.js';
import { FILES, type Files, fieldsIn, hookOf, objectsOf, PATHS, RELEASE } from './cluster.js';
import { type Ending, type Fault, Session } from './session.js';
import { pointsOf, type State } from './state.js';

export type Command = Files | 'undo';

/** What the user is told, and makes of it. */
type Report = { says: string } & Pick<State, 'next'> & Partial<State>;

/** Short enough that no Lease needs renewing. */
const [HOLD, DEADLINE] = [500, 1500];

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
      checks: [],
      rollback: true,
      fieldManager: 'rollwright',
      prune,
    },
    ...{ release: RELEASE.name, dryRun: false, timeout: timeoutOf(session.state) },
    interrupt: session.interrupt.signal,
    onTargets: () => {},
  });
  const { outcome, message, rolledBack } = result;
  const { state } = session;
  // Without --prune, an object that the files do not hold may stay.
  const desired = { ...state.desired, extra: prune ? undefined : fieldsIn(state.store).extra, ...FILES[files] };
  if (outcome === 'complete')
    return {
      says: outcome,
      next: message.includes('unchanged') ? 'nothing' : 'may undo',
      desired,
      isReportedComplete: true,
    };
  if (rolledBack || outcome === 'rollback-incomplete') return afterRestore(result, rolledBack, state);
  if (outcome === 'failed')
    return { says: 'failed, with nothing changed', next: 'nothing', desired: state.result ?? state.origin };
  // A deploy that has lost its journal to a late write is superseded too, but by no one who will go on.
  if (outcome === 'superseded' && result.verdicts.some((verdict) => verdict.outcome === outcome))
    return { says: outcome, next: 'may undo', hasYielded: true };
  return afterGivingUp(state, outcome);
}

async function undo(run: Run, session: Session): Promise<Report> {
  const result = await undoRelease(run, RELEASE, {
    toRevision: undefined,
    mode: 'wait',
    timeout: timeoutOf(session.state),
  });
  if (result.message.includes('so nothing was changed'))
    return { says: 'nothing to undo', next: 'nothing', desired: session.state.origin };
  if (result.outcome === 'superseded' && !result.workloads?.length)
    return { says: 'gave up', next: 'deploys or undoes' };
  return afterRestore(result, result.outcome === 'complete', session.state);
}

function report(session: Session, command: Command): Promise<Report> {
  const limits = resolveLimits({
    progressDeadline: session.state.flags.includes('progress deadline') ? DEADLINE : undefined,
  });
  const run = { client: session.client, limits, deadline: Number.POSITIVE_INFINITY, emit: () => {} };
  return (command === 'undo' ? undo(run, session) : deploy(run, session, command)).catch((error: unknown) => {
    const isInterrupt = session.interrupt.signal.aborted && error === session.interrupt.signal.reason;
    if (!isInterrupt && !isServerError(error)) throw error;
    return command === 'undo'
      ? { says: 'gave up', next: 'deploys or undoes' }
      : afterGivingUp(session.state, 'gave up');
  });
}

function begin(state: State, command: Command): State {
  const fresh = { ...state, isReportedComplete: false, hasYielded: false };
  if (command === 'undo') return { ...fresh, desired: state.origin };
  return {
    ...fresh,
    desired: {
      ...fieldsIn(state.store),
      ...(state.flags.includes('prune') && { extra: undefined }),
      ...FILES[command],
    },
  };
}

/** Every way in which a command can go from a state, those where the least happens first. */
export async function* endingsOf(state: State, command: Command, kinds: readonly Fault[]): AsyncGenerator<Ending> {
  const scripts: number[][] = [[]];
  const faults = kinds.filter((kind) => command !== 'undo' || kind !== 'SIGINT');
  for (const script of scripts) {
    const session = new Session(begin(state, command), faults, script);
    const { says, ...change } = await report(session, command);
    // An assumption: a deploy leaves the version of an object that it finds as wished, so a late write must not outlast it.
    const { inFlight: late } = session.state;
    const inFlight = command === 'undo' || late?.path === PATHS.journal ? late : undefined;
    yield { story: [...session.story, `says: ${says}`], to: { ...session.state, ...change, inFlight } };
    yield* session.crashes;
    scripts.push(...session.branches);
  }
}
