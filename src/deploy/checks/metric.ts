import type { Pod } from 'kubernetes-types/core/v1.js';
import { formatDuration } from '../../base/duration.js';
import { InvalidError } from '../../kube/errors.js';
import { withinDeadline } from '../../rollout/deadline.js';
import type { Run } from '../../rollout/run.js';
import { warning } from '../../rollout/run.js';
import { identify } from '../../verdict/judge.js';
import { controllerOf } from '../../verdict/ownership.js';
import type { CauseCode } from '../../verdict/types.js';
import type { Check, CheckFailure, CheckScope } from './check.js';
import type { Prometheus, Reading } from './prometheus.js';

const COMPARISONS: Readonly<Record<string, (value: number, limit: number) => boolean>> = {
  '<': (value, limit) => value < limit,
  '<=': (value, limit) => value <= limit,
  '>': (value, limit) => value > limit,
  '>=': (value, limit) => value >= limit,
};

const VARIABLE = /\$(?:(pods|stablePods|namespace)\b|\{(pods|stablePods|namespace)\})/g;

/** A dot is the only character of a pod's name that means something in a pattern. In brackets it needs no escape in any of PromQL's quotes. */
function patternOf(pods: readonly Pod[]): string {
  const names = pods.map((pod) => identify(pod).name.replaceAll('.', '[.]'));
  return names.length > 1 ? `(?:${names.join('|')})` : (names[0] ?? '[.]');
}

const SECONDS: Readonly<Record<string, number>> = {
  ms: 0.001,
  s: 1,
  m: 60,
  h: 3600,
  d: 86_400,
  w: 604_800,
  y: 31_536_000,
};

/** A StatefulSet's new pod has the name of the old one, so no range may reach back to before it was made. */
export function withinLifeOf(pods: readonly Pod[], query: string, now: number): string {
  const births = pods
    .filter((pod) => controllerOf(pod)?.kind === 'StatefulSet')
    .map(({ metadata }) => Date.parse(metadata?.creationTimestamp ?? ''));
  const age = Math.max(Math.floor((now - Math.max(...births)) / 1000), 1);
  return query.replace(/(?<=\[)(?:\d+(?:ms|[smhdwy]))+(?=[\]:])/g, (range) => {
    const parts = [...range.matchAll(/(\d+)(\D+)/g)].map(
      ([, count, unit = '']) => Number(count) * (SECONDS[unit] ?? 0),
    );
    return parts.reduce((sum, part) => sum + part) > age ? `${age}s` : range;
  });
}

export function queryFor(template: string, { release, pods, stablePods }: Omit<CheckScope, 'workloads'>): string {
  const values: Record<string, string> = {
    pods: patternOf(pods.map(({ pod }) => pod)),
    stablePods: patternOf(stablePods),
    namespace: pods[0]?.pod.metadata?.namespace ?? release.namespace,
  };
  return template.replace(VARIABLE, (all, bare, braced) => values[bare ?? braced] ?? all);
}

/** `--check-metric`: every series of a query must be within a limit. */
export function metricCheck(text: string, prometheus: Prometheus, timeLimit: number): Check {
  const [, sign = '', number = ''] = /(<=|>=|<|>)\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*$/i.exec(text) ?? [];
  const [template, isWithin] = [text.slice(0, text.lastIndexOf(sign)).trim(), COMPARISONS[sign]];
  if (!isWithin || !template)
    throw new InvalidError(
      `"${text}" is not a metric check; write a query, then <, <=, > or >=, and a number, as in 'max(errors) < 0.01'`,
    );
  const named = new Set([...template.matchAll(VARIABLE)].map(([, bare, braced]) => bare ?? braced));
  async function read(run: Run, query: string): Promise<Reading> {
    let reading: Reading = { problem: `no answer came within ${formatDuration(timeLimit)}` };
    await withinDeadline({ ...run, deadline: run.client.clock.monotonic() + timeLimit }, async (client) => {
      reading = await prometheus(client, query);
    });
    return reading;
  }
  const failure = (code: CauseCode, what: string, hint: string): CheckFailure => ({
    cause: { code, message: `the check ${text} ${what}`, hint, fatal: true },
    isInconclusive: code === 'CheckInconclusive',
  });
  return {
    ...{ note: `checking ${text}`, name: text, runsInHold: true, isNoisy: true },
    async validate(run) {
      const reading = await read(
        run,
        queryFor(template, { release: { namespace: run.client.namespace, name: '' }, pods: [], stablePods: [] }),
      );
      if (!('problem' in reading)) return;
      if (reading.isInvalid) throw new InvalidError(`--check-metric ${text}: ${reading.problem}`);
      run.emit(warning(`Prometheus cannot be asked now, and no step passes until it can: ${reading.problem}`));
    },
    async run(run, scope) {
      if (named.has('pods') && scope.pods.length === 0) return undefined;
      if (named.has('stablePods') && scope.stablePods.length === 0) {
        run.emit(warning(`the check ${text} is skipped where no old pod is left to compare with`));
        return undefined;
      }
      const pods = named.has('pods') ? scope.pods.map(({ pod }) => pod) : [];
      const reading = await read(run, queryFor(withinLifeOf(pods, template, run.client.now()), scope));
      const values = 'values' in reading ? reading.values : [];
      const past = values.find((value) => !Number.isNaN(value) && !isWithin(value, Number(number)));
      if (past !== undefined) return failure('CheckFailed', `read ${past}`, 'Look at that metric for the new pods.');
      if (values.length > 0 && !values.some(Number.isNaN)) return undefined;
      const what =
        'problem' in reading ? `got an error: ${reading.problem}` : values.length > 0 ? 'read NaN' : 'has no data';
      return failure(
        'CheckInconclusive',
        what,
        'Try the query by hand. A rate needs two scrapes of the new pods, and a ratio needs traffic.',
      );
    },
  };
}
