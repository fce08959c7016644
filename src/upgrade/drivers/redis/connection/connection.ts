import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { AbstractConnector, Command, Redis, ReplyError } from 'ioredis';
import type { Clock } from '../../../../base/clock.js';
import { messageOf } from '../../../../kube/errors.js';
import { EngineError } from '../../driver.js';
import { withTimeout } from '../../timing.js';

export type CommandArgs = [name: string, ...args: (string | number)[]];

/** The server answered, with an error. */
export class CommandError extends EngineError {
  constructor(
    where: string,
    [name, first]: CommandArgs,
    readonly reply: string,
  ) {
    super(`${where} refused ${/^(ACL|CLIENT|COMMAND|CONFIG)$/.test(name) ? `${name} ${first}` : name}: ${reply}`);
  }
}

const TIME_LIMIT = 5000;

/** With DEBUG set, ioredis prints the arguments of a command, and passwords are among ours. So it is shown none. */
function commandFor([name, ...args]: CommandArgs): Command {
  const whole = new Command(name, args);
  const shown = new Command(name, [], { replyEncoding: 'utf8' });
  shown.toWritable = (socket) => whole.toWritable(socket);
  return shown;
}

/** Some errors quote the arguments. */
function withoutArguments(reply: string): string {
  return reply.replace(/, with args beginning with:.*/s, '').replace(/#[0-9a-f]{64}/g, '#…');
}

/** One connection to one server. It never connects again and never sends a command twice. */
export class Connection {
  #fault: string | undefined;

  private constructor(
    readonly where: string,
    private readonly redis: Redis,
    private readonly stream: Duplex,
    private readonly clock: Clock,
  ) {
    redis.on('error', (error) => {
      this.#fault ??= messageOf(error);
    });
  }

  static async over(stream: Duplex, where: string, clock: Clock): Promise<Connection> {
    // A forwarded port is no socket, and lacks the methods that ioredis tunes one with.
    const socket = Object.assign(stream, 'setKeepAlive' in stream ? {} : { setKeepAlive() {}, setNoDelay() {} });
    class StreamConnector extends AbstractConnector {
      constructor() {
        super(0);
      }
      async connect(): Promise<Socket> {
        return socket as Socket;
      }
    }
    const redis = new Redis({
      Connector: StreamConnector,
      protocol: 2,
      lazyConnect: true,
      retryStrategy: null,
      enableOfflineQueue: false,
      enableReadyCheck: false,
      autoResendUnfulfilledCommands: false,
      disableClientInfo: true,
      maintNotifications: 'disabled',
    });
    const connection = new Connection(where, redis, stream, clock);
    await redis.connect().catch((error) => {
      throw connection.#lost(error);
    });
    return connection;
  }

  get isOpen(): boolean {
    return this.redis.status === 'ready' && !this.stream.destroyed;
  }

  /** Sends the commands in one round trip. A reply that is an error comes back as a `CommandError`. */
  async pipeline(commands: CommandArgs[], limit = TIME_LIMIT): Promise<unknown[]> {
    this.stream.cork();
    const replies = commands.map(async (words) => {
      try {
        return await this.redis.sendCommand(commandFor(words));
      } catch (error) {
        if (error instanceof ReplyError) return new CommandError(this.where, words, withoutArguments(messageOf(error)));
        throw error;
      }
    });
    this.stream.uncork();
    try {
      return await withTimeout(this.clock, limit, Promise.all(replies), this.where);
    } catch (error) {
      throw this.#lost(error);
    }
  }

  /** The same, but the first refusal is thrown. The commands after it have run. */
  async pipelineOrThrow(commands: CommandArgs[], limit?: number): Promise<unknown[]> {
    const replies = await this.pipeline(commands, limit);
    const refusal = replies.find((reply) => reply instanceof CommandError);
    if (refusal) throw refusal;
    return replies;
  }

  async send(...words: CommandArgs): Promise<unknown> {
    return (await this.pipelineOrThrow([words]))[0];
  }

  close(): void {
    this.stream.destroy();
  }

  #lost(error: unknown): EngineError {
    this.close();
    if (error instanceof EngineError) return error;
    return new EngineError(`no connection to ${this.where}: ${this.#fault ?? 'it was closed'}`);
  }
}

export function textsOf(reply: unknown): string[] {
  return Array.isArray(reply) ? reply.map(String) : [];
}
