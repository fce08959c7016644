// Runs the user's own helm, against our cluster, and never lets it change anything.

import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { APIGroupList } from 'kubernetes-types/meta/v1.js';
import { parseJson } from '../../base/json.js';
import { withKubeconfig } from '../../kube/child-kubeconfig.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { textAt } from '../../verdict/health/conditions.js';
import { MAX_BYTES } from '../limits.js';
import { withoutCredentials } from '../sources/kustomize.js';
import type { RenderedFile } from './rendered.js';
import { splitRendered } from './rendered.js';
import type { ChartOptions, ValuesFiles } from './values.js';
import { chartFlags } from './values.js';

export interface Chart extends ChartOptions {
  chart: string;
  release: string;
  valuesFiles: ValuesFiles;
}

/** Helm has run, and has refused. */
export class HelmError extends InvalidError {}

const NO_HELM =
  '--chart needs helm 3.13 or later on the PATH; get it from https://helm.sh/docs/intro/install/, or with: brew install helm';

/** These would take Helm to another cluster, or make it print the values. */
const OVERRIDES = /^HELM_(KUBE|DEBUG$)/;

async function runHelm(
  client: Client,
  chart: Chart,
  wordsFor: (paths: Map<string, string>) => string[],
): Promise<string> {
  return withKubeconfig(client, async (variables, folder) => {
    const paths = new Map([...chart.valuesFiles.keys()].map((name, i) => [name, join(folder, `values-${i}.yaml`)]));
    for (const [name, path] of paths) await writeFile(path, chart.valuesFiles.get(name) ?? '', { mode: 0o600 });
    const env = Object.fromEntries(
      Object.entries({ ...process.env, ...variables }).filter(([name]) => !OVERRIDES.test(name)),
    );
    const running = promisify(execFile)('helm', wordsFor(paths), {
      env,
      signal: client.signal,
      maxBuffer: 4 * MAX_BYTES,
    });
    running.child.stdin?.end();
    try {
      return (await running).stdout;
    } catch (error) {
      client.signal.throwIfAborted();
      // Node's own message has the whole command line, with the values.
      const { code, stderr = '' } = error as { code?: unknown; stderr?: string };
      if (code === 'ENOENT') throw new InvalidError(NO_HELM);
      const complaint = stderr
        .slice(Math.max(stderr.search(/^Error: /m), 0))
        .replace(/^Error: (\w+ FAILED: )?|\s*Use --debug flag.*/g, '')
        .trim();
      const named = [...paths].reduce(
        (text, [name, path]) => text.replaceAll(path, name),
        withoutCredentials(complaint),
      );
      throw new HelmError(
        `${withoutCredentials(chart.chart)}: helm says: ${client.redactor.lastLines(named, 20).join('\n') || `ended with ${code}`}`,
      );
    }
  });
}

function wordsOf(client: Client, chart: Chart, verb: string[]): (paths: Map<string, string>) => string[] {
  return (paths) => [
    ...verb,
    `--namespace=${client.namespace}`,
    ...chartFlags(chart, paths),
    '--',
    chart.release,
    chart.chart,
  ];
}

/** The release record that Helm would store, with `lookup` and `.Capabilities` from the cluster. */
export async function renderRelease(
  client: Client,
  chart: Chart,
  how: { isInstall: boolean; takesOwnership: boolean },
): Promise<unknown> {
  const verb = how.isInstall ? ['install'] : ['upgrade', ...(chart.reuseValues ? ['--reuse-values'] : [])];
  const more = ['--dry-run=server', '--output=json', ...(how.takesOwnership ? ['--take-ownership'] : [])];
  // What Helm says of a pull from a registry comes first.
  return parseJson(/^\{.*/m.exec(await runHelm(client, chart, wordsOf(client, chart, [...verb, ...more])))?.[0]);
}

/** The `crds/` of the chart and of all its subcharts, enabled or not. */
export async function showCrds(client: Client, chart: Chart): Promise<RenderedFile[]> {
  const source = chartFlags(
    { repo: chart.repo, chartVersion: chart.chartVersion, plainHttp: chart.plainHttp },
    new Map(),
  );
  const shown = await runHelm(client, chart, () => ['show', 'crds', ...source, '--', chart.chart]);
  return [{ path: 'crds/', manifest: shown.replace(/^(Pulled|Digest): .*\n/gm, '') }];
}

/**
 * All that a first install would ship, with the `crds/` of the chart and of its enabled subcharts. Helm renders against the
 * cluster only once those are there, so this goes without `lookup`.
 */
export async function renderWithCrds(client: Client, chart: Chart): Promise<RenderedFile[]> {
  const [version, { groups }] = await Promise.all([
    client.text({ path: '/version' }),
    client.request<APIGroupList>({ path: '/apis' }),
  ]);
  const served = groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion));
  const flags = [
    'template',
    '--include-crds',
    `--kube-version=${textAt(parseJson(version), 'gitVersion')}`,
    `--api-versions=${served.join()}`,
  ];
  return splitRendered(await runHelm(client, chart, wordsOf(client, chart, flags)));
}
