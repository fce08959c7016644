import { randomUUID } from 'node:crypto';
import { FULL_NAME, RELATIONS } from './guard.js';
import type { Server } from './servers.js';
import { literal, type Session } from './session.js';
import { LINK_ROLE } from './streams.js';

// Positions in the log cannot tell when a subscriber has everything, since the publisher's moves on by itself. A row can.

const LEVEL = 'rollwright.level';

/** The token of the other side's fence for which this server has everything, or null. */
export const LEVEL_TOKEN = `select split_part(setting, '=', 2) from pg_db_role_setting, unnest(setconfig) setting
  where setrole = to_regrole('${LINK_ROLE}') and starts_with(setting, '${LEVEL}=')`;

/** This commit also puts all that was applied, in any database, on the disk. */
export async function markLevel({ home }: Server, token: string): Promise<void> {
  await home.rows(`alter role ${LINK_ROLE} set ${LEVEL} = ${literal(token)}`);
}

/** Whether all that `from` had committed reaches `to` within some milliseconds. */
export async function passMark(from: Session, to: Session, milliseconds: number): Promise<boolean> {
  const id = literal(randomUUID());
  const hasCome = `exists (select from rollwright.marks where id = ${id})`;
  const [, { exists }] = await Promise.all([
    from.rows(`insert into rollwright.marks values (${id})`),
    to.row<{ exists: boolean }>(`do $$ begin
      while not ${hasCome} and clock_timestamp() < now() + interval '${milliseconds} ms' loop perform pg_sleep(0.001); end loop;
    end $$; select ${hasCome}`),
  ]);
  return exists;
}

/** Refreshes the materialized views that the other side has since the last time. One is made after those that it reads. */
export async function refreshViews(session: Session): Promise<void> {
  // Before 17 a view's functions may count on the usual path. Nothing of ours runs under it, since users can write there.
  await session.patiently(`do $$ declare statement text; declare statements text[]; begin
    with done as (delete from rollwright.marks where view is not null returning view)
      select array_agg('refresh materialized view ' || ${FULL_NAME} order by c.oid) into statements
      from ${RELATIONS} and c.relkind = 'm' and ${FULL_NAME} in (select view from done);
    if statements is null then return; end if;
    set local search_path = pg_catalog, public;
    foreach statement in array statements loop execute statement; end loop;
  end $$`);
}

export async function copySequences(from: Session, to: Session): Promise<void> {
  const { all } = await from.row<{ all: string }>(
    `select coalesce(json_agg(s), '[]')::text as "all" from rollwright.sequences() s`,
  );
  if (all === '[]') return;
  await to.rows(`select setval(name::regclass, value::bigint, called)
    from json_to_recordset(${literal(all)}) as s (name text, value text, called boolean)`);
}

/** Where the other side cannot be asked, each sequence at least moves past the rows that have come from it. */
export async function passUsedValues(server: Server): Promise<void> {
  await server.each(await server.databases(), (session) =>
    session.patiently(`do $$ declare used record; begin
      for used in select s.seqrelid::regclass as sequence, a.attrelid::regclass as relation, a.attname from (
          select objid, refobjid, refobjsubid from pg_depend where classid = 'pg_class'::regclass
          union select refobjid, adrelid, adnum from pg_depend join pg_attrdef d on classid = 'pg_attrdef'::regclass and objid = d.oid
        ) as fills (sequence, relation, number)
        join pg_sequence s on s.seqrelid = fills.sequence and s.seqincrement > 0
        join pg_attribute a on a.attrelid = fills.relation and a.attnum = fills.number
        where a.atttypid in ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)
      loop
        execute format('select setval(%1$L, max(%2$I)) from %3$s having max(%2$I) >= (select last_value from %1$s)',
          used.sequence, used.attname, used.relation);
      end loop;
    end $$`),
  );
}
