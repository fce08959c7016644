import type { Server } from '../connection/server.js';
import { identifier, literal } from '../connection/session.js';
import { type Change, MismatchError, without } from './changes.js';
import { securablesOf } from './privileges.js';

export interface Database {
  name: string;
  /** As clauses of ALTER DATABASE. */
  options: string;
  allowsConnections: boolean;
  comment: string | null;
}

export const DATABASE_OPTIONS = `select datname as name, format('connection limit %s is_template %s', datconnlimit, datistemplate::text) as options,
  datallowconn as "allowsConnections", shobj_description(oid, 'pg_database') as comment from pg_database where datname <> 'template0'`;

/** The owners and privileges of databases and, from 15 on, of settings. */
export function sharedObjectsIn(major: number, oldest: number): string {
  const databases = `select format('database "%s"', datname), 'database ' || name, 'on database ' || name, datdba, coalesce(datacl, acldefault('d', datdba)), false
    from pg_database, concat('"', replace(datname, '"', '""'), '"') name where datname <> 'template0'`;
  const parameters = `select 'parameter ' || parname, null, format('on parameter "%s"', replace(parname, '"', '""')), 10,
    array(select item from unnest(paracl) item where (select bool_and(grantee <> 10) from aclexplode(array[item]))), true from pg_parameter_acl`;
  return securablesOf(major >= 15 ? `${databases} union all ${parameters}` : databases, oldest);
}

export function databaseChanges(wanted: readonly Database[], present: readonly Database[]): Change[] {
  return without(wanted, present, ({ name, options, comment }) => [name, options, comment]).map(
    ({ name, options, comment }) => ({
      subject: `the database "${name}"`,
      sql: `alter database ${identifier(name)} ${options}; comment on database ${identifier(name)} is ${literal(comment ?? '')}`,
    }),
  );
}

/**
 * Drops those of `to` that are gone, which PostgreSQL allows only where no stream runs. One that holds `data` is never
 * dropped. Resolves to whether there were any.
 */
export async function dropDatabases(
  to: Server,
  wanted: readonly Database[],
  present: readonly Database[],
  withData: readonly string[],
): Promise<boolean> {
  const gone = without(present, wanted, ({ name }) => name);
  const unlike =
    without(wanted, present, ({ name, allowsConnections }) => [name, allowsConnections])[0] ??
    gone.find(({ name }) => withData.includes(name));
  if (unlike)
    throw new MismatchError(`the database "${unlike.name}" was created, dropped, renamed or closed during the upgrade`);
  for (const { name } of gone) {
    await to.disconnectFrom(name);
    await to.control.rows(`alter database ${identifier(name)} is_template false`);
    await to.control.rows(`drop database ${identifier(name)} with (force)`);
  }
  return gone.length > 0;
}
