import { type DriverFindings, findings, type Pair } from '../../driver.js';
import type { Servers } from '../connection/server.js';
import { originOf } from '../notes.js';
import { carrySettings } from './settings.js';
import { noteSnapshot, readConfiguration } from './snapshot.js';
import { carryReplicaLogin, carryUsers } from './users.js';

/** Gives each pod of `to` the settings and users of the pod whose place it takes. What it cannot take is an obstacle. */
export async function carryConfiguration(servers: Servers, pair: Pair): Promise<DriverFindings> {
  const isRollback = pair.hasSwitched;
  const [leader, replicas, targets] = await Promise.all([
    readConfiguration(servers.leader(pair.from, pair), pair),
    Promise.all(servers.members(pair.from, pair).map((server) => readConfiguration(server, pair))),
    Promise.all(
      [servers.leader(pair.to, pair), ...servers.members(pair.to, pair)].map((server) =>
        readConfiguration(server, pair),
      ),
    ),
  ]);
  const hasForgotten =
    isRollback && (leader.hasRestarted || (!leader.before && originOf(pair.from, pair)?.incarnation !== leader.runId));

  const parts = await Promise.all(
    targets.map(async (to, i) => {
      const replica =
        i === 0 ? undefined : (replicas.find(({ server }) => server.ordinal === to.server.ordinal) ?? replicas[0]);
      const from = replica ?? leader;
      const onlyAdds = hasForgotten || (isRollback && from.hasRestarted);
      // A user that was made on the primary alone may read from the replicas too.
      const users = new Map([...leader.users, ...from.users]);
      const ofUsers = await carryUsers({ ...from, users }, to, { isRollback, onlyAdds });
      const ofSettings = onlyAdds ? {} : await carrySettings(from, to, { isRollback, isLeader: from === leader });
      if (replica && !onlyAdds) await carryReplicaLogin(replica.server, to.server);
      const notes = { ...(!onlyAdds && noteSnapshot({ ...from, users })), ...noteSnapshot(to) };
      return findings(ofUsers, ofSettings, { notes });
    }),
  );
  return findings(...parts);
}
