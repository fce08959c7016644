import type { Session } from '../connection/session.js';
import { FINGERPRINT, FINGERPRINTED } from './fingerprint.js';
import { runPending } from './pending.js';
import { FULL_NAME, USER_RELATIONS } from './relations.js';

// Logical replication carries no DDL, so none that changes the schema is let through until the upgrade ends.
// pg_dump leaves out the members of an extension, so all that we put into a database is made a member of plpgsql.
// A backup then needs no right to our schema, and restores to a database without the guard.

const PLPGSQL = "(select oid from pg_extension where extname = 'plpgsql')";

const UNPUBLISH = `
delete from pg_depend where refclassid = 'pg_extension'::regclass and refobjid = ${PLPGSQL} and deptype = 'e'
  and classid in ('pg_publication'::regclass, 'pg_publication_rel'::regclass);
drop publication if exists rollwright, rollwright_roots`;

const UNINSTALL = `
delete from pg_depend where refclassid = 'pg_extension'::regclass and refobjid = ${PLPGSQL} and deptype = 'e'
  and (select schema = 'rollwright' or starts_with(name, 'rollwright') from pg_identify_object(classid, objid, 0));
drop event trigger if exists rollwright_start, rollwright_ddl, rollwright_drop, rollwright_rewrite;
drop schema if exists rollwright cascade`;

const MEMBERS = [
  'schema rollwright',
  ...['marks', 'pending', 'schema'].map((name) => `table rollwright.${name}`),
  'function rollwright.fingerprint',
  'function rollwright.sequences',
  'function rollwright.guard',
  'procedure rollwright.uninstall',
  ...['start', 'ddl', 'drop', 'rewrite'].map((name) => `event trigger rollwright_${name}`),
];

// Markers are only ever inserted under new ids, so they can flow either way without a conflict. One with a `view` says
// that this materialized view has been refreshed, which is not replicated.
const INSTALL = `
create schema rollwright;
create table rollwright.marks (id text primary key default gen_random_uuid(), view text);
insert into rollwright.marks (view) select ${FULL_NAME} from ${USER_RELATIONS} and c.relkind = 'm' and c.relispopulated;

create table rollwright.pending (place int, due text, statement text);
create table rollwright.schema (fingerprint text);
create function rollwright.fingerprint() returns text language sql set search_path = pg_catalog, pg_temp set jit = off as $$ ${FINGERPRINT} $$;
create function rollwright.sequences(out name text, out value text, out called boolean) returns setof record
language plpgsql set search_path = pg_catalog, pg_temp as $$ begin
  for name in select ${FULL_NAME} from ${USER_RELATIONS} and c.relkind = 'S' loop
    execute 'select last_value::text, is_called from ' || name into value, called;
    return next;
  end loop;
end $$;

create procedure rollwright.uninstall()
language plpgsql set search_path = pg_catalog, pg_temp set rollwright.ours = 'on' as $$ declare undo text; begin
  ${UNPUBLISH};
  foreach undo in array array(select statement from rollwright.pending order by place) loop execute undo; end loop;
  ${UNINSTALL};
end $$;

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
  elsif tg_event = 'table_rewrite' then
    perform from pg_class where oid = pg_event_trigger_table_rewrite_oid() and relpersistence <> 't';
  elsif tg_tag in ('GRANT', 'REVOKE') then
    -- Privileges on these are copied at a switch.
    perform from pg_event_trigger_ddl_commands() where object_type !~ '^(TABLE|SEQUENCE|FUNCTION|PROCEDURE|ROUTINE|SCHEMA|TYPE|DOMAIN|LARGE OBJECT)$'
      or rollwright.fingerprint() not in (select fingerprint from rollwright.schema);
  else
    perform from pg_event_trigger_ddl_commands() where schema_name is distinct from 'pg_temp';
    if found then
      perform where exists (select from pg_event_trigger_ddl_commands() where classid::regclass::text <> all('{${FINGERPRINTED}}'))
        or rollwright.fingerprint() not in (select fingerprint from rollwright.schema);
    end if;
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
create event trigger rollwright_rewrite on table_rewrite execute function rollwright.guard();
alter event trigger rollwright_rewrite enable always;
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

/** Notes the schema as we have left it. DDL passes if it is the same afterwards. */
export async function noteSchema(session: Session): Promise<void> {
  await session.rows(`do $$ begin if to_regclass('rollwright.schema') is null then return; end if;
    delete from rollwright.schema; insert into rollwright.schema select rollwright.fingerprint(); end $$`);
}

/** A table that is published needs its replica identity, so that goes back only after the publications have gone. */
export async function removeDdlGuard(session: Session): Promise<void> {
  await session.rows(UNPUBLISH);
  await runPending(session, 'at the end');
  await session.rows(UNINSTALL);
}
