// A hash of a database's schema, by which the guard tells DDL that has changed nothing. Owners and privileges are left
// out, since a switch copies them, and so is what VACUUM and ANALYZE write.

const SCHEMAS = "(select oid from pg_namespace where nspname !~ '^(pg_|information_schema$|rollwright$)')";
const RELATIONS = `(select oid from pg_class where relnamespace in ${SCHEMAS})`;

/** For each catalog: which rows count, and which columns do not. */
const CATALOGS: Readonly<Record<string, [where: string, ignored?: string]>> = {
  pg_namespace: [`oid in ${SCHEMAS}`, 'nspowner,nspacl'],
  pg_class: [
    `relnamespace in ${SCHEMAS}`,
    'relowner,relacl,relpages,reltuples,relallvisible,relallfrozen,relfrozenxid,relminmxid,relfilenode,reltoastrelid,relispopulated,relhasindex,relhasrules,relhastriggers,relhassubclass',
  ],
  pg_attribute: [`attnum > 0 and attrelid in ${RELATIONS}`, 'attacl,atthasmissing,attmissingval'],
  pg_attrdef: [`adrelid in ${RELATIONS}`, 'oid'],
  pg_index: [`indrelid in ${RELATIONS}`, 'indcheckxmin'],
  pg_inherits: [`inhrelid in ${RELATIONS}`],
  pg_sequence: [`seqrelid in ${RELATIONS}`],
  pg_rewrite: [`ev_class in ${RELATIONS}`],
  pg_trigger: [`tgrelid in ${RELATIONS}`],
  pg_policy: [`polrelid in ${RELATIONS}`],
  pg_foreign_table: ['true'],
  pg_constraint: [`connamespace in ${SCHEMAS}`, 'oid'],
  pg_proc: [`pronamespace in ${SCHEMAS}`, 'proowner,proacl'],
  pg_aggregate: ['aggfnoid::oid >= 16384'],
  pg_type: [`typnamespace in ${SCHEMAS}`, 'typowner,typacl'],
  pg_enum: ['true'],
  pg_extension: ['true'],
  pg_default_acl: ['true'],
  pg_description: [
    "(objoid >= 16384 or classoid = 'pg_namespace'::regclass) and classoid <> 'pg_largeobject'::regclass",
  ],
  // Such as a sequence's OWNED BY.
  pg_depend: [
    `deptype in ('a', 'e', 'x') and (classid = 'pg_class'::regclass and objid in ${RELATIONS} or deptype <> 'a' and refobjid >= 16384)`,
  ],
};

export const FINGERPRINTED = Object.keys(CATALOGS).join();

/** A switch does not copy the privileges on what is built in or belongs to an extension. */
const isForeign = (id: string) =>
  `(${id} < 16384 and ${id} <> 2200 or ${id} in (select objid from pg_depend where deptype = 'e'))`;

const ENTRIES = [
  ...Object.entries(CATALOGS).map(
    ([table, [where, ignored = '']]) =>
      `select (to_jsonb(o) - '{${ignored}}'::text[])::text from ${table} o where ${where}`,
  ),
  ...Object.entries({ pg_class: 'relacl', pg_proc: 'proacl', pg_type: 'typacl', pg_namespace: 'nspacl' }).map(
    ([table, acl]) => `select concat(oid, ${acl}) from ${table} where ${acl} is not null and ${isForeign('oid')}`,
  ),
  `select concat(attrelid, attname, attacl) from pg_attribute where attacl is not null and ${isForeign('attrelid')}`,
];

/** A stored expression says where in its statement each part stood. */
export const FINGERPRINT = `select sum(hashtextextended(regexp_replace(entry, ':(location|stmt_location|stmt_len) -?[0-9]+', '', 'g'), 0))::text
  from (${ENTRIES.join(' union all ')}) entries (entry)`;
