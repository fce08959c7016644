import { identifier, literal } from '../connection/session.js';
import { REPLICATION_ROLE } from '../replication/subscriptions.js';
import { type Change, without } from './changes.js';

export interface Role {
  oid: string;
  name: string;
  /** As clauses of ALTER ROLE. */
  options: string[];
  comment: string | null;
}

const FLAGS = Object.entries({
  rolsuper: 'superuser',
  rolinherit: 'inherit',
  rolcreaterole: 'createrole',
  rolcreatedb: 'createdb',
  rolcanlogin: 'login',
  rolreplication: 'replication',
  rolbypassrls: 'bypassrls',
}).map(([column, word]) => `case when ${column} then '${word}' else 'no${word}' end`);

export const ROLES = `select oid, rolname as name, shobj_description(oid, 'pg_authid') as comment,
    array[${FLAGS.join(', ')}, 'connection limit ' || rolconnlimit, format('password %L', rolpassword),
      format('valid until %L', coalesce(rolvaliduntil, 'infinity'))] as options
  from pg_authid where not starts_with(rolname, 'pg_') and rolname <> '${REPLICATION_ROLE}' order by oid`;

/** `oids` gives the oid of a present role by that of a wanted one, where they are known to be the same role. */
export function roleRenames(wanted: readonly Role[], present: readonly Role[], oids: Record<string, string>): Change[] {
  const byOid = new Map(present.map((role) => [role.oid, role]));
  const renamed = wanted.flatMap(({ oid, name }) => {
    const role = byOid.get(oids[oid] ?? '');
    return role && role.name !== name ? { role, name } : [];
  });
  const inTheWay = present.filter(({ name }) => renamed.some((one) => one.name === name));
  const rename = ({ name: old }: Role, from: string, to: string) => ({
    subject: `the new name of the role "${old}"`,
    sql: `alter role ${identifier(from)} rename to ${identifier(to)}`,
  });
  // Two roles may have swapped their names.
  const aside = ({ oid }: Role) => `rollwright_${oid}`;
  return [
    ...[...new Set([...renamed.map(({ role }) => role), ...inTheWay])]
      .filter((role) => role.name !== aside(role))
      .map((role) => rename(role, role.name, aside(role))),
    ...renamed.map(({ role, name }) => rename(role, aside(role), name)),
  ];
}

export function roleChanges(wanted: readonly Role[], present: readonly Role[]): Change[] {
  const byName = new Map(present.map((role) => [role.name, role]));
  return wanted.flatMap(({ name, options, comment }) => {
    const role = byName.get(name);
    // No statement makes the expiry null again, so none is set that need not be.
    const changed = without(options, role?.options ?? ["valid until 'infinity'"]);
    return [
      ...(changed.length > 0 ? [`${role ? 'alter' : 'create'} role ${identifier(name)} ${changed.join(' ')}`] : []),
      ...(comment === (role?.comment ?? null)
        ? []
        : [`comment on role ${identifier(name)} is ${literal(comment ?? '')}`]),
    ].map((sql) => ({ subject: `the role "${name}"`, sql }));
  });
}
