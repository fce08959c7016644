import type { Duplex } from 'node:stream';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { messageOf } from '../../../../kube/errors.js';
import { type DriverContext, EngineError, podName } from '../../driver.js';
import type { PodConfig } from '../../pod-config.js';
import { withTimeout } from '../../timing.js';
import { Connection } from './connection.js';
import { configOf } from './container.js';
import type { Entrance } from './endpoints.js';
import { logIn } from './login.js';
import { mountedKeys, secure } from './tls.js';

const CONNECT_LIMIT = 10_000;

async function reach({ dial, clock }: DriverContext, pod: Pod, config: PodConfig, entrance: Entrance): Promise<Duplex> {
  const keys = entrance.isTls ? await mountedKeys(config) : undefined;
  const dialled = dial(pod, entrance.port);
  const ready = dialled.then((stream) => {
    // Whoever reads the stream hears of its errors, but one may come before that.
    stream.on('error', () => {});
    return keys ? secure(stream, keys) : stream;
  });
  try {
    return await withTimeout(clock, CONNECT_LIMIT, ready, 'it');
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
  const stream = await reach(surroundings, pod, config, entrance);
  const connection = await Connection.over(stream, podName(pod), surroundings.clock);
  try {
    await logIn(connection, config, surroundings.auth);
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}
