import { randomBytes } from 'node:crypto';
import { shortHash } from '../../../names.js';
import { scramKeys } from '../../scram.js';
import type { Server } from '../connection/server.js';
import { literal, type Session } from '../connection/session.js';
import { hideFromDumps } from './ddl-guard.js';
import { PUBLICATIONS } from './relations.js';
import { needsRunAsOwner } from './run-as-owner.js';

// One publication, slot and subscription for each database that has tables, and one role that they log in as.

export const REPLICATION_ROLE = 'rollwright_link';
/** Ours, and those that a subscription makes to copy a table. The preflight has seen that any others are standbys'. */
const OUR_SLOTS = "slot_name ~ '^(rollwright_|pg_\\d+_sync_)'";

/** How one side reaches the other. */
export interface Publisher {
  host: string;
  port: number;
  password: string;
}

export function slotNameOf(database: string): string {
  return `rollwright_${shortHash(database)}`;
}

/** The password itself then appears in no statement that the server may log. */
function scramVerifier(password: string): string {
  const [salt, rounds] = [randomBytes(16), 4096];
  const { stored, server } = scramKeys(password, salt, rounds);
  return `SCRAM-SHA-256$${rounds}:${salt.toString('base64')}$${stored.toString('base64')}:${server.toString('base64')}`;
}

/** A role's settings count for more than a database's, and a subscription may drop the options of its connection. */
export async function exemptReplicationRole({ control, major }: Server): Promise<void> {
  const timeouts = [
    'statement',
    'lock',
    'idle_in_transaction_session',
    'idle_session',
    ...(major >= 17 ? ['transaction'] : []),
  ];
  // An empty list does not survive a dump, so it names a library that is always there.
  const settings = [
    ...timeouts.map((name) => `${name}_timeout = 0`),
    'session_preload_libraries = plpgsql',
    'default_transaction_read_only = off',
  ];
  await control.rows(settings.map((setting) => `alter role ${REPLICATION_ROLE} set ${setting}`).join(';'));
}

/** Gives our role a new password, which is kept nowhere but in the subscriptions. Only a superuser passes the fence. */
export async function preparePublisher(server: Server, host: string | undefined): Promise<Publisher> {
  const { control, port } = server;
  const password = randomBytes(24).toString('hex');
  const exists =
    (await control.column(`select rolname from pg_roles where rolname = '${REPLICATION_ROLE}'`)).length > 0;
  await control.rows(
    `${exists ? 'alter' : 'create'} role ${REPLICATION_ROLE} login superuser replication password ${literal(scramVerifier(password))}`,
  );
  await exemptReplicationRole(server);
  return { host: host ?? '', port, password };
}

function conninfo({ host, port, password }: Publisher, database: string): string {
  const quoted = (value: string) => `'${value.replace(/['\\]/g, '\\$&')}'`;
  const rest = `dbname=${quoted(database)} connect_timeout=5`;
  return literal(`host=${host} port=${port} user=${REPLICATION_ROLE} password=${password} ${rest}`);
}

/** It waits for the transactions that are writing, in any database. */
export async function createSlot(session: Session, slot = slotNameOf(session.database)): Promise<void> {
  const name = literal(slot);
  await session.rows(`select pg_create_logical_replication_slot(${name}, 'pgoutput')
    where not exists (select from pg_replication_slots where slot_name = ${name})`);
}

/** The slot for the way back is made under this name before the fence, when it may still wait for transactions. */
export const earlySlotOf = (database: string) => `${slotNameOf(database)}_early`;

/**
 * Puts all that the server has applied on its disk, and may have the slot for the way back begin after that. A slot that
 * has only been advanced would fall back in a crash, and send the other side its own writes. A copy is on disk at once.
 */
export async function flushApplied(session: Session, startsSlot: boolean): Promise<void> {
  const [early, slot] = [earlySlotOf, slotNameOf].map((nameOf) => literal(nameOf(session.database)));
  const start = `select pg_replication_slot_advance(${early}, pg_current_wal_flush_lsn());
    select pg_copy_logical_replication_slot(${early}, ${slot}); select pg_drop_replication_slot(${early})`;
  await session.rows(
    `begin; select pg_logical_emit_message(true, 'rollwright', ''); commit; ${startsSlot ? start : ''}`,
  );
}

export async function dropSlots({ control }: Server): Promise<void> {
  await control.rows(`select pg_terminate_backend(active_pid, 5000) from pg_replication_slots where ${OUR_SLOTS} and active;
    select pg_drop_replication_slot(slot_name) from pg_replication_slots where ${OUR_SLOTS}`);
}

const SUBSCRIPTION = `pg_subscription where subname = 'rollwright'
  and subdbid = (select oid from pg_database where datname = current_database())`;

async function isSubscribed(session: Session): Promise<boolean> {
  return (await session.rows(`select from ${SUBSCRIPTION}`)).length > 0;
}

export async function subscribe(
  source: Session,
  session: Session,
  publisher: Publisher,
  copiesData: boolean,
): Promise<void> {
  const { database } = session;
  const connection = conninfo(publisher, database);
  if (await isSubscribed(session)) return session.unlogged(`alter subscription rollwright connection ${connection}`);
  // The option means the subscription's owner, who is a superuser.
  const asSuperuser = (await needsRunAsOwner(session)) ? ', run_as_owner = true' : '';
  const options = `create_slot = false, slot_name = ${slotNameOf(database)}, copy_data = ${copiesData}${asSuperuser}`;
  await session.unlogged(
    `create subscription rollwright connection ${connection} publication ${(await source.column(PUBLICATIONS)).join()} with (${options});
    alter subscription rollwright owner to ${REPLICATION_ROLE};
    ${hideFromDumps(SUBSCRIPTION)}`,
  );
}

/** Waits some seconds for the workers of new subscriptions, which until then look as if they had stopped. */
export async function awaitWorkers({ control }: Server): Promise<void> {
  await control.rows(`do $$ begin
    while exists (select from pg_stat_subscription where subname = 'rollwright' and relid is null and latest_end_lsn is null)
      and clock_timestamp() < now() + interval '7 s' loop perform pg_sleep(0.02), pg_stat_clear_snapshot(); end loop;
  end $$`);
}

/** It does not connect to the publisher, which may be gone, and so leaves the slot there. */
export async function unsubscribe(session: Session): Promise<void> {
  if (!(await isSubscribed(session))) return;
  await session.rows('alter subscription rollwright disable');
  await session.rows('alter subscription rollwright set (slot_name = none)');
  await session.rows(`delete from pg_depend where (classid, objid) in (select tableoid, oid from ${SUBSCRIPTION});
    drop subscription rollwright`);
}

/** Has the server log in to the other side, as it will to follow it. */
export async function checkConnectivity(session: Session, database: string, publisher: Publisher): Promise<void> {
  const options = 'create_slot = false, slot_name = none, enabled = false, copy_data = false';
  await session.unlogged(
    `create subscription rollwright connection ${conninfo(publisher, database)} publication rollwright with (${options});
    drop subscription rollwright`,
  );
}
