// The other pods of a side, which follow its primary by physical replication. They get its fence that way too.

import { allDone } from '../../../base/all-done.js';
import type { DriverState, Pair, Side } from '../driver.js';
import { CLOSE_BYTES, EngineError, isText, reasonOf } from '../driver.js';
import { isAt, placeOf, replicaCount, replicaPods } from '../replicas.js';
import type { Server } from './connection/server.js';
import type { Servers } from './connection/servers.js';
import { REPLICATION_ROLE } from './replication/subscriptions.js';
import { syncAuthFiles } from './sync/auth-files.js';
import { reloadConfiguration } from './sync/reload.js';
import { lowerSettings, restartServer } from './sync/required-settings.js';
import { alterSystem, copySettingsToGreen } from './sync/server-settings.js';

/** Of a primary: the standbys that stream from it, and have replayed nearly all. */
export const CLOSE_STANDBYS = `(select count(*)::int from pg_stat_replication where state = 'streaming' and usename <> '${REPLICATION_ROLE}'
  and pg_current_wal_lsn() - replay_lsn <= ${CLOSE_BYTES})`;

function standbysOf(servers: Servers, side: Side, state: Pick<DriverState, 'port' | 'leader'>): Promise<Server[]> {
  return allDone(replicaPods(side, state).map((pod) => servers.connectTo(pod, state.port)));
}

export async function isStandby({ control }: Server): Promise<boolean> {
  return (await control.rows('select where pg_is_in_recovery()')).length > 0;
}

export function senderAddresses({ control }: Server): Promise<string[]> {
  return control.column("select coalesce(host(client_addr), 'its own pod') from pg_stat_replication");
}

export async function standbyErrors(
  servers: Servers,
  primary: Server,
  blue: Side,
  state: Pick<DriverState, 'port' | 'leader'>,
): Promise<string[]> {
  const pods = replicaPods(blue, state);
  const identityOf = async ({ control }: Server) =>
    (await control.column('select system_identifier::text from pg_control_system()'))[0];
  const [addresses, identity, waits] = await Promise.all([
    senderAddresses(primary),
    identityOf(primary),
    primary.control.rows("select where current_setting('synchronous_standby_names') <> ''"),
  ]);
  const problemOf = async (standby: Server) => {
    const streams = await standby.control.rows("select from pg_stat_wal_receiver where status = 'streaming'");
    const follows = streams.length > 0 && (await identityOf(standby)) === identity;
    return !follows && `${standby.where} does not stream from ${primary.where}; wait for it, or repair it`;
  };
  const problems = await Promise.all(
    pods.map((pod) => servers.connectTo(pod, state.port).then(problemOf).catch(reasonOf)),
  );
  const strangers = addresses.filter((address) => !pods.some((pod) => isAt(address, pod)));
  return [
    ...problems,
    addresses.length > pods.length &&
      `the standby or subscriber at ${strangers.join(', ')} is in no StatefulSet here, and would be left behind; stop it first`,
    addresses.length < pods.length &&
      !problems.some(Boolean) &&
      `a standby follows another; have each follow ${primary.where}`,
    waits.length > 0 &&
      "with synchronous_standby_names, green's commits would wait for standbys that come only later; unset it until the upgrade has ended",
  ].filter(isText);
}

/** Gives each of green's standbys the settings and the rules of the one whose place it takes. Resolves to those that restart. */
export async function syncStandbys(servers: Servers, pair: Pair): Promise<string[]> {
  const [sources, targets] = await Promise.all([
    standbysOf(servers, pair.from, pair),
    standbysOf(servers, pair.to, pair),
  ]);
  const restarted = await allDone(
    targets.map(async (to) => {
      const from =
        sources.find(({ pod }) => placeOf(pair.from, pod) === placeOf(pair.to, to.pod)) ??
        sources[0] ??
        servers.of(pair.from);
      const { pending } = await copySettingsToGreen(from, to);
      await syncAuthFiles(from, to);
      if (pending.length > 0) await restartServer(to);
      return pending.length > 0 ? [to.where] : [];
    }),
  );
  return restarted.flat();
}

/** In a connection string the last word counts, so this overrides the host and leaves the rest to be put back. */
const OUR_ROUTE = / hostaddr=\S+ port=\d+ fallback_application_name=rollwright$/;

async function setUpstream(standby: Server, route: string): Promise<void> {
  const entries = await standby.control.rows<{ setting: string; isAuto: boolean }>(
    `select setting, sourcefile like '%/postgresql.auto.conf' as "isAuto" from pg_file_settings where lower(name) = 'primary_conninfo' order by seqno desc`,
  );
  const present = entries[0]?.setting;
  const wanted = present?.replace(OUR_ROUTE, '').concat(route);
  if (wanted === present || /^postgres(ql)?:/.test(present ?? '')) return;
  await alterSystem(
    standby,
    'primary_conninfo',
    wanted === entries.find(({ isAuto }) => !isAuto)?.setting ? undefined : wanted,
    true,
  );
  await reloadConfiguration(standby);
}

/** The user's Services are about to move, so the standbys of the side that serves follow it through ours. */
export async function pinStandbys(servers: Servers, side: Side, state: DriverState): Promise<void> {
  const route = ` hostaddr=${side.address} port=${state.port} fallback_application_name=rollwright`;
  await allDone((await standbysOf(servers, side, state)).map((standby) => setUpstream(standby, route)));
}

export async function restoreStandbys(servers: Servers, side: Side, state: DriverState): Promise<void> {
  const standbys = await standbysOf(servers, side, state);
  if (standbys.length < replicaCount(side))
    throw new EngineError(
      `a standby of statefulset/${side.name} has no pod, and may still replicate through the upgrade's Service`,
    );
  for (const standby of standbys) {
    await setUpstream(standby, '');
    // It may have got these with its copy of the primary.
    await lowerSettings(standby);
  }
}
