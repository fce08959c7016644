// What green gets only after its rows: checks that old rows may break, and indexes, which are quicker to build at once.

import type { Session } from '../connection/session.js';
import { literal } from '../connection/session.js';
import type { TemporaryChange } from './pending.js';
import { changeUntil, keepsPending } from './pending.js';
import { FULL_NAME, USER_RELATIONS } from './relations.js';

const COMMENT = (kind: string, of: string) =>
  `coalesce('; comment on constraint ' || quote_ident(conname) || ' on ${kind} ' || ${of} || ' is ' || quote_literal(obj_description(k.oid, 'pg_constraint')), '')`;

const check = (kind: 'table' | 'domain', of: string, where: string) => `select
    format('alter ${kind} %s drop constraint %I', ${of}, conname) as change,
    format('alter ${kind} %s add constraint %I %s', ${of}, conname, pg_get_constraintdef(k.oid)) || ${COMMENT(kind === 'table' ? '' : kind, of)} as undo
  from pg_constraint k where contype = 'c' and not convalidated and coninhcount = 0 and ${where}`;

const UNCHECKED = `${check('table', 'conrelid::regclass::text', 'conrelid <> 0')} union all ${check('domain', 'contypid::regtype::text', 'contypid <> 0')}`;

export const uncheckedOf = (table: string) =>
  check('table', 'conrelid::regclass::text', `conrelid = ${literal(table)}::regclass`);

/** Only those that their definition says all about, and that nothing else needs. */
const PLAIN_INDEXES = `select format('drop index %s', ${FULL_NAME}) as change, pg_get_indexdef(c.oid) as undo
  from ${USER_RELATIONS} and c.relkind = 'i' and not c.relispartition and obj_description(c.oid, 'pg_class') is null
    and exists (select from pg_index where indexrelid = c.oid and not (indisunique or indisexclusion or indisclustered))
    and not exists (select from pg_attribute where attrelid = c.oid and attstattarget >= 0)
    and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype in ('e', 'x'))`;

export async function deferUntilCopied(session: Session): Promise<void> {
  if (!(await keepsPending(session))) return;
  await changeUntil(session, 'after the copy', await session.rows<TemporaryChange>(PLAIN_INDEXES));
  // A child's own copy of a check shows once its parent's is gone.
  for (
    let checks = await session.rows<TemporaryChange>(UNCHECKED);
    checks.length > 0;
    checks = await session.rows(UNCHECKED)
  )
    await changeUntil(session, 'after the copy', checks);
}
