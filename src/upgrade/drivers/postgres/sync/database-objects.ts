import { identifier, type Session } from '../connection/session.js';
import { converge, inTransaction, MismatchError } from './changes.js';
import { privilegeChanges, reassignOrphans, remainingDifference, type Securable, securablesOf } from './privileges.js';

// The owners and privileges in a database, which the guard lets change.

interface Catalog {
  table: string;
  /** What ALTER calls it. */
  word: string;
  owner: string;
  acl?: { column: string; kind: string; word: string };
  where?: string;
}

const owned = (table: string, word: string, owner: string): Catalog => ({ table, word, owner });
const granted = (table: string, word: string, prefix: string, kind: string, grantWord = word): Catalog => ({
  ...owned(table, word, `${prefix}owner`),
  acl: { column: `${prefix}acl`, kind, word: grantWord },
});

/** Such as the row type of a table, or the constructor of a range, which follow what they belong to. */
const STANDS_ALONE =
  "not exists (select from pg_depend where classid = o.tableoid and objid = o.oid and deptype = 'i')";

const CATALOGS: Catalog[] = [
  { ...granted('pg_class', 'table', 'rel', 'r'), where: "relkind in ('r', 'p', 'v', 'm', 'f')" },
  { ...granted('pg_class', 'sequence', 'rel', 's'), where: "relkind = 'S'" },
  { ...granted('pg_proc', 'routine', 'pro', 'f'), where: STANDS_ALONE },
  { ...granted('pg_type', 'type', 'typ', 'T'), where: STANDS_ALONE },
  granted('pg_namespace', 'schema', 'nsp', 'n'),
  granted('pg_language', 'language', 'lan', 'l'),
  granted('pg_foreign_data_wrapper', 'foreign data wrapper', 'fdw', 'F'),
  granted('pg_foreign_server', 'server', 'srv', 'S', 'foreign server'),
  owned('pg_collation', 'collation', 'collowner'),
  owned('pg_conversion', 'conversion', 'conowner'),
  owned('pg_operator', 'operator', 'oprowner'),
  owned('pg_opclass', 'operator class', 'opcowner'),
  owned('pg_opfamily', 'operator family', 'opfowner'),
  owned('pg_ts_dict', 'text search dictionary', 'dictowner'),
  owned('pg_ts_config', 'text search configuration', 'cfgowner'),
  owned('pg_statistic_ext', 'statistics', 'stxowner'),
  owned('pg_event_trigger', 'event trigger', 'evtowner'),
  owned('pg_publication', 'publication', 'pubowner'),
];

/** Each version has other keywords, so names are read with quotes, and compared without those that none needs. */
const keyOf = (kind: string) =>
  `${kind} || ' ' || replace(regexp_replace(identity, '"([a-z_][a-z0-9_]*)"', '\\1', 'g'), 'pg_catalog.', '')`;

/** What users have made. An extension's members are left out, since they differ by its version. */
const usersIn = (table: string, where = 'true') => `(
    select *, tableoid as catalog from ${table} o where (oid >= 16384 or oid = 2200 and tableoid = 'pg_namespace'::regclass) and ${where}
    and not exists (select from pg_depend where classid = o.tableoid and objid = o.oid and deptype = 'e') offset 0
  ) o cross join pg_identify_object(o.catalog, o.oid, 0) id`;
const IS_PERMANENT = `identity !~ '(^| on )"?pg_(toast_)?temp' and identity !~ '^"?rollwright(_start|_ddl|_drop)?"?(\\.|$)'`;

const OBJECTS = [
  ...CATALOGS.map(
    ({ table, word, owner, acl, where }) =>
      `select ${keyOf('id.type')}, '${word} ' || identity, ${acl ? `'on ${acl.word} ' || identity` : 'null'}, ${owner},
        ${acl ? `coalesce(${acl.column}, acldefault('${acl.kind}', ${owner}))` : 'null'}, false from ${usersIn(table, where)} where ${IS_PERMANENT}`,
  ),
  `select ${keyOf("'column ' || attname || ' of'")}, null, format('(%I) on table %s', attname, identity), relowner, attacl, true
    from ${usersIn('pg_class', 'oid in (select attrelid from pg_attribute where attacl is not null)')}
    join pg_attribute on attrelid = o.oid where attacl is not null and not attisdropped and ${IS_PERMANENT}`,
  `select ${keyOf('id.type')}, null, null, null, defaclacl, false from ${usersIn('pg_default_acl')}`,
  `select ${keyOf('id.type')}, null, null, null, null, false from ${usersIn('pg_user_mapping')}`,
  `select ${keyOf('id.type')}, null, null, null, array(select makeaclitem(role, 10, 'USAGE', false) from unnest(polroles) role), false
    from ${usersIn('pg_policy')} where ${IS_PERMANENT}`,
].join(' union all ');

const GRANTED = Object.entries({
  pg_class: 'rel',
  pg_attribute: 'att',
  pg_proc: 'pro',
  pg_type: 'typ',
  pg_namespace: 'nsp',
})
  .map(([table, prefix]) => `select xmin from ${table} where ${prefix}acl is not null`)
  .join(' union all ');

const QUOTED = 'set local quote_all_identifiers = on; set local jit = off';

/** Changes whenever an object of the database gets another owner or privilege, and costs far less than to list them. */
export async function ownershipVersion(session: Session): Promise<string> {
  const [version = ''] = await session.column(`select concat(count(*), ' ', sum(xmin::text::bigint), ' ', (
      select sum(version::text::bigint) from (${GRANTED}) granted (version))) from pg_shdepend
    where dbid = (select oid from pg_database where datname = current_database())
    and not (classid = 'pg_class'::regclass and objid in (select oid from pg_class where relpersistence = 't'))`);
  return version;
}

export interface ObjectSync {
  /** The major version of the older server. */
  oldest: number;
  /** The roles that are about to be dropped. */
  dropped: readonly string[];
  /** Whether `to` keeps its own owners and privileges, but for those of the dropped roles. */
  keepsPrivileges: boolean;
}

/** Gives each object of `to` the owner and privileges that it has in `from`, or rejects with a `MismatchError`. */
export async function syncObjects(
  from: Session,
  to: Session,
  { oldest, dropped, keepsPrivileges }: ObjectSync,
): Promise<void> {
  const objects = securablesOf(OBJECTS, oldest);
  // Mostly nothing has changed, and the list can be long.
  const digest = (session: Session) =>
    session.column(
      `${QUOTED}; select sum(hashtextextended(concat(key, ' ', owner, ' ', grants), 0))::text from (${objects}) objects`,
    );
  const [[one], [other]] = await Promise.all([digest(from), digest(to)]);
  if (one === other && dropped.length === 0) return;

  const read = (session: Session) => session.rows<Securable>(`${QUOTED}; ${objects}`);
  const [source, first] = await Promise.all([read(from), read(to)]);
  const wanted = keepsPrivileges ? reassignOrphans(source, first, dropped) : source;
  await inTransaction(to, async () => {
    let present = await converge(
      to,
      first,
      () => read(to),
      (now) => privilegeChanges(wanted, now),
    );
    if (dropped.length > 0) {
      // All that the other side still has has its new owner by now, but for extensions.
      const roles = dropped.map(identifier).join(', ');
      await to.rows(`reassign owned by ${roles} to current_user; drop owned by ${roles}`);
      present = await read(to);
    }
    const difference = keepsPrivileges ? undefined : remainingDifference(wanted, present);
    if (difference)
      throw new MismatchError(
        `in the database "${to.database}", the two sides differ in the ${difference}; make it the same on both`,
      );
  });
}
