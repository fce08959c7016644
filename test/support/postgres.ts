import assert from 'node:assert/strict';
import { NEW_POSTGRES, query, startOrders, tallyOrders } from '../../bench/orders.js';
import type { Cluster } from './cluster.js';
import { exampleObjects } from './upgrade-scenes.js';

export { NEW_POSTGRES, OLD_POSTGRES } from '../../bench/orders.js';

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
  union all select subname from pg_subscription union all select evtname from pg_event_trigger
  union all select roname from pg_replication_origin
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
