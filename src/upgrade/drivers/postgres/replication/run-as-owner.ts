import type { Session } from '../connection/session.js';
import { FULL_NAME, USER_RELATIONS } from './relations.js';

// From 16 on a subscription applies each change as the table's owner, and stops for good at one that the owner may not
// make. Where that could happen, and before 16, a superuser applies them, so no code of an ordinary role may then run.

const SWITCHES_TO_OWNERS = "current_setting('server_version_num')::int >= 160000";
const isOrdinary = (role: string) => `${role} in (select oid from pg_roles where not rolsuper)`;

/** The tables in which the owner could not make every change. */
const RESTRICTED_TABLES = `select ${FULL_NAME} as name from ${USER_RELATIONS} and c.relkind = 'r' and ${isOrdinary('c.relowner')} and (
  c.relrowsecurity and c.relforcerowsecurity and not (select rolbypassrls from pg_roles where oid = c.relowner)
  or exists (select from unnest('{select,insert,update,delete,truncate}'::text[]) privilege
    where not has_table_privilege(c.relowner, c.oid, privilege)))`;

/** What is computed when a row is written. pg_depend leaves out built-in functions, so the expressions are searched. */
export const CALLS = `select place, owner, call[1]::oid as function from (
    select format('the table %s', c.oid::regclass), c.relowner, tree from pg_class c join (
      select indrelid, concat(indexprs, indpred) from pg_index where indexprs is not null or indpred is not null
      union all select conrelid, conbin::text from pg_constraint where conbin is not null
      union all select partrelid, partexprs::text from pg_partitioned_table
      union all select adrelid, adbin::text from pg_attrdef join pg_attribute on attrelid = adrelid and attnum = adnum where attgenerated <> ''
    ) as trees (relation, tree) on relation = c.oid and c.relkind in ('r', 'p') and c.relpersistence <> 't'
    union all select format('the domain %s', t.oid::regtype), typowner, conbin::text from pg_constraint join pg_type t on t.oid = contypid
    union all select format('the type %s', t.oid::regtype), typowner, ':funcid ' || rngsubdiff::oid from pg_range join pg_type t on t.oid = rngtypid
  ) as expressions (place, owner, tree), regexp_matches(tree, ':(?:op)?funcid (\\d+)', 'g') call`;

/** Some built-in functions run a query, or read files, with the rights of their caller. */
const IS_UNTRUSTED = `not prosecdef and case when prolang in (select oid from pg_language where lanname in ('c', 'internal'))
  then ${isOrdinary('calls.owner')} and (provolatile = 'v' or proname ~ '_to_xml') and proname !~ '^(clock_timestamp|random|gen_random_uuid)$'
  else ${isOrdinary('proowner')} end`;

/** One sentence for each function that an ordinary role could have a superuser run, with what cures it. */
export const SUPERUSER_CALLS = `select distinct format('%s calls %s, which would run as a superuser, since %s; %s', place, p.oid::regprocedure, why,
    case when ${isOrdinary('proowner')} then format('if it may run with the rights of its owner, run: ALTER FUNCTION %s SECURITY DEFINER', p.oid::regprocedure)
    else 'drop what calls it until the upgrade has ended' end)
  from (${CALLS}) calls join pg_proc p on p.oid = calls.function, (
    select case when ${SWITCHES_TO_OWNERS}
      then (select 'the owner of ' || min(name) || ' lacks a right to it or is bound by its row security' from (${RESTRICTED_TABLES}) restricted)
      else 'PostgreSQL before 16 cannot replicate as the owner of a table' end
  ) as reason (why) where why is not null and ${IS_UNTRUSTED}`;

export async function needsRunAsOwner(session: Session): Promise<boolean> {
  return (await session.rows(`select where ${SWITCHES_TO_OWNERS} and exists (${RESTRICTED_TABLES})`)).length > 0;
}
