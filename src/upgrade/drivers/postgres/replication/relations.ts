/** The user's own relations, as `c` and `n`. */
export const USER_RELATIONS = `pg_class c join pg_namespace n on n.oid = c.relnamespace
  where n.nspname not in ('rollwright', 'information_schema') and not starts_with(n.nspname, 'pg_')`;
export const FULL_NAME = "format('%I.%I', n.nspname, c.relname)";
export const USER_TABLES = `select ${FULL_NAME} as name from ${USER_RELATIONS} and c.relkind = 'r'`;

const OURS = "pubname in ('rollwright', 'rollwright_roots')";

/** Whether the database has our publication, as a list of tables. */
export const IS_PUBLISHED = "exists (select from pg_publication where pubname = 'rollwright' and not puballtables)";

/** The tables that no stream carries, as `c` and `n`. */
export const UNPUBLISHED = `${USER_RELATIONS} and c.relkind = 'r' and ${IS_PUBLISHED} and not exists (
  select from pg_publication_rel join pg_publication p on p.oid = prpubid where ${OURS} and prrelid = c.oid
) and not exists (
  select from pg_publication_rel join pg_publication p on p.oid = prpubid where ${OURS} and prrelid = pg_partition_root(c.oid)
)`;

export const PUBLICATIONS = `select pubname from pg_publication where ${OURS}`;

/** TRUNCATE gives a table a new file, and is not published for one partition of a root that is. */
export const PARTITION_FILES = `(select md5(string_agg(pg_relation_filenode(relid)::text, ' ' order by relid))
  from pg_publication_rel join pg_publication p on p.oid = prpubid, pg_partition_tree(prrelid) where pubname = 'rollwright_roots')`;

export const HAS_TRUNCATED_PARTITION = `exists (select from pg_publication
  where pubname = 'rollwright_roots' and obj_description(oid, 'pg_publication') <> ${PARTITION_FILES})`;
