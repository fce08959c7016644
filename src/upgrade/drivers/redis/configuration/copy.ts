import { type DriverFindings, findings, type Pair } from '../../driver.js';
import { placeOf } from '../../replicas.js';
import type { Servers } from '../connection/server.js';
import { initialStateOf } from '../notes.js';
import { baselineNote, readConfiguration } from './baseline.js';
import { copySettings } from './settings.js';
import { copyMasterAuth, copyUsers } from './users.js';

/** Gives each pod of `to` the settings and users of the pod whose place it takes. What it cannot take is an error. */
export async function copyConfiguration(servers: Servers, pair: Pair): Promise<DriverFindings> {
  const isRollback = pair.hasSwitched;
  const [primary, replicas, targets] = await Promise.all([
    readConfiguration(servers.primary(pair.from, pair), pair),
    Promise.all(servers.replicas(pair.from, pair).map((server) => readConfiguration(server, pair))),
    Promise.all(
      [servers.primary(pair.to, pair), ...servers.replicas(pair.to, pair)].map((server) =>
        readConfiguration(server, pair),
      ),
    ),
  ]);
  const hasLostRuntimeChanges =
    isRollback &&
    (primary.hasRestarted || (!primary.before && initialStateOf(pair.from, pair)?.incarnation !== primary.runId));

  const parts = await Promise.all(
    targets.map(async (to, i) => {
      const replica =
        i === 0
          ? undefined
          : (replicas.find(({ server }) => placeOf(pair.from, server.pod) === placeOf(pair.to, to.server.pod)) ??
            replicas[0]);
      const from = replica ?? primary;
      const onlyAdds = hasLostRuntimeChanges || (isRollback && from.hasRestarted);
      // A user that was made on the primary alone may read from the replicas too.
      const users = new Map([...primary.users, ...from.users]);
      const ofUsers = await copyUsers({ ...from, users }, to, { isRollback, onlyAdds });
      const ofSettings = onlyAdds ? {} : await copySettings(from, to, { isRollback, isPrimary: from === primary });
      if (replica && !onlyAdds) await copyMasterAuth(replica.server, to.server);
      const notes = { ...(!onlyAdds && baselineNote({ ...from, users })), ...baselineNote(to) };
      return findings(ofUsers, ofSettings, { notes });
    }),
  );
  return findings(...parts);
}
