import { identifier } from '../connection/session.js';
import { REPLICATION_ROLE } from '../replication/subscriptions.js';
import { FENCE_LIBRARY } from '../switchover/fence.js';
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
  where rolname is distinct from '${REPLICATION_ROLE}' and setting !~ '^session_preload_libraries="?${FENCE_LIBRARY}'`;

export const scopeOf = ({ role, database, name }: RoleSetting) => [role, database, name];

export function alterRoleClause({ role, database }: RoleSetting): string {
  return `ALTER ROLE ${role === null ? 'ALL' : identifier(role)}${database === null ? '' : ` IN DATABASE ${identifier(database)}`}`;
}

export function roleSettingChanges(wanted: readonly RoleSetting[], present: readonly RoleSetting[]): Change[] {
  const change = (one: RoleSetting, action: string) => ({
    subject: `${alterRoleClause(one)} SET ${one.name}`,
    sql: `${alterRoleClause(one)} ${action}`,
  });
  const assignment = ({ name, value }: RoleSetting) => `set ${identifier(name)} to ${valueClause(name, value)}`;
  return [
    ...without(present, wanted, scopeOf).map((one) => change(one, `reset ${identifier(one.name)}`)),
    ...without(wanted, present, (one) => [scopeOf(one), assignment(one)]).map((one) => change(one, assignment(one))),
  ];
}
