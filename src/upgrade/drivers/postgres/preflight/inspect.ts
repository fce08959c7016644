import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import { sameJson } from '../../../../base/equality.js';
import { enumerate } from '../../../../base/wording.js';
import type { UpgradeSpec } from '../../../resource/schema.js';
import { maxPauseOf } from '../../../resource/upgrade.js';
import {
  type DriverContext,
  type DriverFindings,
  EngineError,
  findings,
  type Inspection,
  isText,
  reasonOf,
  type Side,
} from '../../driver.js';
import { ordinalOf, replicaCount } from '../../replicas.js';
import { engineContainer, podConfigOf, portOf } from '../connection/container.js';
import { type Server, TEMPLATE1 } from '../connection/server.js';
import type { Servers } from '../connection/servers.js';
import { isOnVolume, majorOfImage, mountOf } from '../data-directory.js';
import { keepsPaths, pathlessFunctions } from '../replication/search-paths.js';
import { isStandby, senderAddresses, standbyErrors } from '../standbys.js';
import { namesOf, StatusReader } from '../status.js';
import { authFileProblem } from '../sync/auth-files.js';
import { shortfallErrors, shortfallsOf } from '../sync/required-settings.js';
import { replicatedDatabases } from '../view.js';
import { chartError } from './chart-layout.js';
import { readChart } from './chart-templates.js';
import { databaseErrors, serverErrors, tableErrors } from './requirements.js';

const OLDEST = 14;
const engineOf = ({ spec }: StatefulSet) => engineContainer(spec?.template.spec);

function specFindings(blue: StatefulSet, green: StatefulSet, spec: UpgradeSpec): Partial<DriverFindings> {
  const { livenessProbe, readinessProbe, startupProbe, env: before = [] } = engineOf(blue) ?? {};
  const logsIn = [livenessProbe, readinessProbe, startupProbe].some((probe) =>
    /\bpsql\b/.test(probe?.exec?.command?.join(' ') ?? ''),
  );
  const [had, has] = [before, engineOf(green)?.env ?? []].map((env) => env.find(({ name }) => name === 'PGDATA'));
  return {
    errors: logsIn ? ['a probe runs psql, which fails behind the fence; use pg_isready'] : [],
    warnings:
      has && !had && !spec.files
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
    'green would archive its WAL where blue does, under the same names; give it another archive_command, or another destination for it'
  );
}

/** Why blue must not be restarted for a setting. */
export async function restartBlocker(server: Server, allowRestart: boolean | undefined): Promise<string | undefined> {
  const { folder } = await keepsData(server);
  if (!mountOf(server.pod.spec, folder))
    return `its data in ${folder} is on no volume and would not outlast a restart, so mount one`;
  return allowRestart ? undefined : 'let rollwright set that, with one restart of it, by --allow-restart';
}

async function pathWarnings(server: Server, databases: readonly string[], green: StatefulSet): Promise<string[]> {
  const found = (await server.inEachDatabase(databases, pathlessFunctions)).flat();
  const isKept = keepsPaths(server.major, majorOfImage(engineOf(green)?.image) ?? 18);
  const names = found.filter(({ runsOnWrites }) => isKept || runsOnWrites).map(({ name }) => name);
  const until = isKept
    ? 'which green keeps, since from 17 on they would fail in an index or a materialized view'
    : 'until the upgrade ends';
  return names.length > 0
    ? [
        `these functions may name an object without its schema, so they get a search_path, ${until}: ${enumerate(names, 10)}`,
      ]
    : [];
}

async function serverFindings(
  server: Server,
  blue: Side,
  green: StatefulSet,
  spec: UpgradeSpec,
): Promise<Partial<DriverFindings>> {
  const { major, where } = server;
  if (major < OLDEST)
    return { errors: [`${where} runs PostgreSQL ${major}, and this driver needs ${OLDEST} or later`] };
  const status = await new StatusReader().read(server);
  const databases = namesOf(status.databases);
  const [shortfalls, blocker, own, inside, sizes, paths, authFiles, archive, tablespaces] = await Promise.all([
    shortfallsOf(server, replicatedDatabases(status).length, replicaCount(blue)),
    restartBlocker(server, spec.allowRestart),
    serverErrors(server),
    databaseErrors(server, databases, true),
    tableErrors(server, databases, maxPauseOf(spec)),
    pathWarnings(server, databases, green),
    authFileProblem(server),
    archiveError(server, blue.statefulSet, green),
    server.control.column("select spcname from pg_tablespace where not starts_with(spcname, 'pg_')"),
  ]);
  const low = shortfalls.filter(({ isLowNow }) => isLowNow).map(({ name, wanted }) => `${name} = ${wanted}`);
  return {
    errors: [
      ...shortfallErrors(server, shortfalls, replicaCount(blue) > 0, blocker),
      ...own,
      ...inside,
      ...sizes,
      authFiles,
      archive,
    ].filter(isText),
    warnings: [
      'DDL that changes the schema is refused until the upgrade is committed or rolled back',
      low.length > 0 && `${where} will restart once, to take ${low.join(', ')}; it serves no one for those seconds`,
      ...paths,
      tablespaces.length > 0 &&
        `tablespaces are not copied, so green keeps what is in them in its own: ${tablespaces.join(', ')}`,
    ].filter(isText),
  };
}

async function findPrimary(servers: Servers, { name, pods }: Side, port: number): Promise<Server> {
  for (const pod of pods) {
    const server = await servers.connectTo(pod, port);
    if (!(await isStandby(server))) return server;
  }
  throw new EngineError(`statefulset/${name} holds only standbys; upgrade the one that has their primary`);
}

export async function replicaAddresses(context: DriverContext, servers: Servers, blue: Side): Promise<string[]> {
  const ask = async () =>
    senderAddresses(await findPrimary(servers, blue, await portOf(podConfigOf(context, blue.pods[0] ?? {}))));
  // `inspect` says why a server does not answer.
  const answer = await ask().catch(reasonOf);
  return Array.isArray(answer) ? answer : [];
}

export async function inspect(
  context: DriverContext,
  servers: Servers,
  blue: Side,
  green: StatefulSet,
  spec: UpgradeSpec,
): Promise<Inspection> {
  const { statefulSet } = blue;
  const state = {
    port: await portOf(podConfigOf(context, blue.pods[0] ?? {})),
    leader: statefulSet.spec?.ordinals?.start ?? 0,
  };
  const chart = spec.files
    ? undefined
    : await chartError(statefulSet, green, spec.patch, () => readChart(context.client, statefulSet));
  const ask = async () => {
    const primary = await findPrimary(servers, blue, state.port);
    if (ordinalOf(primary.pod) !== state.leader)
      return {
        errors: [`${primary.where} is the primary, but green's would be its first pod; fail over to the first pod`],
      };
    return findings(await serverFindings(primary, blue, green, spec), {
      errors: await standbyErrors(servers, primary, blue, state),
    });
  };
  const server = await ask().catch((error: unknown) => ({ errors: [reasonOf(error)] }));
  const found = findings(specFindings(statefulSet, green, spec), { errors: [chart].filter(isText) }, server);
  return { ...state, needsCleanup: true, clonesReplicas: true, needsVersion2: true, ...found };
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
        `green keeps its data in ${greenData.folder}, which is on no volume; set PGDATA in your files, or with --patch`,
      ...lacking.map(
        (name) => `green's image lacks the extension ${name}; choose one that has it, or run: DROP EXTENSION "${name}"`,
      ),
    ].filter(isText),
  });
}
