import { messageOf } from '../../../../kube/errors.js';
import { exec } from '../../../../kube/exec.js';
import { KNOWN } from '../../../../kube/resources.js';
import { type DriverContext, EngineError } from '../../driver.js';
import { engineContainer } from '../connection/container.js';
import { DATABASES, type Server, TEMPLATE1 } from '../connection/server.js';
import type { Session } from '../connection/session.js';
import { BYPASS_OPTIONS, identifier, withoutSecrets } from '../connection/session.js';
import { syncAuthFiles } from '../sync/auth-files.js';
import { installDdlGuard } from './ddl-guard.js';
import { deferUntilCopied } from './deferred.js';
import { pendingIn, storing } from './pending.js';
import { publish } from './publications.js';
import { USER_TABLES } from './relations.js';
import { keepsPaths, pathlessFunctions, settingPath } from './search-paths.js';
import { type Publisher, REPLICATION_ROLE } from './subscriptions.js';

/** Variables come on stdin, up to an empty line, so that no password is among a process's arguments. */
const WITH_VARIABLES = 'while IFS= read -r line && [ -n "$line" ]; do export "$line"; done; exec "$@"';
const LONGEST_QUOTE = 600;

/** A program has run, and failed. Trying again will not help. */
export class ProgramError extends EngineError {}

async function runIn(
  { client, namespace }: DriverContext,
  server: Server,
  command: string[],
  variables: Record<string, string | number>,
  input: Buffer[] = [],
): Promise<Buffer> {
  const { metadata, spec } = server.pod;
  const lines = Object.entries({
    PGOPTIONS: BYPASS_OPTIONS,
    PGAPPNAME: server.name,
    PGCONNECT_TIMEOUT: 10,
    ...variables,
  }).map((pair) => pair.join('='));
  if (lines.some((line) => line.includes('\n')))
    throw new ProgramError('a password or the name of a database holds a line break');
  const pod = { resource: KNOWN.Pod, namespace, name: metadata?.name ?? '' };
  const stdin = Buffer.concat([Buffer.from(`${lines.join('\n')}\n\n`), ...input]);
  const container = engineContainer(spec)?.name ?? '';
  const { hasSucceeded, stdout, stderr } = await exec(
    client,
    pod,
    container,
    ['sh', '-c', WITH_VARIABLES, 'sh', ...command],
    stdin,
  ).catch((error: unknown) => {
    throw new EngineError(`cannot run ${command[0]} in ${server.where}: ${messageOf(error)}`);
  });
  if (hasSucceeded) return stdout;
  const message = `${command[0]} failed in ${server.where}: ${withoutSecrets(stderr).slice(-LONGEST_QUOTE)}`;
  throw /connection|terminat|exit code 137/i.test(stderr) ? new EngineError(message) : new ProgramError(message);
}

/** Takes away what green's init scripts or an earlier try have made. Resolves to the roles that cannot be. */
async function emptyServer(green: Server): Promise<string[]> {
  green.keepSessions([], 0);
  await green.moveControlSession(TEMPLATE1);
  const { control } = green;
  for (const name of await control.column(DATABASES)) {
    await control.rows(`alter database ${identifier(name)} is_template false`);
    await control.rows(`drop database ${identifier(name)} with (force)`);
  }
  const roles = "select quote_ident(rolname) from pg_roles where not starts_with(rolname, 'pg_')";
  for (const role of await control.column(`${roles} and oid <> 10 and rolname <> current_user`))
    await control.rows(`drop owned by ${role}; drop role ${role}`);
  return control.column(roles);
}

/** The dump has what we have changed on blue, so green must take that back too. */
async function inheritChanges(blue: Session, green: Session, pathsStay: boolean): Promise<void> {
  for (const { statement } of await pendingIn(blue, 'at the end'))
    if (!pathsStay || !statement.startsWith('alter function')) await green.rows(storing('at the end', statement));
  for (const one of pathsStay ? await pathlessFunctions(green) : []) await green.rows(settingPath(one).change);
}

/** Gives green blue's roles, databases and schemas, as green's own version dumps them, and no rows but template1's. */
export async function copySchema(
  context: DriverContext,
  blue: Server,
  green: Server,
  publisher: Publisher,
  databases: readonly string[],
): Promise<void> {
  const source = {
    PGHOST: publisher.host,
    PGPORT: publisher.port,
    PGUSER: REPLICATION_ROLE,
    PGPASSWORD: publisher.password,
  };
  const dump = (command: string, PGDATABASE: string) =>
    runIn(context, green, command.split(' '), { ...source, PGDATABASE });
  const { user, password } = green.login;
  const own = { PGHOST: '127.0.0.1', PGPORT: green.port, PGUSER: user, PGPASSWORD: password, PGDATABASE: TEMPLATE1 };
  const psql = 'psql --no-psqlrc --no-password --quiet --set=ON_ERROR_STOP=1 --set=VERBOSITY=terse'.split(' ');
  const restore = (script: Buffer) => runIn(context, green, psql, own, [script, Buffer.from('\n\\q\n')]);

  const roles = await dump(`pg_dumpall --no-password --roles-only --database=${TEMPLATE1}`, TEMPLATE1);
  const present = (await emptyServer(green)).map((role) => `\nCREATE ROLE ${role};`);
  await restore(Buffer.from(present.reduce((script, line) => script.replace(line, ''), String(roles))));
  // The rules may name these roles, and the superuser may now have a password that only they take.
  await syncAuthFiles(blue, green);
  const pgDump = 'pg_dump --no-password --no-subscriptions --no-tablespaces';
  await restore(await dump(`${pgDump} --clean --if-exists`, TEMPLATE1));
  for (const database of databases) await restore(await dump(`${pgDump} --create --schema-only`, database));
  await green.disconnectFrom(TEMPLATE1);

  await blue.inEachDatabaseWith(green, [TEMPLATE1, ...databases], async (original, copy, database) => {
    // No dump says that this schema was dropped.
    if ((await original.rows("select where to_regnamespace('public') is null")).length > 0)
      await copy.rows('drop schema if exists public cascade');
    if (database === TEMPLATE1) return;
    await installDdlGuard(copy);
    // An extension fills its own tables, and blue's rows would then collide.
    const tables = await copy.column(`${USER_TABLES} and pg_relation_size(c.oid) > 0`);
    if (tables.length > 0) await copy.rows(`truncate ${tables.join(', ')} cascade`);
    await inheritChanges(original, copy, keepsPaths(blue.major, green.major));
    await publish(copy);
    await deferUntilCopied(copy);
  });
}
