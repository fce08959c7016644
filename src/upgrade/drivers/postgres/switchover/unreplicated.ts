// What no stream carries: large objects, unlogged tables, and tables whose rows cannot be told apart. They are copied
// before the fence, and behind it once more where they have changed.

import type { Session } from '../connection/session.js';
import { literal } from '../connection/session.js';
import { uncheckedOf } from '../replication/deferred.js';
import type { TemporaryChange } from '../replication/pending.js';
import { FULL_NAME, HAS_TRUNCATED_PARTITION, UNPUBLISHED } from '../replication/relations.js';
import { asMismatch, MismatchError, without } from '../sync/changes.js';

/** How many bytes can be compared and copied in a millisecond, on a slow connection. */
const RATE = 16 * 2 ** 10;
/** A table goes as one statement. */
const MOST_BYTES = 128 * 2 ** 20;
const OBJECTS_AT_ONCE = 50;

export const LARGE_OBJECT_BYTES = `case when exists (select from pg_largeobject_metadata)
  then (select coalesce(sum(length(data)), 0) from pg_largeobject) else 0 end::float8`;

/** What can be done where so many bytes are too many for the pause. */
export function pauseProblem(bytes: number, maxPause: number): string | undefined {
  if (bytes <= Math.min(maxPause * RATE, MOST_BYTES)) return undefined;
  const size = `${Math.ceil(bytes / 2 ** 20)} MiB must be copied while writes stand still`;
  return bytes > MOST_BYTES
    ? `${size}, which is too much`
    : `${size}; allow that with --max-pause ${Math.ceil(bytes / RATE / 1000)}s`;
}

interface Table {
  name: string;
  owner: string;
  /** Those that are not generated. */
  columns: string;
}

interface Inventory {
  tables: Table[];
  hasLargeObjects: boolean;
  hasTruncatedPartition: boolean;
  bytes: number;
}

const INVENTORY = `select coalesce(json_agg(tables order by name), '[]') as tables, exists (select from pg_largeobject_metadata) as "hasLargeObjects",
    ${HAS_TRUNCATED_PARTITION} as "hasTruncatedPartition",
    coalesce(sum(bytes), 0)::float8 + ${LARGE_OBJECT_BYTES} as bytes
  from (select ${FULL_NAME} as name, c.relowner::regrole::text as owner, pg_table_size(c.oid) as bytes,
      (select string_agg(quote_ident(attname), ', ' order by attname) from pg_attribute
        where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = '') as columns
    from ${UNPUBLISHED}) tables`;

interface Digest {
  key: string;
  digest: string;
}

const tableDigests = (tables: readonly Table[]) =>
  tables
    .map(
      ({ name, columns }) => `select ${literal(name)} as key, md5(string_agg(hash, '' order by hash)) as digest
      from (select md5(row(${columns})::text) collate "C" as hash from only ${name}) hashes`,
    )
    .join(' union all ');

/** All but its content, as statements. */
const PROPERTIES = `concat(format('alter large object %s owner to %s;', m.oid, lomowner::regrole),
  (select string_agg(format('grant %s on large object %s to %s%s;', privilege_type, m.oid, coalesce(nullif(grantee, 0)::regrole::text, 'public'),
    case when is_grantable then ' with grant option' end), '' order by grantee::regrole::text collate "C", privilege_type) from aclexplode(lomacl)),
  'comment on large object ' || m.oid || ' is ' || quote_literal(obj_description(m.oid, 'pg_largeobject')) || ';')`;

const OBJECT_DIGESTS = `select m.oid::text as key, md5(lo_get(m.oid)) || md5(${PROPERTIES}) as digest from pg_largeobject_metadata m`;

/** The table's checks and indexes may call its owner's functions, which must neither run as a superuser nor leave anything in its session. */
async function copyTable(from: Session, to: Session, { name, owner, columns }: Table): Promise<void> {
  const [{ rows = '{}' } = {}] = await from.withoutTimeout<{ rows: string }>(
    `select coalesce(array_agg(row(${columns}))::text, '{}') as rows from only ${name}`,
  );
  const checks = await to.rows<TemporaryChange>(uncheckedOf(name));
  const fill = `delete from only ${name}; insert into ${name} (${columns}) overriding system value select * from unnest($1::pg_temp.shape[])`;
  await to.unlogged(
    `set local statement_timeout = 0; create temp table shape as select ${columns} from only ${name} with no data;
    create function pg_temp.fill(text) returns void language sql security definer set row_security = off as ${literal(fill)};
    alter function pg_temp.fill owner to ${owner}; ${checks.map(({ change }) => `${change};`).join('')}
    select pg_temp.fill(${literal(rows)}); close all; discard temp; reset search_path; ${checks.map(({ undo }) => undo).join(';')}`,
    Number.POSITIVE_INFINITY,
  );
}

async function copyLargeObjects(from: Session, to: Session): Promise<void> {
  const [wanted, present] = await Promise.all([
    from.withoutTimeout<Digest>(OBJECT_DIGESTS),
    to.withoutTimeout<Digest>(OBJECT_DIGESTS),
  ]);
  const listOf = (some: readonly Digest[]) => `'{${some.map(({ key }) => key)}}'::oid[]`;
  const [stale, missing] = [without(present, wanted), without(wanted, present)];
  if (stale.length > 0) await to.withoutTimeout(`select lo_unlink(id) from unnest(${listOf(stale)}) id`);
  for (let i = 0; i < missing.length; i += OBJECTS_AT_ONCE) {
    const statements =
      await from.column(`select format('select lo_from_bytea(%s, decode(%L, ''base64''));', m.oid, encode(lo_get(m.oid), 'base64')) || ${PROPERTIES}
      from pg_largeobject_metadata m where oid = any(${listOf(missing.slice(i, i + OBJECTS_AT_ONCE))})`);
    await to.unlogged(statements.join(''));
  }
}

/** Makes `to` hold of these what `from` holds. */
export async function copyUnreplicated(from: Session, to: Session, maxPause: number): Promise<void> {
  const [source, target] = await Promise.all([from.row<Inventory>(INVENTORY), to.row<Inventory>(INVENTORY)]);
  const [created] = without(source.tables, target.tables, ({ name }) => name);
  if (created) throw new MismatchError(`${to.where} lacks the table ${created.name}`);
  if (source.hasTruncatedPartition) throw new MismatchError(`${to.where} may have missed a TRUNCATE of a partition`);
  const problem = pauseProblem(source.bytes, maxPause);
  if (problem) throw new MismatchError(`in ${from.where}, ${problem}`);
  if (source.tables.length > 0) {
    const digests = tableDigests(source.tables);
    const changed = without(
      ...(await Promise.all([from.withoutTimeout<Digest>(digests), to.withoutTimeout<Digest>(digests)])),
    );
    for (const table of source.tables.filter(({ name }) => changed.some(({ key }) => key === name)))
      await copyTable(from, to, table).catch((error: unknown) => asMismatch(error, `the table ${table.name}`));
  }
  if (source.hasLargeObjects || target.hasLargeObjects) await copyLargeObjects(from, to);
}
