import { randomBytes } from 'node:crypto';
import type { Container, Pod } from 'kubernetes-types/core/v1.js';
import type { Clock } from '../../../../base/clock.js';
import { shortHash } from '../../../names.js';
import { type DriverContext, type DriverState, EngineError, type Side } from '../../driver.js';
import type { PodConfig } from '../../pod-config.js';
import { ConnectionPool } from '../../pool.js';
import { primaryPod, replicaPods } from '../../replicas.js';
import { CLIENT_NAME_PREFIX, type Client, clientsOf, killClients } from './clients.js';
import { connectAndLogIn } from './connect.js';
import { type Connection, textsOf } from './connection.js';
import { podConfigOf } from './container.js';
import { Info } from './info.js';

export interface CommandTable {
  known: ReadonlySet<string>;
  writes: ReadonlySet<string>;
}

/** One run of one pod's server: the connection ends with it. */
export interface Server {
  podName: string;
  pod: Pod;
  config: PodConfig;
  container: Container;
  connection: Connection;
  commands: CommandTable;
  clock: Clock;
}

export async function infoOf({ connection }: Pick<Server, 'connection'>, ...sections: string[]): Promise<Info> {
  return new Info(await connection.send('INFO', ...sections));
}

const keyOf = (pod: Pod) => pod.metadata?.uid ?? '';
const lowerCase = (reply: unknown) => new Set(textsOf(reply).map((name) => name.toLowerCase()));

/** Finds the servers of a side's pods, with one connection to each. */
export class Servers {
  readonly #pool = new ConnectionPool<Server>({
    isOpen: ({ connection }) => connection.isOpen,
    close: ({ connection }) => connection.close(),
  });
  readonly #holderPrefix: string | undefined;
  readonly #name: string;

  constructor(private readonly context: DriverContext) {
    const { holder } = context;
    // A connection's name may hold no spaces, and an identity may.
    this.#holderPrefix = holder && `${CLIENT_NAME_PREFIX}holder:${shortHash(holder)}:`;
    this.#name = `${this.#holderPrefix ?? `${CLIENT_NAME_PREFIX}onlooker:`}${randomBytes(4).toString('hex')}`;
  }

  /** For `observe` alone. */
  connect(pod: Pod, state: DriverState): Promise<Server> {
    return this.#pool.acquire(keyOf(pod), () => this.#establish(pod, state));
  }

  /** The server that was last observed. */
  primary(side: Side, state: DriverState): Server {
    const pod = primaryPod(side, state);
    const server = pod && this.#pool.get(keyOf(pod));
    if (!server) throw new EngineError(`no connection to pod/${side.name}-${state.leader}`);
    return server;
  }

  /** Those of the other pods that answer. */
  replicas(side: Side, state: DriverState): Server[] {
    return replicaPods(side, state).flatMap((pod) => this.#pool.get(keyOf(pod)) ?? []);
  }

  keepOnly(pods: Pod[]): void {
    this.#pool.keepOnly(pods.map(keyOf));
  }

  close(): void {
    this.#pool.close();
  }

  async #establish(pod: Pod, { port, notes }: DriverState): Promise<Server> {
    const config = podConfigOf(this.context, pod);
    const connection = await connectAndLogIn(this.context, pod, { port, isTls: notes.tls === 'yes' }, config);
    try {
      const [, id, known, writes, list] = await connection.pipelineOrThrow([
        ['CLIENT', 'SETNAME', this.#name],
        ['CLIENT', 'ID'],
        ['COMMAND', 'LIST'],
        ['ACL', 'CAT', 'write'],
        ['CLIENT', 'LIST', 'TYPE', 'normal'],
      ]);
      await killClients(
        connection,
        clientsOf(list).filter((client) => client.id !== String(id) && this.#isSuperseded(client)),
      );
      const commands = { known: lowerCase(known), writes: lowerCase(writes) };
      return {
        podName: pod.metadata?.name ?? '',
        pod,
        config,
        container: config.container,
        connection,
        commands,
        clock: this.context.clock,
      };
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  /** A connection of our own that we gave up on may still have a command on its way, too. */
  #isSuperseded({ name }: Client): boolean {
    if (!this.#holderPrefix || !name.startsWith(`${CLIENT_NAME_PREFIX}holder:`)) return false;
    return name === this.#name || !name.startsWith(this.#holderPrefix);
  }
}
