import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import { sameJson } from '../../../../base/equality.js';
import type { UpgradeSpec } from '../../../resource/schema.js';
import {
  type DriverContext,
  type DriverFindings,
  findings,
  type Inspection,
  isText,
  reasonOf,
  type Side,
} from '../../driver.js';
import { engineContainer, podConfigOf, portOf } from '../connection/container.js';
import { type Server, type Servers, TEMPLATE1 } from '../connection/server.js';
import { isOnVolume } from '../data-directory.js';
import { namesOf, StatusReader } from '../status.js';
import { authFileProblem } from '../sync/auth-files.js';
import { replicatedDatabases } from '../view.js';
import { chartError } from './chart-layout.js';
import { readChart } from './chart-templates.js';
import { databaseErrors, serverErrors, settingErrors } from './requirements.js';

const OLDEST = 14;
const engineOf = ({ spec }: StatefulSet) => engineContainer(spec?.template.spec);

function specFindings(blue: StatefulSet, green: StatefulSet): Partial<DriverFindings> {
  const { livenessProbe, readinessProbe, startupProbe, env: before = [] } = engineOf(blue) ?? {};
  const logsIn = [livenessProbe, readinessProbe, startupProbe].some((probe) =>
    /\bpsql\b/.test(probe?.exec?.command?.join(' ') ?? ''),
  );
  const [had, has] = [before, engineOf(green)?.env ?? []].map((env) => env.find(({ name }) => name === 'PGDATA'));
  return {
    errors: [
      [blue, green].some(({ spec }) => (spec?.replicas ?? 1) > 1) &&
        'it has more than one pod, and standbys would be left behind; scale it to one',
      logsIn && 'a probe runs psql, which fails behind the fence; use pg_isready',
    ].filter(isText),
    warnings:
      has && !had
        ? [
            `green gets PGDATA=${has.value}, since from 18 on the image would keep its data off the volume; put that in your files too`,
          ]
        : [],
  };
}

/** Each server numbers its WAL files from one, so green's would take the place of blue's, or block the archive. */
async function archiveError({ control }: Server, blue: StatefulSet, green: StatefulSet): Promise<string | false> {
  const archives = await control.rows(`select where current_setting('archive_mode') <> 'off'
    and (current_setting('archive_command') ~ '%p' or current_setting('archive_library', true) <> '')`);
  const settingsOf = (side: StatefulSet) => {
    const { command, args, env = [], envFrom } = engineOf(side) ?? {};
    const volumes = side.spec?.template.spec?.volumes;
    return { command, args, env: env.filter(({ name }) => name !== 'PGDATA'), envFrom, volumes };
  };
  return (
    archives.length > 0 &&
    sameJson(settingsOf(blue), settingsOf(green)) &&
    'green would archive its WAL where blue does, under the same names; give it another archive_command, or another destination for it, with --patch'
  );
}

async function serverFindings(server: Server, blue: StatefulSet, green: StatefulSet): Promise<Partial<DriverFindings>> {
  const { major, where } = server;
  if (major < OLDEST)
    return { errors: [`${where} runs PostgreSQL ${major}, and this driver needs ${OLDEST} or later`] };
  const status = await new StatusReader().read(server);
  const [settings, own, inside, authFiles, archive, tablespaces] = await Promise.all([
    settingErrors(server, replicatedDatabases(status).length, 'blue'),
    serverErrors(server),
    databaseErrors(server, namesOf(status.databases), true),
    authFileProblem(server),
    archiveError(server, blue, green),
    server.control.column("select spcname from pg_tablespace where not starts_with(spcname, 'pg_')"),
  ]);
  return {
    errors: [...settings, ...own, ...inside, authFiles, archive].filter(isText),
    warnings: [
      'DDL is refused until the upgrade is committed or rolled back, except on temporary objects',
      tablespaces.length > 0 &&
        `tablespaces are not copied, so green keeps what is in them in its own: ${tablespaces.join(', ')}`,
    ].filter(isText),
  };
}

export async function inspect(
  context: DriverContext,
  servers: Servers,
  blue: Side,
  green: StatefulSet,
  patch: UpgradeSpec['patch'],
): Promise<Inspection> {
  const {
    statefulSet,
    pods: [pod = {}],
  } = blue;
  const port = await portOf(podConfigOf(context, pod));
  const spec = specFindings(statefulSet, green);
  const chart = await chartError(statefulSet, green, patch, () => readChart(context.client, statefulSet));
  const server = await servers
    .connect(blue, port)
    .then((connected) => serverFindings(connected, statefulSet, green))
    .catch((error: unknown) => ({ errors: [reasonOf(error)] }));
  const found = findings(spec, { errors: [chart].filter(isText) }, server);
  return { port, leader: statefulSet.spec?.ordinals?.start ?? 0, needsCleanup: true, ...found };
}

async function keepsData({ control, pod }: Server): Promise<{ folder: string; isKept: boolean }> {
  const [folder = ''] = await control.column("select current_setting('data_directory')");
  return { folder, isKept: pod.spec !== undefined && isOnVolume(pod.spec, folder) };
}

/** What only a running green can tell. */
export async function compare(blue: Server, green: Server): Promise<DriverFindings> {
  const databases = [TEMPLATE1, ...(await blue.databases())];
  const [blueData, greenData, used, available] = await Promise.all([
    keepsData(blue),
    keepsData(green),
    blue.inEachDatabase(databases, (session) => session.column('select extname from pg_extension')),
    green.control.column('select name from pg_available_extensions'),
  ]);
  const lacking = [...new Set(used.flat())].filter((name) => !available.includes(name));
  return findings({
    errors: [
      green.major < blue.major && `green runs PostgreSQL ${green.major}, which cannot read the schema of ${blue.major}`,
      blueData.isKept &&
        !greenData.isKept &&
        `green keeps its data in ${greenData.folder}, which is on no volume; set PGDATA with --patch`,
      ...lacking.map(
        (name) => `green's image lacks the extension ${name}; choose one that has it, or run: DROP EXTENSION "${name}"`,
      ),
    ].filter(isText),
  });
}
