import { EngineError } from './driver.js';

/** The open connections to servers, at most one for each key. */
export class ConnectionPool<Connection> {
  readonly #connections = new Map<string, Connection>();
  readonly #connecting = new Map<string, Promise<Connection>>();
  #isClosed = false;

  constructor(
    private readonly lifecycle: { isOpen(connection: Connection): boolean; close(connection: Connection): void },
  ) {}

  /** It never connects, so an action that uses it reaches the very server that was observed. */
  get(key: string): Connection | undefined {
    const connection = this.#connections.get(key);
    return connection && this.lifecycle.isOpen(connection) ? connection : undefined;
  }

  /** The open connection, or else a new one. Callers that come at the same time share one attempt. */
  async acquire(key: string, connect: () => Promise<Connection>): Promise<Connection> {
    const open = this.get(key);
    if (open) return open;
    const attempt =
      this.#connecting.get(key) ?? this.#replace(key, connect).finally(() => this.#connecting.delete(key));
    this.#connecting.set(key, attempt);
    return attempt;
  }

  remove(key: string): void {
    const connection = this.#connections.get(key);
    if (connection) this.lifecycle.close(connection);
    this.#connections.delete(key);
  }

  keepOnly(keys: readonly string[]): void {
    for (const key of this.#connections.keys()) if (!keys.includes(key)) this.remove(key);
  }

  /** A connection that is still being made is closed as soon as it is there. */
  close(): void {
    this.#isClosed = true;
    this.keepOnly([]);
  }

  async #replace(key: string, connect: () => Promise<Connection>): Promise<Connection> {
    this.remove(key);
    const connection = await connect();
    if (this.#isClosed) {
      this.lifecycle.close(connection);
      throw new EngineError('the driver has been closed');
    }
    this.#connections.set(key, connection);
    return connection;
  }
}
