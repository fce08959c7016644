import type { Server } from './servers.js';
import { LINK_ROLE } from './streams.js';

// Roles belong to no database, so changes to them are neither replicated nor stopped by the guard.

const flag = (column: string, word: string) => `case when ${column} then '${word}' else 'no${word}' end`;
const FLAGS = Object.entries({
  rolsuper: 'superuser',
  rolinherit: 'inherit',
  rolcreaterole: 'createrole',
  rolcreatedb: 'createdb',
  rolcanlogin: 'login',
  rolreplication: 'replication',
  rolbypassrls: 'bypassrls',
}).map(([column, word]) => flag(column, word));

const ROLES = `select
  (select json_object_agg(quote_ident(rolname), format('%s connection limit %s password %L valid until %L',
      concat_ws(' ', ${FLAGS.join(', ')}), rolconnlimit, rolpassword, coalesce(rolvaliduntil, 'infinity')))
    from pg_authid where not starts_with(rolname, 'pg_') and rolname <> '${LINK_ROLE}') as roles,
  (select coalesce(json_agg(distinct jsonb_build_array(roleid::regrole::text, member::regrole::text, admin_option)), '[]')
    from pg_auth_members where not starts_with(pg_get_userbyid(member), 'pg_')) as members`;

interface Roles {
  roles: Record<string, string>;
  members: [role: string, member: string, isAdmin: boolean][];
}

/** A role that `from` has dropped only loses its login, since it may own things. */
export function roleChanges(from: Roles, to: Roles): string[] {
  const has = ({ members }: Roles, [role, member]: Roles['members'][number]) =>
    members.some((one) => one[0] === role && one[1] === member);
  const [wanted, present] = [new Map(Object.entries(from.roles)), new Map(Object.entries(to.roles))];
  return [
    ...[...wanted].flatMap(([name, options]) =>
      present.get(name) === options ? [] : `${present.has(name) ? 'alter' : 'create'} role ${name} ${options}`,
    ),
    ...[...present].flatMap(([name, options]) =>
      wanted.has(name) || options.includes(' nologin ') ? [] : `alter role ${name} nologin`,
    ),
    ...from.members.flatMap((one) =>
      has(to, one) ? [] : `grant ${one[0]} to ${one[1]}${one[2] ? ' with admin option' : ''}`,
    ),
    ...to.members.flatMap((one) => (has(from, one) ? [] : `revoke ${one[0]} from ${one[1]} cascade`)),
  ];
}

export async function levelRoles(from: Server, to: Server): Promise<void> {
  const [wanted, present] = await Promise.all([from.home.row<Roles>(ROLES), to.home.row<Roles>(ROLES)]);
  const changes = roleChanges(wanted, present);
  if (changes.length > 0) await to.home.rows(changes.join(';\n'));
}
