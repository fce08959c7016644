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
import { isAt, ordinalOf, podsOf } from '../../replicas.js';
import { clientsOf } from '../connection/clients.js';
import type { Settings } from '../connection/config.js';
import { readSettings } from '../connection/config.js';
import { connectAndLogIn } from '../connection/connect.js';
import { CommandError, type Connection } from '../connection/connection.js';
import { engineContainer, imageName, podConfigOf } from '../connection/container.js';
import type { Endpoint } from '../connection/endpoints.js';
import { candidateEndpoints } from '../connection/endpoints.js';
import type { Info } from '../connection/info.js';
import { infoOf } from '../connection/server.js';
import { canLoadRdb, oneWayWarning, tooOldError, versionError, versionOf, versionOfImage } from '../versions.js';
import { aclErrors } from './acl.js';

interface InspectedServer {
  pod: Pod;
  info: Info;
  settings: Settings;
  errors: string[];
}

const SENTINEL = 'Sentinel would undo the switch, so a server that it watches cannot be upgraded';

export function modeError(info: Info, where: string): string | undefined {
  const mode = info.text('server_mode') || info.text('redis_mode');
  if (mode === 'sentinel') return `${where} is a Sentinel. ${SENTINEL}`;
  if (mode === 'cluster') return `${where} runs in Cluster mode, which is not supported; roll its pods one by one`;
  return tooOldError(versionOf(info));
}

function sidecarErrors({ statefulSet }: Side): string[] {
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

async function findEndpoint(context: DriverContext, pod: Pod): Promise<Endpoint> {
  const config = podConfigOf(context, pod);
  const failures = new Set<string>();
  for (const endpoint of await candidateEndpoints(config)) {
    try {
      (await connectAndLogIn(context, pod, endpoint, config)).close();
      return endpoint;
    } catch (error) {
      if (!(error instanceof EngineError) || error instanceof LoginError) throw error;
      failures.add(error.message);
    }
  }
  throw new EngineError(`no Redis or Valkey answers: ${[...failures].join('; ')}`);
}

async function inspectServer(connection: Connection, pod: Pod, user: string | undefined): Promise<InspectedServer> {
  const info = await infoOf({ connection });
  const unsupported = modeError(info, connection.where);
  if (unsupported) throw new EngineError(unsupported);
  const errors = await aclErrors(connection, user);
  const [clients] = await connection.pipeline([['CLIENT', 'LIST']]);
  if (
    !(clients instanceof CommandError) &&
    clientsOf(clients).some(({ name }) => /^sentinel-.+-(cmd|pubsub)$/.test(name))
  )
    errors.push(`a Sentinel is connected to ${connection.where}. ${SENTINEL}`);
  if (info.isLoading) errors.push(`${connection.where} is still loading its data; wait for that`);
  const settings =
    errors.length > 0
      ? {}
      : await readSettings(connection, 'save', 'appendonly', 'replica-read-only', 'min-replicas-to-write');
  return { pod, info, settings, errors };
}

function topologyErrors(blue: Side, servers: InspectedServer[]): string[] {
  const primaries = servers.filter(({ info }) => info.isPrimary);
  const [primary] = primaries;
  const isReplicaOf = ({ pod, info }: InspectedServer) => `${podName(pod)} is a replica of ${info.text('master_host')}`;
  if (!primary)
    return [
      `statefulset/${blue.name} has no primary: ${servers.map(isReplicaOf).join(', ')}. Upgrade the one that has`,
    ];
  if (primaries.length > 1) {
    const names = primaries.map(({ pod }) => podName(pod)).join(', ');
    return [
      `statefulset/${blue.name} has several primaries (${names}); an upgrade needs one, with the other pods as its replicas`,
    ];
  }
  if (!blue.pods.includes(primary.pod))
    return [
      `the primary is ${podName(primary.pod)}; upgrade its StatefulSet, and statefulset/${blue.name} goes with it`,
    ];
  const replicas = servers.filter((server) => server !== primary);
  const outOfSync = replicas.filter(({ info }) => !info.isLinkUp || info.replicationId !== primary.info.replicationId);
  const errors = outOfSync.map(
    (server) => `${isReplicaOf(server)}, and not in sync with ${podName(primary.pod)}; wait for it, or repair it`,
  );
  const attached = servers.reduce((sum, { info }) => sum + info.number('connected_slaves'), 0);
  if (attached > replicas.length) {
    const isOwn = (address: string) => podsOf(blue).some((pod) => isAt(address, pod));
    const external = servers.flatMap(({ info }) => info.replicaAddresses).filter((address) => !isOwn(address));
    errors.push(
      `a replica outside statefulset/${blue.name} follows it (${external.join(', ')}), and would be left behind; detach it, or delete it if an earlier upgrade left it`,
    );
  }
  return errors;
}

function warningsOf(blue: Side, { info, settings }: InspectedServer): string[] {
  const warnings: string[] = [];
  const hasClaims = (blue.statefulSet.spec?.volumeClaimTemplates?.length ?? 0) > 0;
  if (!hasClaims || (settings.save === '' && settings.appendonly === 'no'))
    warnings.push(
      `statefulset/${blue.name} keeps no data on a volume, so a restart of the side that serves loses all of it`,
    );
  if (settings['replica-read-only'] === 'no')
    warnings.push('replica-read-only is off, and what clients write to a replica is not copied');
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

function checkImage({ info }: InspectedServer, green: StatefulSet, findings: DriverFindings): void {
  const [from, to] = [versionOf(info), versionOfImage(engineContainer(green.spec?.template.spec)?.image ?? '')];
  if (!to) return;
  const problem = versionError(from, to);
  if (problem) findings.errors.push(problem);
  else if (!canLoadRdb(from, to)) findings.warnings.push(oneWayWarning(from.label));
}

/** Nothing where no server answers. `inspect` says why. */
export async function replicationOf(context: DriverContext, pod: Pod): Promise<Info | undefined> {
  const ask = async () => {
    const connection = await connectAndLogIn(context, pod, await findEndpoint(context, pod));
    return infoOf({ connection }, 'replication').finally(() => connection.close());
  };
  return ask().catch((error: unknown) => void reasonOf(error));
}

export async function inspect(context: DriverContext, blue: Side, green: StatefulSet): Promise<Inspection> {
  const findings = { errors: sidecarErrors(blue), warnings: [] as string[], notes: {}, port: 0, leader: 0 };
  const noted = (error: unknown): undefined => {
    findings.errors.push(reasonOf(error));
  };
  const [first] = blue.pods;
  if (!first) return { ...findings, errors: [...findings.errors, `statefulset/${blue.name} has no pod to ask`] };
  const endpoint = await findEndpoint(context, first).catch(noted);
  if (!endpoint) return findings;

  const answers = await Promise.all(
    podsOf(blue).map(async (pod) => {
      const connection = await connectAndLogIn(context, pod, endpoint).catch(noted);
      return (
        connection &&
        inspectServer(connection, pod, context.auth?.user)
          .catch(noted)
          .finally(() => connection.close())
      );
    }),
  );
  const servers = answers.filter((answer) => answer !== undefined);
  findings.errors.push(...servers.flatMap(({ errors }) => errors));
  if (servers.length === podsOf(blue).length) findings.errors.push(...topologyErrors(blue, servers));
  const primary = servers.find(({ info }) => info.isPrimary);
  if (!primary) return findings;

  findings.warnings.push(...warningsOf(blue, primary));
  checkImage(primary, green, findings);
  return {
    ...findings,
    notes: { tls: endpoint.isTls ? 'yes' : 'no' },
    port: endpoint.port,
    leader: ordinalOf(primary.pod),
  };
}
