import assert from 'node:assert/strict';
import { NEW_POSTGRES, query, startOrders, tallyOrders } from '../../../bench/orders.js';
import type { Cluster } from '../cluster.js';
import { exampleObjects } from './scenes.js';

export { NEW_POSTGRES, OLD_POSTGRES } from '../../../bench/orders.js';

export const START_DB = `upgrade start statefulset/db --driver postgres --image ${NEW_POSTGRES} --stable-for 0s`;

/** The objects of the example, after a change to its container. Its StatefulSet is last. */
export function databaseObjects(change = (_container, _pod) => {}) {
  const objects = exampleObjects('postgres');
  const pod = objects.at(-1).spec.template.spec;
  change(pod.containers[0], pod);
  return objects;
}

/** Runs a script in a pod as the superuser, past any fence. */
export function psqlIn({ kubectl }: Cluster, pod: string, database = 'shop') {
  const psql = [
    'env',
    'PGOPTIONS=-c session_preload_libraries=',
    `PGDATABASE=${database}`,
    'psql',
    '-U',
    'postgres',
    '-Atq',
    '-v',
    'ON_ERROR_STOP=1',
  ];
  return (sql: string) => kubectl(['exec', '-i', pod, '--', ...psql], sql);
}

/** What of ours is on a server, as seen from one of its databases. */
export const REMAINS = `select slot_name::text from pg_replication_slots union all select pubname from pg_publication
  union all select subname from pg_subscription union all select evtname from pg_event_trigger where evtname ~ 'rollwright'
  union all select roname from pg_replication_origin
  union all select classid::regclass::text from pg_depend where deptype = 'e' and refobjid < 16384 and objid >= 16384
  union all select rolname from pg_roles where rolname ~ 'rollwright' union all select nspname from pg_namespace where nspname ~ 'rollwright'
  union all select setconfig::text from pg_db_role_setting where setconfig::text ~ 'rollwright'`;

/** Superusers that write throughout, with pgbench at a scale above 0. */
export async function startShop(cluster: Cluster, scale = 0) {
  const kubectl = (...words: string[]) => cluster.kubectl(words);
  await startOrders(kubectl, scale);
  return {
    query: (sql: string) => query(kubectl, sql),
    /** Asserts that the Service leads to this image, and that no acknowledged transaction is lost. */
    async check(image: string) {
      const tally = await tallyOrders(kubectl);
      assert.equal(`postgres:${tally.version}`, image);
      return tally;
    },
  };
}

/** Runs a shell script in a container, and resolves to all that it printed, whether or not it failed. */
export function scriptIn({ kubectl }: Cluster, pod: string) {
  return (script: string) => kubectl(['exec', '-i', pod, '--', 'sh', '-c', `{ ${script}\n} 2>&1 || true`]);
}

/** Who may do what, and with which settings, as seen from one database. It is the same from 16 on. */
export const RIGHTS = `select rolname, rolcanlogin, rolpassword from pg_authid where rolname !~ '^(pg_|rollwright_link)' order by 1;
  select roleid::regrole::text, member::regrole::text, grantor::regrole::text, admin_option, inherit_option, set_option
    from pg_auth_members where member::regrole::text !~ '^pg_' order by 1, 2, 3;
  select setrole::regrole::text, (select datname from pg_database where oid = setdatabase), setting
    from pg_db_role_setting, unnest(setconfig) setting where concat(setrole::regrole, setting) !~ 'rollwright' order by 1, 2, 3;
  select datname, datdba::regrole, datconnlimit, array(select unnest(datacl)::text order by 1) from pg_database order by 1;
  select relname, relowner::regrole, array(select replace(unnest(relacl)::text, 'Dxtm', 'Dxt') order by 1)
    from pg_class where relnamespace = 'public'::regnamespace order by 1;
  select proname, proowner::regrole from pg_proc where pronamespace = 'public'::regnamespace order by 1;
  select policyname, roles from pg_policies order by 1;
  select parname, paracl from pg_parameter_acl order by 1`;

/** For each table, a hash of its rows, whichever partition they are in; and the same of the large objects. */
export const CHECKSUMS = `set statement_timeout = 0; select format('select %L, count(*), sum(hashtext(t::text)) from %s t', oid::regclass, oid::regclass) from pg_class
  where relkind in ('r', 'p', 'm') and not relispartition and relnamespace::regnamespace::text !~ '^(pg_|information_schema|rollwright)' and relname <> 'orders' order by 1 \\gexec
  select oid, lomowner::regrole, lomacl, md5(lo_get(oid)) from pg_largeobject_metadata order by 1`;

export async function schemaIn({ kubectl }: Cluster, pod: string): Promise<string> {
  const dump = await kubectl(['exec', pod, '--', 'pg_dump', '-U', 'postgres', '--schema-only', 'shop']);
  return dump.replace(/^\\(un)?restrict .*$/gm, '');
}
