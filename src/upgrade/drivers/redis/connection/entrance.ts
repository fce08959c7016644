import type { Duplex } from 'node:stream';
import type { Container, Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import { messageOf } from '../../../../kube/errors.js';
import { type DriverContext, EngineError, podName } from '../../driver.js';
import { givenPassword, LoginError } from '../../login.js';
import { PodConfig } from '../../pod-config.js';
import { Connection, Refusal, within } from './connection.js';
import { directive, variables } from './directives.js';
import { mountedKeys, secure } from './tls.js';

export interface Entrance {
  port: number;
  isTls: boolean;
}

const CONNECT_LIMIT = 10_000;
const DEFAULT_PORT = 6379;
const ENGINE = /redis|valkey/i;
const COMPANION = /exporter|metrics|sentinel/i;

export function imageName({ image = '' }: Container): string {
  return image.replace(/^.*\//, '').replace(/[:@].*/, '');
}

export function engineContainer({ containers }: PodSpec = { containers: [] }): Container | undefined {
  if (containers.length === 1) return containers[0];
  const candidates = containers.filter((container) => !COMPANION.test(`${container.name} ${imageName(container)}`));
  const signs: ((container: Container) => boolean)[] = [
    ({ command = [], args = [] }) => /(redis|valkey)-server/.test([...command, ...args].join(' ')),
    ({ ports = [] }) =>
      ports.some(({ containerPort, name = '' }) => containerPort === DEFAULT_PORT || ENGINE.test(name)),
    ({ name }) => /^(redis|valkey)$/.test(name),
    (container) => ENGINE.test(imageName(container)),
    () => true,
  ];
  return signs.map((sign) => candidates.filter(sign)).find(({ length }) => length === 1)?.[0];
}

export function configOf({ client, namespace }: DriverContext, pod: Pod): PodConfig {
  const container = engineContainer(pod.spec);
  if (!container)
    throw new EngineError(`cannot tell which container of ${podName(pod)} runs the server; name it "redis"`);
  return new PodConfig(client, namespace, pod, container);
}

/** Where the server may listen, likeliest first. TLS comes first, since the data will travel the same way. */
export async function entrances(config: PodConfig): Promise<Entrance[]> {
  const valid = (ports: (string | number)[]) =>
    [...new Set(ports.map(Number))].filter((port) => Number.isInteger(port) && port > 0 && port < 65_536);
  const named = (config.container.ports ?? []).filter(({ name = '' }) => ENGINE.test(name));
  const secured = valid([
    ...(await directive(config, 'tls-port')),
    ...(await variables(config, 'TLS_PORT', 'TLS_PORT_NUMBER')),
  ]);
  const others = valid([
    ...(await directive(config, 'port')),
    ...(await variables(config, 'PORT', 'PORT_NUMBER')),
    ...named.map(({ containerPort }) => containerPort),
    DEFAULT_PORT,
  ]);
  return [
    ...secured.map((port) => ({ port, isTls: true })),
    ...others.map((port) => ({ port, isTls: false })),
    ...others.filter((port) => !secured.includes(port)).map((port) => ({ port, isTls: true })),
  ];
}

export async function passwords(config: PodConfig, auth: DriverContext['auth']): Promise<string[]> {
  if (auth?.secretName) {
    const password = await givenPassword(config, auth.secretName, auth.key);
    // A start script that reads it from a file drops the last newline.
    return [...new Set([password, password.replace(/\n+$/, '')])].filter(Boolean);
  }
  const paths = await variables(config, 'PASSWORD_FILE');
  const found = [
    ...(await variables(config, 'PASSWORD')),
    ...(await Promise.all(paths.map((path) => config.valueIn(path)))),
    await config.variable('REDISCLI_AUTH'),
    await config.variable('VALKEYCLI_AUTH'),
    ...(await directive(config, 'requirepass')),
    ...(await variables(config, 'ARGS', 'EXTRA_FLAGS')).map((flags) => flags.match(/--requirepass\s+(\S+)/)?.[1]),
  ];
  return [...new Set(found)].flatMap((password) => (password ? [password] : []));
}

async function logIn(connection: Connection, config: PodConfig, auth: DriverContext['auth']): Promise<void> {
  // This goes first so that no password is sent in the clear to a port that turns out to speak TLS.
  const [greeting] = await connection.attempt([['PING']]);
  const reply = greeting instanceof Refusal ? greeting.reply : '';
  if (reply.startsWith('DENIED'))
    throw new LoginError(`${connection.where} is in protected mode; give it a password, or set protected-mode no`);
  const isOpen = !reply.startsWith('NOAUTH');
  if (isOpen && !auth?.user && !auth?.secretName) return;

  const user = auth?.user ?? 'default';
  const candidates = await passwords(config, auth);
  // A user with `nopass` takes any.
  for (const password of candidates.length === 0 && auth?.user ? [''] : candidates) {
    const [answer] = await connection.attempt([auth?.user ? ['AUTH', user, password] : ['AUTH', password]]);
    if (!(answer instanceof Refusal)) return;
  }
  if (isOpen && !auth?.user) return;
  const source = auth?.secretName ? `in secret/${auth.secretName}` : 'that its pod names';
  const cause =
    candidates.length > 0 ? `does not take the password ${source} for the user "${user}"` : 'needs a password';
  throw new LoginError(`${connection.where} ${cause}; name the Secret that holds it with --auth-secret`);
}

async function reach({ dial }: DriverContext, pod: Pod, config: PodConfig, entrance: Entrance): Promise<Duplex> {
  const keys = entrance.isTls ? await mountedKeys(config) : undefined;
  const dialled = dial(pod, entrance.port);
  const ready = dialled.then((stream) => {
    // Whoever reads the stream hears of its errors, but one may come before that.
    stream.on('error', () => {});
    return keys ? secure(stream, keys) : stream;
  });
  try {
    return await within(CONNECT_LIMIT, ready, 'it');
  } catch (error) {
    dialled.then((stream) => stream.destroy()).catch(() => {});
    const how = entrance.isTls ? ' with TLS' : '';
    throw new EngineError(`cannot connect to port ${entrance.port} of ${podName(pod)}${how}: ${messageOf(error)}`);
  }
}

/** Connects to the pod's server and logs in. */
export async function enter(
  surroundings: DriverContext,
  pod: Pod,
  entrance: Entrance,
  config = configOf(surroundings, pod),
): Promise<Connection> {
  const status = pod.status?.containerStatuses?.find(({ name }) => name === config.container.name);
  if (!status?.state?.running) throw new EngineError(`${podName(pod)} is not running`);
  const connection = await Connection.over(await reach(surroundings, pod, config, entrance), podName(pod));
  try {
    await logIn(connection, config, surroundings.auth);
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}
