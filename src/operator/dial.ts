import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import type { Pod } from 'kubernetes-types/core/v1.js';
import type { Client } from '../kube/client.js';
import { messageOf } from '../kube/errors.js';
import { forwardPort } from '../kube/port-forward.js';
import { KNOWN } from '../kube/resources.js';
import { type Dial, EngineError } from '../upgrade/drivers/driver.js';

const CONNECT_WITHIN = 2000;

async function connectTo(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 10_000 });
  const silent = new Error(`no answer within ${CONNECT_WITHIN / 1000}s; a NetworkPolicy may keep the operator out`);
  const timer = setTimeout(() => socket.destroy(silent), CONNECT_WITHIN);
  await once(socket, 'connect').finally(() => clearTimeout(timer));
  return socket;
}

/** Reaches the pods of the client's namespace: by their IPs from inside the cluster, else through the API server. */
export function dialerFor(client: Client, isInCluster: boolean): Dial {
  return async ({ metadata }, port, origin) => {
    const address = { resource: KNOWN.Pod, namespace: client.namespace, name: metadata?.name ?? '' };
    const what = `pod/${address.name}`;
    // The IP of a pod that has ended may have gone to another namespace's, so it is read afresh.
    const pod = await client.get<Pod>(address);
    if (!pod || pod.metadata?.uid !== metadata?.uid) throw new EngineError(`${what} is gone`);
    if (pod.spec?.hostNetwork) {
      throw new EngineError(`${what} uses the node's network, where the operator connects to nothing`);
    }
    const { phase, podIP = '' } = pod.status ?? {};
    if (phase !== 'Running' || !isIP(podIP)) throw new EngineError(`${what} is not running`);
    if (!isInCluster || origin === 'loopback') return forwardPort(client, address, port);
    return connectTo(podIP, port).catch((error: unknown) => {
      throw new EngineError(`cannot connect to port ${port} of ${what}: ${messageOf(error)}`);
    });
  };
}
