import type { Pod } from 'kubernetes-types/core/v1.js';
import { type DriverContext, EngineError, podName, type Side, unanswered } from '../../driver.js';
import type { Login } from '../../login.js';
import { HotRod } from './hotrod.js';
import { loginFor } from './login.js';
import { Rest } from './rest.js';

/** One run of one pod's server. */
export class Server {
  readonly where: string;
  readonly rest: Rest;
  #hotRod: Promise<HotRod> | undefined;

  constructor(
    pod: Pod,
    readonly login: Login | undefined,
    private readonly dial: () => ReturnType<DriverContext['dial']>,
    confirm: DriverContext['confirm'],
  ) {
    this.where = podName(pod);
    this.rest = new Rest(this.where, dial, login, confirm);
  }

  /** After a failure, the next call connects anew. */
  async hotRod(): Promise<HotRod> {
    const open = await this.#hotRod?.catch(() => undefined);
    if (open?.isOpen) return open;
    this.#hotRod = this.#connect();
    return this.#hotRod;
  }

  close(): void {
    this.rest.close();
    this.#hotRod?.then(
      (connection) => connection.close(),
      () => {},
    );
  }

  async #connect(): Promise<HotRod> {
    const socket = await this.dial().catch((error: unknown) => {
      throw unanswered(this.where, error);
    });
    const connection = new HotRod(this.where, socket);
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
export function runOf({ metadata, status }: Pod): string {
  return [metadata?.uid, ...(status?.containerStatuses ?? []).map(({ containerID }) => containerID)].join();
}

export class Servers {
  readonly #known = new Map<string, Server>();

  constructor(private readonly surroundings: DriverContext) {}

  /** It takes every pod, since each holds a part of the data and a link of its own. */
  async of({ name, pods, statefulSet }: Side, port: number): Promise<Cluster> {
    const desired = statefulSet.spec?.replicas ?? 1;
    const running = pods.filter(({ status }) => status?.phase === 'Running');
    const [first, ...others] = await Promise.all(running.map((pod) => this.#server(pod, port)));
    if (first && running.length >= desired) return [first, ...others];
    throw new EngineError(`${running.length} of the ${desired} pods of statefulset/${name} are running`);
  }

  keepOnly(pods: readonly Pod[]): void {
    const kept = new Set(pods.map(runOf));
    for (const [run, server] of this.#known) {
      if (kept.has(run)) continue;
      server.close();
      this.#known.delete(run);
    }
  }

  async #server(pod: Pod, port: number): Promise<Server> {
    const login = this.#known.has(runOf(pod)) ? undefined : await loginFor(this.surroundings, pod);
    // The fence admits loopback. It could not know the address of the operator's next pod.
    const server =
      this.#known.get(runOf(pod)) ??
      new Server(pod, login, () => this.surroundings.dial(pod, port, 'loopback'), this.surroundings.confirm);
    this.#known.set(runOf(pod), server);
    return server;
  }
}
