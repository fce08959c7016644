import type { Duplex } from 'node:stream';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { messageOf } from '../../../../kube/errors.js';
import { type DriverContext, EngineError, podName } from '../../driver.js';
import type { PodConfig } from '../../pod-config.js';
import { withTimeout } from '../../timing.js';
import { Connection } from './connection.js';
import { podConfigOf } from './container.js';
import type { Endpoint } from './endpoints.js';
import { logIn } from './login.js';
import { mountedTlsFiles, startTls } from './tls.js';

const CONNECT_LIMIT = 10_000;

async function openStream(
  { dial, clock }: DriverContext,
  pod: Pod,
  config: PodConfig,
  endpoint: Endpoint,
): Promise<Duplex> {
  const keys = endpoint.isTls ? await mountedTlsFiles(config) : undefined;
  const dialled = dial(pod, endpoint.port);
  const ready = dialled.then((stream) => {
    // Whoever reads the stream hears of its errors, but one may come before that.
    stream.on('error', () => {});
    return keys ? startTls(stream, keys) : stream;
  });
  try {
    return await withTimeout(clock, CONNECT_LIMIT, ready, 'it');
  } catch (error) {
    dialled.then((stream) => stream.destroy()).catch(() => {});
    const how = endpoint.isTls ? ' with TLS' : '';
    throw new EngineError(`cannot connect to port ${endpoint.port} of ${podName(pod)}${how}: ${messageOf(error)}`);
  }
}

/** Connects to the pod's server and logs in. */
export async function connectAndLogIn(
  context: DriverContext,
  pod: Pod,
  endpoint: Endpoint,
  config = podConfigOf(context, pod),
): Promise<Connection> {
  const status = pod.status?.containerStatuses?.find(({ name }) => name === config.container.name);
  if (!status?.state?.running) throw new EngineError(`${podName(pod)} is not running`);
  const stream = await openStream(context, pod, config, endpoint);
  const connection = await Connection.over(stream, podName(pod), context.clock);
  try {
    await logIn(connection, config, context.auth);
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}
