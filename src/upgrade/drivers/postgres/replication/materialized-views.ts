import type { Session } from '../connection/session.js';
import { FULL_NAME, USER_RELATIONS } from './relations.js';

/** Refreshes the materialized views that the other side has since the last time. One is made after those that it reads. */
export async function refreshMaterializedViews(session: Session): Promise<void> {
  // Before 17 a view's functions may count on the usual path. Nothing of ours runs under it, since users can write there.
  await session.withoutTimeout(`do $$ declare statement text; declare statements text[]; begin
    with done as (delete from rollwright.marks where view is not null returning view)
      select array_agg('refresh materialized view ' || ${FULL_NAME} order by c.oid) into statements
      from ${USER_RELATIONS} and c.relkind = 'm' and ${FULL_NAME} in (select view from done);
    if statements is null then return; end if;
    set local search_path = pg_catalog, public, pg_temp;
    foreach statement in array statements loop execute statement; end loop;
  end $$`);
}
