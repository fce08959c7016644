import type { Duplex } from 'node:stream';
import pLimit from 'p-limit';
import pg from 'pg';
import type { Clock } from '../../../../base/clock.js';
import { messageOf } from '../../../../kube/errors.js';
import { EngineError } from '../../driver.js';
import type { Login } from '../../login.js';
import { delay } from '../../timing.js';

export const { escapeIdentifier: identifier, escapeLiteral: literal } = pg;

/** The start of the application_name of every session of ours. */
export const APPLICATION_NAME_PREFIX = 'rollwright ';
/** In milliseconds. The server's limit comes first, and ours is for one that has gone silent. */
const TIME_LIMIT = 20_000;
const TERMINATE_TIMEOUT = 10;

/** With these a session passes the fence and the guard, and no setting of a database or role changes what it does. Users' triggers stay silent. */
export const BYPASS_OPTIONS =
  '-c session_preload_libraries= -c rollwright.ours=on -c default_transaction_read_only=off -c synchronous_commit=local -c session_replication_role=replica';
const SETTINGS = `${BYPASS_OPTIONS} -c search_path=pg_catalog,pg_temp -c TimeZone=UTC -c idle_session_timeout=0 -c idle_in_transaction_session_timeout=0 -c lock_timeout=0
  -c default_transaction_isolation=read\\ committed -c statement_timeout=${TIME_LIMIT} -c DateStyle=ISO -c IntervalStyle=postgres -c extra_float_digits=3
  -c standard_conforming_strings=on -c quote_all_identifiers=off -c role=none`;
/** The classes of SQLSTATE for a broken connection, a conflict, a lack of resources, a lock, a timeout and a race. */
const RETRIABLE = /^(08|40|53|55P03|55006|57|XX)/;

/** An error may quote its statement, and some of ours hold a password or its hash. */
export function withoutSecrets(text: string): string {
  return text.replace(/SCRAM-SHA-256\$\S+|\bmd5[0-9a-f]{32}|(?<=password=)\w+/g, '***');
}

export class QueryError extends EngineError {
  constructor(
    message: string,
    readonly code: string | undefined,
  ) {
    super(withoutSecrets(message));
  }

  get isRetriable(): boolean {
    return this.code === undefined || RETRIABLE.test(this.code);
  }
}

interface SessionOptions {
  where: string;
  database: string;
  login: Login;
  name: string;
  isTls: boolean;
  clock: Clock;
}

/** One connection to one database. It never connects again, and never sends a statement twice. */
export class Session {
  isOpen = true;
  /** Whether it is in the transaction that `hold` began. */
  isHolding = false;
  readonly #queue = pLimit(1);

  private constructor(
    readonly where: string,
    readonly database: string,
    private readonly client: pg.Client,
    private readonly stream: Duplex,
    private readonly clock: Clock,
  ) {
    for (const event of ['error', 'end'] as const) client.on(event, () => this.close());
  }

  static async over(stream: Duplex, { where, database, login, name, isTls, clock }: SessionOptions): Promise<Session> {
    // It is connected already, and a forwarded port lacks the methods of a socket.
    const socket = Object.assign(stream, {
      setNoDelay() {},
      connect: () => process.nextTick(() => stream.emit('connect')),
    });
    const client = new pg.Client({
      stream: () => socket,
      // Given, so that none is taken from this machine's PG variables or files.
      host: 'localhost',
      database,
      user: login.user,
      password: () => login.password,
      application_name: name,
      options: SETTINGS,
      // The pod was found through the API server, and its certificate names a Service.
      ssl: isTls && { rejectUnauthorized: false },
      connectionTimeoutMillis: 5000,
    });
    const session = new Session(where, database, client, stream, clock);
    await client.connect().catch((error: unknown) => {
      session.close();
      throw session.#failure(error);
    });
    return session;
  }

  /** The rows of the last statement. Several statements are one transaction, unless they say otherwise. */
  async rows<Row extends object>(sql: string, limit = TIME_LIMIT + 5000): Promise<Row[]> {
    const cancelTimeout = this.clock.after(limit, () => this.close());
    try {
      return [await this.#queue(() => this.client.query<Row>(sql))].flat().at(-1)?.rows ?? [];
    } catch (error) {
      await this.release().catch(() => this.close());
      throw this.#failure(error);
    } finally {
      cancelTimeout();
    }
  }

  async row<Row extends object>(sql: string): Promise<Row> {
    const [row] = await this.rows<Row>(sql);
    if (row) return row;
    throw new EngineError(`${this.where} gave no answer`);
  }

  async column(sql: string): Promise<string[]> {
    return (await this.rows<Record<string, string>>(sql)).flatMap((row) => Object.values(row).slice(0, 1));
  }

  /** Takes locks in a transaction that stays open, and has all later statements, until `release`. */
  async hold(sql: string): Promise<void> {
    this.isHolding = true;
    await this.rows(`begin; ${sql}`);
  }

  async release(): Promise<void> {
    if (!this.isHolding) return;
    this.isHolding = false;
    await this.rows('commit');
  }

  /** For work that grows with the data. */
  withoutTimeout<Row extends object>(sql: string): Promise<Row[]> {
    return this.rows<Row>(`set local statement_timeout = 0; ${sql}`, Number.POSITIVE_INFINITY);
  }

  /** For statements that hold a password, its hash or data, which must reach neither the log nor the statistics. */
  async unlogged(sql: string, limit?: number): Promise<void> {
    await this.release();
    await this.rows(`set log_statement = none; set log_min_error_statement = panic; set log_min_duration_statement = -1;
      set track_activities = off; set pg_stat_statements.track_utility = off`);
    await this.rows(sql, limit);
  }

  /**
   * Sends Terminate, so that the server lets go before the next connection comes. A forwarded port takes a second to
   * report that it has closed, which is not waited for.
   */
  async end(): Promise<void> {
    if (this.isOpen) await Promise.race([this.client.end(), delay(this.clock, TERMINATE_TIMEOUT)]);
    this.close();
  }

  close(): void {
    this.isOpen = false;
    this.stream.destroy();
  }

  #failure(error: unknown): EngineError {
    return new QueryError(
      `${this.where}: ${messageOf(error)}`,
      error instanceof pg.DatabaseError ? error.code : undefined,
    );
  }
}
