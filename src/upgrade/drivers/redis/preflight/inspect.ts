import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Pod } from 'kubernetes-types/core/v1.js';
import {
  type DriverContext,
  type DriverFindings,
  EngineError,
  type Inspection,
  podName,
  reasonOf,
  type Side,
} from '../../driver.js';
import { LoginError } from '../../login.js';
import { clientsOf } from '../connection/clients.js';
import type { Settings } from '../connection/config.js';
import { readSettings } from '../connection/config.js';
import { enter } from '../connection/connect.js';
import { type Connection, Refusal } from '../connection/connection.js';
import { configOf, engineContainer, imageName } from '../connection/container.js';
import type { Entrance } from '../connection/endpoints.js';
import { entrances } from '../connection/endpoints.js';
import type { Info } from '../connection/info.js';
import { infoOf, ordinalOf } from '../connection/server.js';
import { canLoad, oneWayWarning, tooOld, versionObstacle, versionOf, versionOfImage } from '../versions.js';
import { privilegeObstacles } from './privileges.js';

interface Examined {
  pod: Pod;
  info: Info;
  settings: Settings;
  errors: string[];
}

const SENTINEL = 'Sentinel would undo the switch, so a server that it watches cannot be upgraded';

export function modeObstacle(info: Info, where: string): string | undefined {
  const mode = info.text('server_mode') || info.text('redis_mode');
  if (mode === 'sentinel') return `${where} is a Sentinel. ${SENTINEL}`;
  if (mode === 'cluster') return `${where} runs in Cluster mode, which is not supported; roll its pods one by one`;
  return tooOld(versionOf(info));
}

function sidecarObstacles({ statefulSet }: Side): string[] {
  const pod = statefulSet.spec?.template.spec;
  const engine = engineContainer(pod);
  return (pod?.containers ?? [])
    .filter((container) => {
      const { name, command = [], args = [] } = container;
      const isNamedSo = /sentinel/i.test(`${name} ${imageName(container)}`);
      return container !== engine && (isNamedSo || /-sentinel\b|sentinel\.conf/.test([...command, ...args].join(' ')));
    })
    .map(({ name }) => `the container "${name}" runs Sentinel. ${SENTINEL}`);
}

async function findEntrance(surroundings: DriverContext, pod: Pod): Promise<Entrance> {
  const config = configOf(surroundings, pod);
  const failures = new Set<string>();
  for (const entrance of await entrances(config)) {
    try {
      (await enter(surroundings, pod, entrance, config)).close();
      return entrance;
    } catch (error) {
      if (!(error instanceof EngineError) || error instanceof LoginError) throw error;
      failures.add(error.message);
    }
  }
  throw new EngineError(`no Redis or Valkey answers: ${[...failures].join('; ')}`);
}

async function examine(connection: Connection, pod: Pod, user: string | undefined): Promise<Examined> {
  const info = await infoOf({ connection });
  const unfit = modeObstacle(info, connection.where);
  if (unfit) throw new EngineError(unfit);
  const errors = await privilegeObstacles(connection, user);
  const [clients] = await connection.attempt([['CLIENT', 'LIST']]);
  if (!(clients instanceof Refusal) && clientsOf(clients).some(({ name }) => /^sentinel-.+-(cmd|pubsub)$/.test(name)))
    errors.push(`a Sentinel is connected to ${connection.where}. ${SENTINEL}`);
  if (info.isLoading) errors.push(`${connection.where} is still loading its data; wait for that`);
  const settings =
    errors.length > 0
      ? {}
      : await readSettings(connection, 'save', 'appendonly', 'replica-read-only', 'min-replicas-to-write');
  return { pod, info, settings, errors };
}

function topologyObstacles(blue: Side, servers: Examined[]): string[] {
  const primaries = servers.filter(({ info }) => info.isPrimary);
  const [primary] = primaries;
  const follows = ({ pod, info }: Examined) => `${podName(pod)} is a replica of ${info.text('master_host')}`;
  if (!primary)
    return [`statefulset/${blue.name} has no primary: ${servers.map(follows).join(', ')}. Upgrade the one that has`];
  if (primaries.length > 1) {
    const names = primaries.map(({ pod }) => podName(pod)).join(', ');
    return [
      `statefulset/${blue.name} has several primaries (${names}); an upgrade needs one, with the other pods as its replicas`,
    ];
  }
  const replicas = servers.filter((server) => server !== primary);
  const astray = replicas.filter(({ info }) => !info.isLinked || info.history !== primary.info.history);
  const errors = astray.map(
    (server) => `${follows(server)}, and not in step with ${podName(primary.pod)}; wait for it, or repair it`,
  );
  const attached = servers.reduce((sum, { info }) => sum + info.number('connected_slaves'), 0);
  if (attached > replicas.length) {
    const isOwn = (address: string) =>
      blue.pods.some(({ status, metadata }) => address === status?.podIP || address.startsWith(`${metadata?.name}.`));
    const outsiders = servers.flatMap(({ info }) => info.replicaAddresses).filter((address) => !isOwn(address));
    errors.push(
      `a replica outside statefulset/${blue.name} follows it (${outsiders.join(', ')}), and would be left behind; detach it, or delete it if an earlier upgrade left it`,
    );
  }
  return errors;
}

function warningsOf(blue: Side, { info, settings }: Examined): string[] {
  const warnings: string[] = [];
  const hasClaims = (blue.statefulSet.spec?.volumeClaimTemplates?.length ?? 0) > 0;
  if (!hasClaims || (settings.save === '' && settings.appendonly === 'no'))
    warnings.push(
      `statefulset/${blue.name} keeps no data on a volume, so a restart of the side that serves loses all of it`,
    );
  if (settings['replica-read-only'] === 'no')
    warnings.push('replica-read-only is off, and what clients write to a replica is not carried over');
  if (Number(settings['min-replicas-to-write']) > 0)
    warnings.push(
      'min-replicas-to-write is set: the other side counts as a replica, and writes are refused for a moment whenever replicas reconnect',
    );
  if (info.number('number_of_cached_scripts') > 0)
    warnings.push(
      'cached Lua scripts are not replicated, so clients must send them again on NOSCRIPT, as after a restart',
    );
  return warnings;
}

function judgeImage({ info }: Examined, green: StatefulSet, findings: DriverFindings): void {
  const [from, to] = [versionOf(info), versionOfImage(engineContainer(green.spec?.template.spec)?.image ?? '')];
  if (!to) return;
  const obstacle = versionObstacle(from, to);
  if (obstacle) findings.errors.push(obstacle);
  else if (!canLoad(from, to)) findings.warnings.push(oneWayWarning(from.label));
}

export async function inspect(surroundings: DriverContext, blue: Side, green: StatefulSet): Promise<Inspection> {
  const findings = { errors: sidecarObstacles(blue), warnings: [] as string[], notes: {}, port: 0, leader: 0 };
  const noted = (error: unknown): undefined => {
    findings.errors.push(reasonOf(error));
  };
  const [first] = blue.pods;
  if (!first) return { ...findings, errors: [...findings.errors, `statefulset/${blue.name} has no pod to ask`] };
  const entrance = await findEntrance(surroundings, first).catch(noted);
  if (!entrance) return findings;

  const answers = await Promise.all(
    blue.pods.map(async (pod) => {
      const connection = await enter(surroundings, pod, entrance).catch(noted);
      return (
        connection &&
        examine(connection, pod, surroundings.auth?.user)
          .catch(noted)
          .finally(() => connection.close())
      );
    }),
  );
  const servers = answers.filter((answer) => answer !== undefined);
  findings.errors.push(...servers.flatMap(({ errors }) => errors));
  if (servers.length === blue.pods.length) findings.errors.push(...topologyObstacles(blue, servers));
  const primary = servers.find(({ info }) => info.isPrimary);
  if (!primary) return findings;

  findings.warnings.push(...warningsOf(blue, primary));
  judgeImage(primary, green, findings);
  return {
    ...findings,
    notes: { tls: entrance.isTls ? 'yes' : 'no' },
    port: entrance.port,
    leader: ordinalOf(primary.pod),
  };
}
