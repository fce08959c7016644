import { withChildSignal } from '../../base/abort.js';
import { SECOND, toMilliseconds } from '../../base/duration.js';
import { parseSteps } from '../../deploy/canary/parse-steps.js';
import { parseRoute } from '../../deploy/canary/traffic/routers.js';
import type { Check } from '../../deploy/checks/check.js';
import { commandCheck } from '../../deploy/checks/command.js';
import { httpCheck } from '../../deploy/checks/http.js';
import { metricCheck } from '../../deploy/checks/metric.js';
import { prometheusAt } from '../../deploy/checks/prometheus.js';
import { deployRelease } from '../../deploy/deploy.js';
import type { PlanOptions } from '../../deploy/plan/types.js';
import type { DeployRequest, DeployResult } from '../../deploy/ship.js';
import type { FilesRequest } from '../../deploy/sources/files.js';
import { deployManifests } from '../../deploy/sources/files.js';
import { removeRelease } from '../../deploy/sources/removal.js';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import { InvalidError } from '../../kube/errors.js';
import { identityOf } from '../../kube/identity.js';
import { HELM_MANAGER } from '../../release/helm/marks.js';
import type { Release } from '../../release/release.js';
import { shipperIn } from '../../release/shipper.js';
import type { Change } from '../../rollout/run.js';
import { warning } from '../../rollout/run.js';
import { type Call, checkCount, listOption, runVerb, type VerbResult } from '../call.js';
import { withHelmDefaults } from '../chart-options.js';
import { changesOf } from '../edits.js';
import type { DeployOptions, RemoveOptions } from '../options.js';
import type { DeployReport, Report } from '../reports.js';
import { releaseOf } from '../targets.js';
import { checkDryRun } from '../undo.js';
import { chartGiven, filesOf } from './sources.js';

type Own = Omit<DeployReport, keyof Report>;

/** For the command line alone, which names the release when it is interrupted twice. */
interface ReleaseSink {
  onRelease?: (release: Release) => void;
}

const LONGEST_CAUSE = 1000;

function checksOf({ client }: Call, options: DeployOptions, repeatsCommands: boolean): Check[] {
  const timeLimit = toMilliseconds('checkTimeout', options.checkTimeout) || 60 * SECOND;
  const metrics = listOption('checkMetric', options.checkMetric);
  if (metrics.length > 0 !== (options.prometheus !== undefined))
    throw new InvalidError('--check-metric and --prometheus go together');
  const prometheus = options.prometheus === undefined ? undefined : prometheusAt(options.prometheus, client.redactor);
  return [
    ...listOption('checkHttp', options.checkHttp).map((text) => httpCheck(text, timeLimit)),
    ...(prometheus ? metrics.map((text) => metricCheck(text, prometheus, timeLimit)) : []),
    ...listOption('check', options.check).map((command) => ({
      ...commandCheck(command, timeLimit),
      runsInHold: repeatsCommands,
    })),
  ];
}

export function planOptionsOf(call: Call, options: DeployOptions): PlanOptions {
  const isChart = options.chart !== undefined;
  const {
    fieldManager = isChart ? HELM_MANAGER : 'rollwright',
    prune = isChart,
    rollback = true,
    forceReplace,
    changeCause,
  } = options;
  if (isChart && (fieldManager !== HELM_MANAGER || !prune))
    throw new InvalidError(
      'a chart is applied as Helm would, so --field-manager and --prune=false cannot go with --chart',
    );
  if (changeCause !== undefined && (typeof changeCause !== 'string' || changeCause.length > LONGEST_CAUSE))
    throw new InvalidError(`--change-cause takes a text of at most ${LONGEST_CAUSE} characters`);
  if (!/^[\x20-\x7e]{1,128}$/.test(fieldManager))
    throw new InvalidError('--field-manager takes 1 to 128 printable characters');
  const steps = parseSteps(listOption('steps', options.steps));
  const hold = options.hold === 'manual' ? ('manual' as const) : toMilliseconds('hold', options.hold);
  if (hold !== undefined && steps.length === 0)
    call.emit(
      warning('--hold has no effect without --steps; --stable-for sets how long the pods must stay up at the end'),
    );
  if (options.route !== undefined && steps.length === 0)
    throw new InvalidError('--route needs --steps, as in --steps 10%,50%');
  const interval = toMilliseconds('checkInterval', options.checkInterval);
  if (interval !== undefined && interval < SECOND) throw new InvalidError('--check-interval must be 1s or more');
  const checks = checksOf(call, options, interval !== undefined);
  const route = options.route === undefined ? undefined : parseRoute(options.route);
  return {
    fieldManager,
    prune,
    rollback,
    steps,
    hold: hold ?? 30 * SECOND,
    checks,
    checkInterval: interval,
    route,
    forceReplace,
    changeCause,
    failOnDrift: options.failOnDrift,
    shipper: shipperIn(process.env),
  };
}

/** What a verb that may have to restore gets beside its call. */
interface Shipping {
  request: DeployRequest;
  onTargets: FilesRequest['onTargets'];
}

async function ship(
  call: Call,
  options: DeployOptions,
  { request, onTargets }: Shipping,
): Promise<DeployResult & Pick<Own, 'notes'>> {
  const chart = await chartGiven(call, options, request.interrupt);
  if (!chart) return deployManifests(call, { ...request, onTargets, ...(await filesOf(options, request.interrupt)) });
  onTargets(chart.release, []);
  const result = await deployRelease({ run: call, request, ...chart });
  const { notes } = chart.source;
  return result.outcome === 'complete' && notes && request.mode === 'wait' ? { ...result, notes } : result;
}

/** An abort does not reject. It starts the restore, and the report tells how that went. */
function shipping<Options extends DeployOptions>(
  work: (call: Call, options: Options, shipping: Shipping) => Promise<DeployResult>,
) {
  return (connection: ConnectionOptions, options: Options & ReleaseSink): Promise<DeployReport> => {
    const isDryRun = checkDryRun(options.dryRun) !== undefined;
    let release: Own['release'] = null;
    const blank = (changes: Change[]): Own => ({
      ...changesOf(isDryRun)(changes),
      release,
      rolledBack: false,
      restored: [],
      dropped: [],
    });
    const verb = async (call: Call, interrupt: AbortSignal): Promise<VerbResult<Own>> => {
      const request: DeployRequest = {
        options: planOptionsOf(call, options),
        mode: isDryRun ? 'dry-run' : 'wait',
        ifRevision: checkCount('ifRevision', options.ifRevision),
        createsNamespace: options.createNamespace === true,
        ...{ timeout: call.timeout, interrupt },
      };
      const onTargets: Shipping['onTargets'] = (chosen, workloads) => {
        call.targets.push(...workloads);
        release = { ...chosen, revision: null };
        options.onRelease?.(chosen);
      };
      const { verdicts, revision, dropped, ...result } = await work(call, options, { request, onTargets });
      return {
        ...result,
        workloads: verdicts,
        release: release && { ...release, revision },
        dropped: dropped.map(identityOf),
      };
    };
    return withChildSignal(options.signal ?? new AbortController().signal, ({ signal }) =>
      runVerb(withHelmDefaults(connection, options), { ...options, signal: undefined }, blank, (call) =>
        verb(call, signal).catch((error: unknown): VerbResult<Own> => {
          if (signal.aborted)
            return { outcome: 'failed', message: 'the deploy was interrupted before it changed anything' };
          throw error;
        }),
      ),
    );
  };
}

export const deploy = shipping<DeployOptions>(ship);

export const remove = shipping<RemoveOptions>((call, options, { request, onTargets }) => {
  const release = releaseOf(call, options);
  if (!release) throw new InvalidError('remove takes a release, as in: remove release/web');
  onTargets(release, []);
  return removeRelease(call, release, { ...request, options: { ...request.options, prune: true } });
});
