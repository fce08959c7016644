import type { Pod } from 'kubernetes-types/core/v1.js';
import type { Clock } from '../../../../base/clock.js';
import { type DriverContext, EngineError, podName, type Side, unanswered } from '../../driver.js';
import type { Login } from '../../login.js';
import type { PodConfig } from '../../pod-config.js';
import { ConnectionPool } from '../../pool.js';
import { engineConfig } from './container.js';
import { Endpoint } from './endpoint.js';
import { HotRodConnection } from './hotrod.js';
import { loginFor } from './login.js';
import { RestClient } from './rest.js';

/** One run of one pod's server. */
export class Server {
  readonly where: string;
  readonly rest: RestClient;
  readonly clock: Clock;
  readonly endpoint: Endpoint;
  /** What its container is given, read anew. */
  readonly config: () => PodConfig;
  readonly #hotRod = new ConnectionPool<HotRodConnection>({
    isOpen: ({ isOpen }) => isOpen,
    close: (connection) => connection.close(),
  });

  constructor(
    context: DriverContext,
    readonly pod: Pod,
    port: number,
    readonly login: Login | undefined,
    certificates: Set<string>,
  ) {
    this.where = podName(pod);
    this.clock = context.clock;
    this.config = () => engineConfig(context, pod);
    // The fence admits loopback. It could not know the address of the operator's next pod.
    this.endpoint = new Endpoint(
      this.where,
      () => context.dial(pod, port, 'loopback'),
      this.config,
      certificates,
      this.clock,
    );
    this.rest = new RestClient(this.where, () => this.endpoint.connect(), login, context.confirm);
  }

  /** After a failure, the next call connects anew. */
  hotRod(): Promise<HotRodConnection> {
    return this.#hotRod.acquire(this.where, () => this.#connect());
  }

  close(): void {
    this.rest.close();
    this.#hotRod.close();
  }

  async #connect(): Promise<HotRodConnection> {
    const socket = await this.endpoint.connect().catch((error: unknown) => {
      throw unanswered(this.where, error);
    });
    const connection = new HotRodConnection(this.where, socket, this.clock);
    await connection.logIn(this.login).catch((error: unknown) => {
      connection.close();
      throw error;
    });
    return connection;
  }
}

/** All the servers of one side. Any of them speaks for the cluster, so the first is asked. */
export type Cluster = [Server, ...Server[]];

/** Changes whenever one of the pod's containers restarts. */
export function podRunId({ metadata, status }: Pod): string {
  return [metadata?.uid, ...(status?.containerStatuses ?? []).map(({ containerID }) => containerID)].join();
}

/** Finds the servers of a side's pods. */
export class Servers {
  /** The fingerprints of those that have passed the check. */
  readonly certificates = new Set<string>();
  // A server connects when it is used, and again after a failure.
  readonly #pool = new ConnectionPool<Server>({ isOpen: () => true, close: (server) => server.close() });

  constructor(private readonly context: DriverContext) {}

  /** It takes every pod, since each holds a part of the data and a remote store of its own. */
  async of({ name, pods, statefulSet }: Side, port: number): Promise<Cluster> {
    const desired = statefulSet.spec?.replicas ?? 1;
    const running = pods.filter(({ status }) => status?.phase === 'Running');
    const [first, ...others] = await Promise.all(running.map((pod) => this.#server(pod, port)));
    if (first && running.length >= desired) return [first, ...others];
    throw new EngineError(`${running.length} of the ${desired} pods of statefulset/${name} are running`);
  }

  keepOnly(pods: readonly Pod[]): void {
    this.#pool.keepOnly(pods.map(podRunId));
  }

  close(): void {
    this.#pool.close();
  }

  #server(pod: Pod, port: number): Promise<Server> {
    return this.#pool.acquire(podRunId(pod), async () => {
      const login = await loginFor(engineConfig(this.context, pod), this.context.auth);
      return new Server(this.context, pod, port, login, this.certificates);
    });
  }
}
