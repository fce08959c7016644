import { whatRemains } from '../../src/api/release-undo.js';
import { deployManifests } from '../../src/deploy/deploy.js';
import type { Restoration } from '../../src/deploy/restore.js';
import { undoRelease } from '../../src/deploy/undo-release.js';
import { LeaseLostError } from '../../src/kube/lease.js';
import { isUnfinished } from '../../src/release/journal/journal.js';
import type { Run } from '../../src/rollout/run.js';
import { isServerError } from '../../src/rollout/server-errors.js';
import { resolveLimits } from '../../src/verdict/limits.js';
import { FILES, type Files, fieldsIn, objectsOf, PATHS, RELEASE } from './cluster.js';
import { type Ending, type Fault, Session } from './session.js';
import { pointsOf, type State } from './state.js';

export type Command = Files | 'undo';

/** What the user is told, and makes of it. */
type Report = { says: string } & Pick<State, 'next'> & Partial<State>;

/** No wait in the model takes any time. */
const TIMEOUT = Number.POSITIVE_INFINITY;
const LIMITS = resolveLimits();

function afterRestore(restoration: Restoration, { origin }: State, says: string): Report {
  const remains = whatRemains(restoration, RELEASE);
  if (!remains) return { says, next: 'nothing', wish: origin, isReportedComplete: true };
  if (restoration.isPending) return { says: remains, next: 'deploys or undoes', wish: origin };
  return { says: remains, next: 'nothing', wish: origin, hasYielded: true };
}

/** A command that gives up advises `undo` only where there is something of its own to take back. */
function afterGivingUp(state: State, says: string): Report {
  return { says, next: pointsOf(state).some(isUnfinished) ? 'deploys or undoes' : 'deploys' };
}

async function deploy(run: Run, session: Session, files: Files): Promise<Report> {
  const { outcome, reason, restoration, hasWritten } = await deployManifests(run, {
    manifests: objectsOf(FILES[files]).map((object) => ({ object, source: files, locate: () => files })),
    ...{ steps: [], hold: 0, checks: { commands: [], http: [], timeLimit: 0 }, rollback: true, timeout: TIMEOUT },
    ...{ release: RELEASE.name, fieldManager: 'rollwright', prune: false, dryRun: false },
    interrupt: session.interrupt.signal,
    onItems: async () => {},
    onRelease: () => {},
  });
  const { state } = session;
  // Without --prune, an object that the files do not hold may stay.
  const wish = { ...state.wish, extra: fieldsIn(state.store).extra, ...FILES[files] };
  if (outcome === 'complete')
    return { says: outcome, next: hasWritten ? 'may undo' : 'nothing', wish, isReportedComplete: true };
  if (restoration) return afterRestore(restoration, state, 'failed, and rolled back');
  if (outcome === 'failed' && !hasWritten)
    return { says: 'failed, with nothing changed', next: 'nothing', wish: state.result ?? state.origin };
  // A deploy that has lost its journal to a late write is superseded too, but by no one who will go on.
  if (outcome === 'superseded' && !reason) return { says: outcome, next: 'may undo', hasYielded: true };
  return afterGivingUp(state, outcome);
}

async function undo(run: Run, session: Session): Promise<Report> {
  const { undone, restoration } = await undoRelease(run, RELEASE, {
    toRevision: undefined,
    how: 'wait',
    timeout: TIMEOUT,
    onObjects: async () => {},
    onRemoval: async () => {},
    onBegin: () => {},
  });
  if (undone.length === 0) return { says: 'nothing to undo', next: 'nothing', wish: session.state.origin };
  return afterRestore(restoration, session.state, `undid revision ${undone.map(({ revision }) => revision).join()}`);
}

function report(session: Session, command: Command): Promise<Report> {
  const run = { client: session.client, limits: LIMITS, endsAt: TIMEOUT, emit: () => {} };
  return (command === 'undo' ? undo(run, session) : deploy(run, session, command)).catch((error: unknown) => {
    const isInterrupt = session.interrupt.signal.aborted && error === session.interrupt.signal.reason;
    if (!isInterrupt && !isServerError(error) && !(error instanceof LeaseLostError)) throw error;
    return command === 'undo'
      ? { says: 'gave up', next: 'deploys or undoes' }
      : afterGivingUp(session.state, 'gave up');
  });
}

function begin(state: State, command: Command): State {
  const fresh = { ...state, isReportedComplete: false, hasYielded: false };
  if (command === 'undo') return { ...fresh, wish: state.origin };
  return { ...fresh, wish: { ...fieldsIn(state.store), ...FILES[command] } };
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
