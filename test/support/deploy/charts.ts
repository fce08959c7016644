import { join } from 'node:path';
import { expect } from 'vitest';
import { installFromConda } from '../../../sandbox/packages.js';
import { toYaml } from '../files.js';
import { configMap } from '../objects.js';
import { idleDeployment } from './deploys.js';

/** Writes a chart from its files' text or objects, and gives its folder. */
export function writeChart(files, contents: Record<string, string | object>, name = 'shop') {
  const all = { 'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`, ...contents };
  for (const [path, content] of Object.entries(all))
    files.write(
      join(name, path),
      typeof content === 'string' ? content : `# JSON keeps a template in one line\n${JSON.stringify(content)}\n`,
    );
  return join(files.dir, name);
}

const PASSWORD = `{{ $old := lookup "v1" "Secret" .Release.Namespace "db" }}apiVersion: v1
kind: Secret
metadata: { name: db }
data:
  PASSWORD: {{ if $old }}{{ $old.data.PASSWORD }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
`;

/** A Deployment without pods, its settings, a generated password, and a ConfigMap that `extra` turns on. */
export const shopChart = (files, more = {}) =>
  writeChart(files, {
    'values.yaml': 'tag: 1\nmode: a\n',
    'templates/web.yaml': idleDeployment('web', {
      image: 'web:{{ .Values.tag }}',
      container: { envFrom: [{ configMapRef: { name: 'settings' } }] },
    }),
    'templates/settings.yaml': configMap('settings', { MODE: '{{ .Values.mode }}' }),
    'templates/db.yaml': PASSWORD,
    'templates/extra.yaml': `{{ if .Values.extra }}${toYaml([configMap('extra', {})])}{{ end }}`,
    ...more,
  });

export const shipChart = (chart: string, ...flags: string[]) => [
  'deploy',
  '--chart',
  chart,
  '--release',
  'shop',
  '--stable-for',
  '0s',
  ...flags,
];

/** The sandbox has Helm 4. This installs Helm 3, and `crane`, which can be an OCI registry. */
export const installHelm3 = async ({ settings }, signal: AbortSignal) =>
  join(await installFromConda(settings.cache, ['kubernetes-helm=3', 'crane'], { signal }), 'bin');

export function helmIn(shell, env = {}) {
  async function helm(...words: string[]) {
    const { code, stdout, stderr } = await shell.run(['helm', ...words], { env });
    expect(code, stderr).toBe(0);
    return stdout;
  }
  const statuses = async () => JSON.parse(await helm('history', 'shop', '-o', 'json')).map(({ status }) => status);
  return { helm, statuses };
}
