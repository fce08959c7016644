import { isIP } from 'node:net';
import { hasCondition } from '../../../../verdict/pods/pod.js';
import type { Member } from '../../driver.js';
import { type DriverState, EngineError, type Pair, type Side } from '../../driver.js';
import { replicaPods } from '../../replicas.js';
import type { Settings } from '../connection/config.js';
import { applySettings, readSettings } from '../connection/config.js';
import { infoOf, type Server, type Servers } from '../connection/server.js';
import { type InitialState, initialStateOf, tlsReplication } from '../notes.js';
import { addressOf } from './prepare.js';

// A side's other pods. The names by which they know their primary move with the user's Services, so for the time of the
// upgrade they follow it through ours.

type Upstream = NonNullable<InitialState['upstream']>;

const runsIn = ({ pods }: Member, { pod }: Server) => pods.some(({ metadata }) => metadata?.uid === pod.metadata?.uid);

/** The replicas in one StatefulSet of a side. */
export function replicasIn(servers: Servers, side: Side, state: DriverState, member: Member = side): Server[] {
  return servers.replicas(side, state).filter((replica) => runsIn(member, replica));
}

/** Where each follower finds its primary without us, unless we have moved it already. */
export async function upstreamNotes(servers: Servers, side: Side, pair: Pair): Promise<Record<string, string>> {
  const notes = await Promise.all(
    side.followers.map(async (follower) => {
      const found = await upstreamOf(replicasIn(servers, side, pair, follower));
      if (!found || found.host === side.address) return [];
      return [
        [`upstream.${follower.name}`, JSON.stringify(side === pair.to ? upstreamAfterUpgrade(found, pair) : found)],
      ];
    }),
  );
  return Object.fromEntries(notes.flat());
}

export async function upstreamOf([replica]: Server[]): Promise<Upstream | undefined> {
  if (!replica) return undefined;
  const [info, settings] = await Promise.all([
    infoOf(replica, 'replication'),
    readSettings(replica.connection, 'tls-replication'),
  ]);
  return { host: info.text('master_host'), port: info.number('master_port'), settings };
}

/** `to` is a copy of `from`, so its configuration may name a pod that will be gone. */
export function upstreamAfterUpgrade(found: Upstream | undefined, pair: Pair): Upstream {
  const { from, to, leader, port } = pair;
  const own = `${to.name}-${leader}.${to.statefulSet.spec?.serviceName}`;
  const host = found?.host ?? '';
  const namesPod = [from, to].some(({ name }) => host.split('.')[0]?.replace(/-\d+$/, '-') === `${name}-`);
  const lasts = `${host}.`.startsWith(`${own}.`) || (host !== '' && !namesPod && !isIP(host));
  return found && lasts ? found : { host: own, port, settings: tlsReplication(pair) };
}

async function readReplicas(servers: Servers, side: Side, state: DriverState) {
  return Promise.all(
    servers.replicas(side, state).map(async (replica) => {
      const info = await infoOf(replica, 'replication', 'persistence');
      return { replica, info, isOurs: info.isReplicaOf(side.address, state.port) };
    }),
  );
}

async function repoint({ connection }: Server, { host, port, settings }: Upstream): Promise<void> {
  await applySettings(connection, settings);
  await connection.send('REPLICAOF', host, port);
}

function viaUpgradeService(side: Side, state: DriverState, login: Settings = {}): Upstream {
  return { host: addressOf(side), port: state.port, settings: { ...login, ...tlsReplication(state) } };
}

/** For the side that does not serve. `example` is a replica of the other, and lends its login to a pod that is none. */
export async function attachReplicas(
  servers: Servers,
  side: Side,
  state: DriverState,
  example?: Server,
): Promise<void> {
  for (const { replica, info, isOurs } of await readReplicas(servers, side, state)) {
    if (isOurs || info.isLoading) continue;
    const login = info.isPrimary && example ? await readSettings(example.connection, 'masteruser', 'masterauth') : {};
    await repoint(replica, viaUpgradeService(side, state, login));
  }
}

/** For the side that serves. Resolves to the pods that are primaries, which may hold writes and so are left alone. */
export async function repointServingReplicas(servers: Servers, side: Side, state: DriverState): Promise<Server[]> {
  const replicas = await readReplicas(servers, side, state);
  for (const { replica, info, isOurs } of replicas) {
    if (!isOurs && !info.isLoading && !info.isPrimary) await repoint(replica, viaUpgradeService(side, state));
  }
  return replicas.filter(({ info }) => info.isPrimary).map(({ replica }) => replica);
}

/** One that has restarted, or that someone has moved, is no longer ours to move. */
export async function restoreReplicas(servers: Servers, side: Side, state: DriverState): Promise<void> {
  const upstreamFor = (replica: Server): Upstream | undefined => {
    const follower = side.followers.find((one) => runsIn(one, replica));
    if (!follower) return initialStateOf(side, state)?.upstream;
    // There is no note of one that was down until we moved it.
    const host = `${side.name}-${state.leader}.${side.statefulSet.spec?.serviceName}`;
    return (
      JSON.parse(state.notes[`upstream.${follower.name}`] ?? 'null') ?? {
        host,
        port: state.port,
        settings: tlsReplication(state),
      }
    );
  };
  if (!initialStateOf(side, state)) return;
  if (
    servers.replicas(side, state).length < replicaPods(side, state).filter((pod) => hasCondition(pod, 'Ready')).length
  )
    throw new EngineError(
      `a replica of statefulset/${side.name} does not answer, and may still replicate through the upgrade's Service`,
    );
  for (const { replica, isOurs } of await readReplicas(servers, side, state)) {
    const upstream = upstreamFor(replica);
    if (isOurs && upstream) await repoint(replica, upstream);
  }
}
