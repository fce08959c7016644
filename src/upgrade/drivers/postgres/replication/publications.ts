// How each table gets to the other side: by the stream, for which it needs a replica identity, or behind the fence.

import { isText } from '../../driver.js';
import type { Session } from '../connection/session.js';
import { QueryError } from '../connection/session.js';
import { hideFromDumps } from './ddl-guard.js';
import type { TemporaryChange } from './pending.js';
import { changeUntil } from './pending.js';
import { FULL_NAME, PARTITION_FILES, PUBLICATIONS, USER_RELATIONS } from './relations.js';

const UNDEFINED_FUNCTION = '42883';

const KEY_COLUMNS = 'pg_attribute where attrelid = indrelid and attnum = any((indkey::int2[])[0:indnkeyatts - 1])';

/** From 18 on, a generated column in the identity makes every update fail. */
const USABLE_INDEXES = `pg_index where indrelid = c.oid and indisunique and indisvalid and indimmediate and indpred is null and indexprs is null
  and not exists (select from ${KEY_COLUMNS} and (not attnotnull or attgenerated <> ''))`;

const HAS_KEY = `exists (select from ${USABLE_INDEXES} and case c.relreplident when 'd' then indisprimary when 'i' then indisreplident end)`;

/** An enum is hashed by its labels' oids, which differ between the sides, so its rows belong in other partitions there. */
const ENUM_HASHED_ROOTS = `select pg_partition_root(partrelid)::oid from pg_partitioned_table, unnest(partclass) class
  join pg_opclass o on o.oid = class where partstrat = 'h' and opcintype = 'anyenum'::regtype`;

const INDEX_NAME = '(select quote_ident(relname) from pg_class where oid = indexrelid)';

interface Table {
  name: string;
  bytes: number;
  isUnlogged: boolean;
  hasKey: boolean;
  hasGenerated: boolean;
  identity: string;
  /** One that could be its identity. */
  index: string | null;
  /** Where it is a partition by the hash of an enum. */
  root: string | null;
  rootHasKey: boolean;
}

const TABLES = `select ${FULL_NAME} as name, c.relpersistence = 'u' as "isUnlogged", ${HAS_KEY} as "hasKey",
    pg_table_size(c.oid)::float8 as bytes,
    exists (select from pg_attribute where attrelid = c.oid and attgenerated <> '' and not attisdropped) as "hasGenerated",
    case c.relreplident when 'd' then 'default' when 'f' then 'full'
      else coalesce((select 'using index ' || ${INDEX_NAME} from pg_index where indrelid = c.oid and indisreplident), 'nothing') end as identity,
    (select ${INDEX_NAME} from ${USABLE_INDEXES} order by indisprimary desc, 1 limit 1) as index,
    (select root::regclass::text from (${ENUM_HASHED_ROOTS}) roots (root) where root = pg_partition_root(c.oid) limit 1) as root,
    c.relispartition and exists (select from pg_index where indrelid = pg_partition_root(c.oid) and indisprimary and indimmediate) as "rootHasKey"
  from ${USER_RELATIONS} and c.relkind = 'r'`;

export interface TablePlan {
  streamed: string[];
  /** Partitioned tables that are published as one. */
  roots: string[];
  /** Such tables that cannot be. */
  keylessRoots: string[];
  identities: TemporaryChange[];
  behindFence: { name: string; bytes: number; cure: string }[];
}

/** The other side finds a row without a key by all its values, and some types, such as json, have no equality. */
function isComparable(session: Session, table: string): Promise<boolean> {
  return session.rows(`select distinct * from only ${table} where false`).then(
    () => true,
    (error: unknown) =>
      error instanceof QueryError && error.code === UNDEFINED_FUNCTION ? false : Promise.reject(error),
  );
}

export async function planTables(session: Session): Promise<TablePlan> {
  const plan: TablePlan = { streamed: [], roots: [], keylessRoots: [], identities: [], behindFence: [] };
  const tables = await session.rows<Table>(TABLES);
  for (const table of tables) {
    const { name, bytes, index, root, identity } = table;
    const identify = (by: string) => {
      const alter = `alter table only ${name} replica identity`;
      plan.streamed.push(name);
      if (by !== identity) plan.identities.push({ change: `${alter} ${by}`, undo: `${alter} ${identity}` });
    };
    if (root) {
      const hasKey = table.rootHasKey && tables.every((one) => one.root !== root || (one.hasKey && !one.isUnlogged));
      const roots = hasKey ? plan.roots : plan.keylessRoots;
      if (!roots.includes(root)) roots.push(root);
    } else if (table.isUnlogged) plan.behindFence.push({ name, bytes, cure: `run: ALTER TABLE ${name} SET LOGGED` });
    else if (table.hasKey) identify(identity);
    else {
      const takesFull = !table.hasGenerated && (await isComparable(session, name));
      if (takesFull && (identity === 'full' || !index)) identify('full');
      else if (index) identify(`using index ${index}`);
      else plan.behindFence.push({ name, bytes, cure: `give ${name} a primary key` });
    }
  }
  return plan;
}

/** Gives the tables their identities first, since one that is published without takes no updates. */
export async function publish(session: Session): Promise<void> {
  if ((await session.rows(PUBLICATIONS)).length > 0) return;
  const { streamed, roots, identities } = await planTables(session);
  await changeUntil(session, 'at the end', identities);
  const entries = `pg_publication_rel where prpubid in (select oid from pg_publication where pubname in (${PUBLICATIONS}))`;
  const statements = [
    `create publication rollwright for table ${['rollwright.marks', ...streamed].map((name) => `only ${name}`).join(', ')}`,
    roots.length > 0 &&
      `create publication rollwright_roots for table ${roots.join(', ')} with (publish_via_partition_root = true)`,
    roots.length > 0 &&
      `do $$ begin execute format('comment on publication rollwright_roots is %L', ${PARTITION_FILES}); end $$`,
    hideFromDumps(`pg_publication where pubname in (${PUBLICATIONS})`),
    hideFromDumps(entries),
    // Else DROP TABLE CASCADE would go from a table's entry on to plpgsql, and take the guard with it before that can object.
    `delete from pg_depend where refclassid = 'pg_class'::regclass and (classid, objid) in (select tableoid, oid from ${entries})`,
  ];
  await session.rows(statements.filter(isText).join(';\n'));
}
