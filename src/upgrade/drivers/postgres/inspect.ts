import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import { type Findings, findings, type Inspection, isText, reasonOf, type Side, type Surroundings } from '../driver.js';
import { isOnVolume } from './layout.js';
import { configOf, engineContainer, portOf } from './login.js';
import { databaseObstacles, serverObstacles, settingObstacles } from './obstacles.js';
import { namesOf, read } from './reading.js';
import type { Server, Servers } from './servers.js';
import { streamed } from './view.js';

const OLDEST = 14;
const engineOf = ({ spec }: StatefulSet) => engineContainer(spec?.template.spec);

function specRemarks(blue: StatefulSet, green: StatefulSet): Partial<Findings> {
  const { livenessProbe, readinessProbe, startupProbe, env: before = [] } = engineOf(blue) ?? {};
  const logsIn = [livenessProbe, readinessProbe, startupProbe].some((probe) =>
    /\bpsql\b/.test(probe?.exec?.command?.join(' ') ?? ''),
  );
  const [had, has] = [before, engineOf(green)?.env ?? []].map((env) => env.find(({ name }) => name === 'PGDATA'));
  return {
    obstacles: [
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

async function majorOf({ home }: Server): Promise<number> {
  const [number] = await home.texts("select current_setting('server_version_num')");
  return Math.floor(Number(number) / 10_000);
}

async function serverRemarks(server: Server): Promise<Partial<Findings>> {
  const major = await majorOf(server);
  if (major < OLDEST)
    return { obstacles: [`${server.where} runs PostgreSQL ${major}, and this driver needs ${OLDEST} or later`] };
  const reading = await read(server, true);
  const [settings, own, inside, altered, tablespaces] = await Promise.all([
    settingObstacles(server, streamed(reading).length, 'and restart it'),
    serverObstacles(server),
    databaseObstacles(server, namesOf(reading.databases), true),
    server.home.texts("select name from pg_settings where sourcefile like '%.auto.conf' order by 1"),
    server.home.texts("select spcname from pg_tablespace where not starts_with(spcname, 'pg_')"),
  ]);
  return {
    obstacles: [...settings, ...own, ...inside],
    warnings: [
      'DDL is refused until the upgrade is committed or rolled back, except on temporary objects',
      altered.length > 0 && `settings made with ALTER SYSTEM are not copied: ${altered.join(', ')}`,
      tablespaces.length > 0 &&
        `tablespaces are not copied, so green keeps what is in them in its own: ${tablespaces.join(', ')}`,
    ].filter(isText),
  };
}

export async function inspect(
  surroundings: Surroundings,
  servers: Servers,
  blue: Side,
  green: StatefulSet,
): Promise<Inspection> {
  const [pod = {}] = blue.pods;
  const port = await portOf(configOf(surroundings, pod));
  const spec = specRemarks(blue.statefulSet, green);
  const server = await servers
    .connect(blue, port)
    .then(serverRemarks)
    .catch((error: unknown) => ({ obstacles: [reasonOf(error)] }));
  return { port, leader: blue.statefulSet.spec?.ordinals?.start ?? 0, needsTidy: true, ...findings(spec, server) };
}

async function keepsData({ home, pod }: Server): Promise<{ folder: string; isKept: boolean }> {
  const [folder = ''] = await home.texts("select current_setting('data_directory')");
  return { folder, isKept: pod.spec !== undefined && isOnVolume(pod.spec, folder) };
}

/** What only a running green can tell. */
export async function compare(blue: Server, green: Server): Promise<Findings> {
  const both = <T>(ask: (server: Server) => Promise<T>) => Promise.all([ask(blue), ask(green)]);
  const reading = await read(blue, true);
  const rules =
    "select concat_ws(' ', type, database, user_name, address, netmask, auth_method) from pg_hba_file_rules";
  const [[old, fresh], [blueData, greenData], [blueRules, greenRules], used, available, settings] = await Promise.all([
    both(majorOf),
    both(keepsData),
    both(({ home }) => home.texts(rules)),
    blue.each(namesOf(reading.databases), (session) => session.texts('select extname from pg_extension')),
    green.home.texts('select name from pg_available_extensions'),
    settingObstacles(green, streamed(reading).length, 'with --patch'),
  ]);
  const lacking = [...new Set(used.flat())].filter((name) => !available.includes(name));
  const ruleLacking = blueRules.find((rule) => !greenRules.includes(rule));
  return {
    obstacles: [
      fresh < old && `green runs PostgreSQL ${fresh}, which cannot read the schema of ${old}`,
      blueData.isKept &&
        !greenData.isKept &&
        `green keeps its data in ${greenData.folder}, which is on no volume; set PGDATA with --patch`,
      ...lacking.map(
        (name) => `green's image lacks the extension ${name}; choose one that has it, or run: DROP EXTENSION "${name}"`,
      ),
      ...settings,
    ].filter(isText),
    warnings: ruleLacking ? [`green's pg_hba.conf lacks rules of blue's, such as: ${ruleLacking}`] : [],
    notes: {},
  };
}
