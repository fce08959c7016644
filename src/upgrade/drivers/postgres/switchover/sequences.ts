import type { Server } from '../connection/server.js';
import type { Session } from '../connection/session.js';
import { literal } from '../connection/session.js';

export async function copySequences(from: Session, to: Session): Promise<void> {
  const { all } = await from.row<{ all: string }>(
    `select coalesce(json_agg(s), '[]')::text as "all" from rollwright.sequences() s`,
  );
  if (all === '[]') return;
  await to.rows(`select setval(name::regclass, value::bigint, called)
    from json_to_recordset(${literal(all)}) as s (name text, value text, called boolean)`);
}

/** Where the other side cannot be asked, each sequence at least moves past the rows that have come from it. */
export async function advanceSequencesPastRows(server: Server): Promise<void> {
  await server.inEachDatabase(await server.databases(), (session) =>
    session.withoutTimeout(`do $$ declare used record; begin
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
