import { expect, test } from 'vitest';
import { PostgresDriver } from '../../../../../src/upgrade/drivers/postgres/driver.js';
import { chartError } from '../../../../../src/upgrade/drivers/postgres/preflight/chart-layout.js';
import { ignoresVersion } from '../../../../../src/upgrade/drivers/postgres/preflight/chart-templates.js';
import { upgradedStatefulSet } from '../../../../../src/upgrade/green/desired.js';

const OLD_MOUNT = '/var/lib/postgresql/data';
const run = { name: 'run', mountPath: '/var/run/postgresql' };

function blueFrom(chart: string | undefined, pgdata: string | undefined, container = {}, pod = {}) {
  const engine = {
    name: 'postgres',
    image: 'postgres:16.14',
    env: pgdata ? [{ name: 'PGDATA', value: pgdata }] : [],
    volumeMounts: [{ name: 'data', mountPath: OLD_MOUNT }, run],
    ...container,
  };
  return {
    metadata: { name: 'db', labels: chart ? { 'helm.sh/chart': chart } : {} },
    spec: {
      template: { spec: { containers: [engine], ...pod } },
      volumeClaimTemplates: [{ metadata: { name: 'data' } }],
    },
  };
}

function obstacleFor(blue, image: string, patch?: object, chart?: object) {
  const green = upgradedStatefulSet(blue, { images: [{ image }], patch }, new PostgresDriver({}));
  return chartError(blue, green, patch, async () => chart);
}

const cloudPirates = (version: string) =>
  blueFrom(`postgres-${version}`, `${OLD_MOUNT}/pgdata`, { ports: [{ name: 'postgresql', containerPort: 5432 }] });
const groundhog = blueFrom(
  'postgres-1.6.7',
  `${OLD_MOUNT}/pg`,
  {},
  { initContainers: [{ name: 'init', command: ['/initscripts/init.sh'] }] },
);
const bitnami = blueFrom('postgresql-17.1.0', undefined, {
  env: [{ name: 'POSTGRESQL_VOLUME_DIR', value: '/bitnami/postgresql' }],
  volumeMounts: [{ name: 'data', mountPath: '/bitnami/postgresql' }],
});
const unknown = blueFrom('db-1.0.0', `${OLD_MOUNT}/pgdata`);

test.for([
  ['no chart', blueFrom(undefined, undefined), 'postgres:18.4', false],
  ["CloudPirates' chart", cloudPirates('0.20.1'), 'postgres:17.10', false],
  ["CloudPirates' chart", cloudPirates('0.20.1'), 'postgres:18.4', true],
  ["CloudPirates' chart before 0.6", cloudPirates('0.5.0'), 'postgres:18.4', false],
  ["groundhog2k's chart", groundhog, 'postgres:18.4', false],
  ["Bitnami's chart", bitnami, 'bitnami/postgresql:18.4.0', false],
  ['a chart that cannot be read', unknown, 'postgres:16.15', false],
  ['a chart that cannot be read', unknown, 'postgres:17.10', true],
  ['a chart that cannot be read', unknown, 'postgres:latest', true],
  ['a chart with the whole tag in its path', blueFrom('db-1.0.0', `${OLD_MOUNT}/16.14`), 'postgres:16.15', true],
])('%s, case %#, is refused only where the data could be missed', async ([, blue, image, isRefused]) => {
  expect((await obstacleFor(blue, image)) !== undefined).toBe(isRefused);
});

test("the patch that is advised for CloudPirates' chart passes, and no other layout does", async () => {
  const blue = cloudPirates('0.20.1');
  const patch = JSON.parse(/--patch '(.*)'/.exec(await obstacleFor(blue, 'postgres:18.4'))[1]);
  expect(await obstacleFor(blue, 'postgres:18.4', patch)).toBeUndefined();
  patch.spec.template.spec.containers[0].env[0].value = '/var/lib/postgresql/other';
  expect(await obstacleFor(blue, 'postgres:18.4', patch)).toContain('/var/lib/postgresql/18/docker');
});

test('a fixed chart that sets no PGDATA is refused where green needs one', async () => {
  const chart = { statefulSet: 'image: postgres:{{ .Values.tag }}', templates: [], values: '{}' };
  expect(await obstacleFor(blueFrom('db-1.0.0', undefined), 'postgres:17.10', undefined, chart)).toBeUndefined();
  expect(await obstacleFor(blueFrom('db-1.0.0', undefined), 'postgres:18.4', undefined, chart)).toContain('--patch');
});

const DEFINITIONS = `{{/* The tag decides. */}}
{{- define "db.labels" -}}
{{- if .Chart.AppVersion }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}
{{- end }}
{{- define "db.image" }}postgres:{{ .Values.pg.release }}{{ end }}
{{- define "db.dir" }}{{ if .Values.ssd }}/ssd{{ end }}{{ include "db.below" . }}{{ end }}
{{- define "db.below" }}/{{ .Values.pg.release }}{{ end }}`;

test.for([
  ['mountPath: {{ .Values.persistence.mountPath }}', true],
  ['{{ include "db.labels" . | nindent 4 }}\nimagePullPolicy: {{ .Values.image.pullPolicy }}', true],
  ['mountPath: {{ tpl .Values.mount . }}', false],
  ['mountPath: /data/{{ .Values.pg.release }}', false],
  ['mountPath: {{ include "db.dir" . }}', false],
  ['mountPath: {{ include "library.dir" . }}', false],
  ['{{ with .Values.pg }}\nsubPath: {{ .release }}\n{{ end }}', false],
  ['{{ if contains ":18" (include "db.image" .) }}\nsubPath: new\n{{ end }}', false],
  ['{{ if semverCompare ">=18" .Chart.AppVersion }}\nsubPath: new\n{{ end }}', false],
])('a template with %j ignores the version: %s', ([lines, isFixed]) => {
  const statefulSet = `  - image: {{ include "db.image" . }}\n${lines}`;
  const values = JSON.stringify({ mount: '{{ .Values.pg.release }}' });
  expect(ignoresVersion({ statefulSet, templates: [statefulSet, DEFINITIONS], values })).toBe(isFixed);
});
