import { identifier } from '../connection/session.js';
import { LINK_ROLE } from '../replication/subscriptions.js';
import { LIBRARY } from '../switchover/fence.js';
import { type Change, without } from './changes.js';
import { valueClause } from './setting-values.js';

/** One setting of ALTER ROLE or ALTER DATABASE. Null stands for all roles, or all databases. */
export interface RoleSetting {
  role: string | null;
  database: string | null;
  name: string;
  value: string;
}

export const ROLE_SETTINGS = `select rolname as role, datname as database, lower(split_part(setting, '=', 1)) as name,
    substr(setting, strpos(setting, '=') + 1) as value
  from pg_db_role_setting left join pg_roles r on r.oid = setrole left join pg_database d on d.oid = setdatabase, unnest(setconfig) setting
  where rolname is distinct from '${LINK_ROLE}' and setting !~ '^session_preload_libraries="?${LIBRARY}'`;

export const placeOf = ({ role, database, name }: RoleSetting) => [role, database, name];

export function alterOf({ role, database }: RoleSetting): string {
  return `ALTER ROLE ${role === null ? 'ALL' : identifier(role)}${database === null ? '' : ` IN DATABASE ${identifier(database)}`}`;
}

export function roleSettingChanges(wanted: readonly RoleSetting[], present: readonly RoleSetting[]): Change[] {
  const change = (one: RoleSetting, action: string) => ({
    subject: `${alterOf(one)} SET ${one.name}`,
    sql: `${alterOf(one)} ${action}`,
  });
  const assignment = ({ name, value }: RoleSetting) => `set ${identifier(name)} to ${valueClause(name, value)}`;
  return [
    ...without(present, wanted, placeOf).map((one) => change(one, `reset ${identifier(one.name)}`)),
    ...without(wanted, present, (one) => [placeOf(one), assignment(one)]).map((one) => change(one, assignment(one))),
  ];
}
