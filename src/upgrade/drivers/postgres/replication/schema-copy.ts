import { messageOf } from '../../../../kube/errors.js';
import { exec } from '../../../../kube/exec.js';
import { KNOWN } from '../../../../kube/resources.js';
import { type DriverContext, EngineError } from '../../driver.js';
import { engineContainer } from '../connection/container.js';
import { DATABASES, type Server, TEMPLATE } from '../connection/server.js';
import { identifier, PASS, withoutSecrets } from '../connection/session.js';
import { syncAuthFiles } from '../sync/auth-files.js';
import { installGuard, publish, TABLES } from './ddl-guard.js';
import { LINK_ROLE, type Link } from './subscriptions.js';

/** Variables come on stdin, up to an empty line, so that no password is among a process's arguments. */
const WITH_VARIABLES = 'while IFS= read -r line && [ -n "$line" ]; do export "$line"; done; exec "$@"';
const LONGEST_QUOTE = 600;

/** A program has run, and failed. Trying again will not help. */
export class ProgramFailure extends EngineError {}

async function runIn(
  { client, namespace }: DriverContext,
  server: Server,
  command: string[],
  variables: Record<string, string | number>,
  input: Buffer[] = [],
): Promise<Buffer> {
  const { metadata, spec } = server.pod;
  const lines = Object.entries({ PGOPTIONS: PASS, PGAPPNAME: server.name, PGCONNECT_TIMEOUT: 10, ...variables }).map(
    (pair) => pair.join('='),
  );
  if (lines.some((line) => line.includes('\n')))
    throw new ProgramFailure('a password or the name of a database holds a line break');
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
  throw /connection|terminat|exit code 137/i.test(stderr) ? new EngineError(message) : new ProgramFailure(message);
}

/** Takes away what green's init scripts or an earlier try have made. Resolves to the roles that cannot be. */
async function empty(green: Server): Promise<string[]> {
  green.keep([], 0);
  await green.moveHome(TEMPLATE);
  const { home } = green;
  for (const name of await home.texts(DATABASES)) {
    await home.rows(`alter database ${identifier(name)} is_template false`);
    await home.rows(`drop database ${identifier(name)} with (force)`);
  }
  const roles = "select quote_ident(rolname) from pg_roles where not starts_with(rolname, 'pg_')";
  for (const role of await home.texts(`${roles} and oid <> 10 and rolname <> current_user`))
    await home.rows(`drop owned by ${role}; drop role ${role}`);
  return home.texts(roles);
}

/** Gives green blue's roles, databases and schemas, as green's own version dumps them, and no rows but template1's. */
export async function copySchema(
  surroundings: DriverContext,
  blue: Server,
  green: Server,
  link: Link,
  databases: readonly string[],
): Promise<void> {
  const source = { PGHOST: link.host, PGPORT: link.port, PGUSER: LINK_ROLE, PGPASSWORD: link.password };
  const dump = (command: string, PGDATABASE: string) =>
    runIn(surroundings, green, command.split(' '), { ...source, PGDATABASE });
  const { user, password } = green.login;
  const own = { PGHOST: '127.0.0.1', PGPORT: green.port, PGUSER: user, PGPASSWORD: password, PGDATABASE: TEMPLATE };
  const psql = 'psql --no-psqlrc --no-password --quiet --set=ON_ERROR_STOP=1 --set=VERBOSITY=terse'.split(' ');
  const restore = (script: Buffer) => runIn(surroundings, green, psql, own, [script, Buffer.from('\n\\q\n')]);

  const roles = await dump(`pg_dumpall --no-password --roles-only --database=${TEMPLATE}`, TEMPLATE);
  const present = (await empty(green)).map((role) => `\nCREATE ROLE ${role};`);
  await restore(Buffer.from(present.reduce((script, line) => script.replace(line, ''), String(roles))));
  // The rules may name these roles, and the superuser may now have a password that only they take.
  await syncAuthFiles(blue, green);
  const pgDump = 'pg_dump --no-password --no-subscriptions --no-tablespaces';
  await restore(await dump(`${pgDump} --clean --if-exists`, TEMPLATE));
  for (const database of databases) await restore(await dump(`${pgDump} --create --schema-only`, database));
  await green.leave(TEMPLATE);

  await blue.eachWith(green, [TEMPLATE, ...databases], async (original, copy, database) => {
    // No dump says that this schema was dropped.
    if ((await original.rows("select where to_regnamespace('public') is null")).length > 0)
      await copy.rows('drop schema if exists public cascade');
    if (database === TEMPLATE) return;
    await installGuard(copy);
    await publish(copy);
    // An extension fills its own tables, and blue's rows would then collide.
    const tables = await copy.texts(`${TABLES} and pg_relation_size(c.oid) > 0`);
    if (tables.length > 0) await copy.rows(`truncate ${tables.join(', ')} cascade`);
  });
}
