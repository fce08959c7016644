import { messageOf } from '../../../kube/errors.js';
import { exec } from '../../../kube/exec.js';
import { KNOWN } from '../../../kube/resources.js';
import { EngineError, type Surroundings } from '../driver.js';
import { TABLES } from './guard.js';
import { engineContainer } from './login.js';
import { DATABASES, type Server } from './servers.js';
import { identifier, PASS, withoutSecrets } from './session.js';
import { LINK_ROLE, type Link } from './streams.js';

/** Variables come on stdin, up to an empty line, so that no password is among a process's arguments. */
const WITH_VARIABLES = 'while IFS= read -r line && [ -n "$line" ]; do export "$line"; done; exec "$@"';
const LONGEST_QUOTE = 600;

/** A program has run, and failed. Trying again will not help. */
export class ProgramFailure extends EngineError {}

async function runIn(
  { client, namespace }: Surroundings,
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
async function empty({ home }: Server): Promise<string[]> {
  for (const name of await home.texts(DATABASES)) {
    await home.rows(`alter database ${identifier(name)} is_template false`);
    await home.rows(`drop database ${identifier(name)} with (force)`);
  }
  const roles = "select quote_ident(rolname) from pg_roles where not starts_with(rolname, 'pg_')";
  for (const role of await home.texts(`${roles} and oid <> 10 and rolname <> current_user`))
    await home.rows(`drop owned by ${role}; drop role ${role}`);
  return home.texts(roles);
}

/** Gives green blue's roles, databases and schemas, as green's own version dumps them, and no rows. */
export async function copySchema(
  surroundings: Surroundings,
  green: Server,
  link: Link,
  databases: readonly string[],
): Promise<void> {
  const blue = { PGHOST: link.host, PGPORT: link.port, PGUSER: LINK_ROLE, PGPASSWORD: link.password };
  const dump = (command: string, PGDATABASE: string) =>
    runIn(surroundings, green, command.split(' '), { ...blue, PGDATABASE });
  const { user, password } = green.login;
  const own = { PGHOST: '127.0.0.1', PGPORT: green.port, PGUSER: user, PGPASSWORD: password, PGDATABASE: 'template1' };
  const psql = 'psql --no-psqlrc --no-password --quiet --set=ON_ERROR_STOP=1 --set=VERBOSITY=terse'.split(' ');
  const restore = (script: Buffer) => runIn(surroundings, green, psql, own, [script, Buffer.from('\n\\q\n')]);

  const roles = await dump('pg_dumpall --no-password --roles-only --database=template1', 'template1');
  const present = (await empty(green)).map((role) => `\nCREATE ROLE ${role};`);
  await restore(Buffer.from(present.reduce((script, line) => script.replace(line, ''), String(roles))));
  for (const database of databases)
    await restore(
      await dump('pg_dump --no-password --create --schema-only --no-subscriptions --no-tablespaces', database),
    );
  // An extension fills its own tables, and blue's rows would then collide.
  await green.each(databases, async (session) => {
    const tables = await session.texts(`${TABLES} and pg_relation_size(c.oid) > 0`);
    if (tables.length > 0) await session.rows(`truncate ${tables.join(', ')} cascade`);
  });
}
