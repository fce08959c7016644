import type { Session } from '../connection/session.js';

// Logical replication carries no DDL, so none is let through until the upgrade ends.
// pg_dump leaves out the members of an extension, so all that we put into a database is made a member of plpgsql.
// A backup then needs no right to our schema, and restores to a database without the guard.

/** The user's own relations, as `c` and `n`. */
export const USER_RELATIONS = `pg_class c join pg_namespace n on n.oid = c.relnamespace
  where n.nspname not in ('rollwright', 'information_schema') and not starts_with(n.nspname, 'pg_')`;
export const FULL_NAME = "format('%I.%I', n.nspname, c.relname)";
export const USER_TABLES = `select ${FULL_NAME} as name from ${USER_RELATIONS} and c.relkind = 'r'`;

const PLPGSQL = "(select oid from pg_extension where extname = 'plpgsql')";

const UNINSTALL = `
delete from pg_depend where refclassid = 'pg_extension'::regclass and refobjid = ${PLPGSQL} and deptype = 'e'
  and (select schema = 'rollwright' or starts_with(name, 'rollwright') from pg_identify_object(classid, objid, 0));
drop event trigger if exists rollwright_start, rollwright_ddl, rollwright_drop;
drop publication if exists rollwright;
drop schema if exists rollwright cascade`;

const MEMBERS = [
  'schema rollwright',
  'table rollwright.marks',
  'function rollwright.sequences',
  'function rollwright.guard',
  'procedure rollwright.uninstall',
  ...['start', 'ddl', 'drop'].map((name) => `event trigger rollwright_${name}`),
];

// Markers are only ever inserted under new ids, so they can flow either way without a conflict. One with a `view` says
// that this materialized view has been refreshed, which is not replicated.
const INSTALL = `
create schema rollwright;
create table rollwright.marks (id text primary key default gen_random_uuid(), view text);
insert into rollwright.marks (view) select ${FULL_NAME} from ${USER_RELATIONS} and c.relkind = 'm' and c.relispopulated;

create function rollwright.sequences(out name text, out value text, out called boolean) returns setof record
language plpgsql set search_path = pg_catalog as $$ begin
  for name in select ${FULL_NAME} from ${USER_RELATIONS} and c.relkind = 'S' loop
    execute 'select last_value::text, is_called from ' || name into value, called;
    return next;
  end loop;
end $$;

create procedure rollwright.uninstall()
language plpgsql set search_path = pg_catalog, pg_temp set rollwright.ours = 'on' as $$ begin ${UNINSTALL}; end $$;

create function rollwright.guard() returns event_trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$ declare stack text; begin
  if tg_tag = 'REINDEX' or current_setting('rollwright.ours', true) = 'on'
    and exists (select from pg_roles where rolname = session_user and rolsuper) then return; end if;
  if tg_tag = 'REFRESH MATERIALIZED VIEW' then
    if tg_event = 'sql_drop' then return; end if;
    insert into rollwright.marks (view) select object_identity from pg_event_trigger_ddl_commands();
    return;
  end if;
  if tg_event = 'ddl_command_start' then
    -- These commit a part of their work before they end. They cannot be nested in another statement, as is the
    -- ALTER TABLE that REFRESH MATERIALIZED VIEW CONCURRENTLY runs on a temporary table.
    get diagnostics stack = pg_context;
    perform where current_query() ~* '[[:<:]]concurrently[[:>:]]' and strpos(stack, chr(10)) = 0;
  elsif tg_event = 'sql_drop' then
    perform from pg_event_trigger_dropped_objects() where original and not is_temporary;
  else
    perform from pg_event_trigger_ddl_commands() where schema_name is distinct from 'pg_temp';
  end if;
  if found then
    raise exception '% is not allowed while rollwright upgrades this server', tg_tag
      using errcode = 'object_in_use', hint = 'Commit the upgrade, or roll it back, and try again.';
  end if;
end $$;

create event trigger rollwright_start on ddl_command_start when tag in ('ALTER TABLE', 'CREATE INDEX', 'DROP INDEX')
  execute function rollwright.guard();
create event trigger rollwright_ddl on ddl_command_end execute function rollwright.guard();
create event trigger rollwright_drop on sql_drop execute function rollwright.guard();
alter event trigger rollwright_start enable always;
alter event trigger rollwright_ddl enable always;
alter event trigger rollwright_drop enable always;
${MEMBERS.map((member) => `alter extension plpgsql add ${member}`).join(';\n')}`;

const IS_GUARDED = "to_regclass('rollwright.marks') is not null";

export async function installDdlGuard(session: Session): Promise<void> {
  const { exists } = await session.row<{ exists: boolean }>(`select ${IS_GUARDED} as exists`);
  if (!exists) await session.rows(INSTALL);
}

/** ALTER EXTENSION takes no publication or subscription, so this writes the row that it would. */
export function hideFromDumps(rows: string): string {
  return `insert into pg_depend (classid, objid, objsubid, refclassid, refobjid, refobjsubid, deptype)
    select tableoid, oid, 0, 'pg_extension'::regclass, ${PLPGSQL}, 0, 'e' from ${rows}`;
}

export async function createPublication(session: Session): Promise<void> {
  const publication = "pg_publication where pubname = 'rollwright'";
  await session.rows(`do $$ begin
    if exists (select from ${publication}) then return; end if;
    create publication rollwright for all tables;
    ${hideFromDumps(publication)};
  end $$`);
}

export async function removeDdlGuard(session: Session): Promise<void> {
  await session.rows(UNINSTALL);
}
