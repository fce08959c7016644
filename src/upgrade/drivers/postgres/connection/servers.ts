import type { Pod } from 'kubernetes-types/core/v1.js';
import type { DriverContext, DriverState, Side } from '../../driver.js';
import { EngineError, podName } from '../../driver.js';
import { ConnectionPool } from '../../pool.js';
import { primaryPod } from '../../replicas.js';
import { Server } from './server.js';

/** Finds the servers of a side's pods. */
export class Servers {
  readonly #pool = new ConnectionPool<Server>({
    isOpen: ({ control }) => control.isOpen,
    close: (server) => server.close(),
  });

  constructor(private readonly context: DriverContext) {}

  /** For `inspect` and `observe` alone. */
  connect(side: Side, state: Pick<DriverState, 'port' | 'leader'>): Promise<Server> {
    return this.#connect(side.name, primaryPod(side, state), state.port);
  }

  /** The primary that was last observed. */
  of({ name }: Side): Server {
    const server = this.#pool.get(name);
    if (server) return server;
    throw new EngineError(`no connection to statefulset/${name}`);
  }

  /** Any pod, such as a standby. */
  connectTo(pod: Pod, port: number): Promise<Server> {
    return this.#connect(podName(pod), pod, port);
  }

  close(): void {
    this.#pool.close();
  }

  #connect(key: string, pod: Pod | undefined, port: number): Promise<Server> {
    if (this.#pool.get(key)?.pod.metadata?.uid !== pod?.metadata?.uid) this.#pool.remove(key);
    return this.#pool.acquire(key, async () => {
      if (pod?.status?.phase !== 'Running') throw new EngineError(`${pod ? podName(pod) : 'its pod'} is not running`);
      return Server.open(this.context, pod, port);
    });
  }
}
