import type { Pod } from 'kubernetes-types/core/v1.js';
import pLimit from 'p-limit';
import { allDone } from '../../../../base/all-done.js';
import type { Clock } from '../../../../base/clock.js';
import { shortHash } from '../../../names.js';
import { type DriverContext, EngineError, podName, unanswered } from '../../driver.js';
import type { Login } from '../../login.js';
import { podConfigOf } from './container.js';
import { loginFor } from './login.js';
import { APPLICATION_NAME_PREFIX, literal, QueryError, Session } from './session.js';

/** Every server has it, and it is never fenced. CREATE DATABASE fails while anyone stays connected to it. */
export const TEMPLATE1 = 'template1';
export const DATABASES = "select datname from pg_database where datname not in ('template0', 'template1')";
const [NOT_ADMITTED, WRONG_PASSWORD, NOT_ALLOWED] = ['28000', '28P01', '42501'];
const [NO_SUCH_DATABASE, NO_CONNECTIONS] = ['3D000', '55000'];

/** How many more connections the applications could make, if we had none. */
export const FREE_CONNECTIONS = `current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
  - coalesce(current_setting('reserved_connections', true)::int, 0)
  - (select count(*)::int from pg_stat_activity where backend_type = 'client backend' and application_name <> current_setting('application_name'))`;

/** A server before 17 would refuse it among the options of a login. */
const NO_TRANSACTION_TIMEOUT =
  "case when current_setting('transaction_timeout', true) <> '0' then set_config('transaction_timeout', '0', false) end";

const hasCode = (error: unknown, ...codes: string[]): error is QueryError =>
  error instanceof QueryError && codes.includes(error.code ?? '');

/** One run of one pod's server. Our sessions count against its max_connections, so most end after each use. */
export class Server {
  readonly where: string;
  /** The one session that stays open. It also serves for what belongs to no database. */
  control!: Session;
  major = 0;
  #controlPid = 0;
  #isTls = false;
  /** The databases whose sessions stay open after use. */
  readonly #keptSessions = new Map<string, Session | undefined>();
  readonly #queue = pLimit(1);

  private constructor(
    readonly pod: Pod,
    readonly port: number,
    readonly login: Login,
    /** Our sessions' application_name. */
    readonly name: string,
    private readonly dial: DriverContext['dial'],
    readonly clock: Clock,
  ) {
    this.where = podName(pod);
  }

  static async open(context: DriverContext, pod: Pod, port: number): Promise<Server> {
    const { holder, auth, dial, clock } = context;
    const role = holder ? `holder ${shortHash(holder)}` : 'onlooker';
    const login = await loginFor(podConfigOf(context, pod), auth);
    const server = new Server(pod, port, login, APPLICATION_NAME_PREFIX + role, dial, clock);
    await server.#setControlSession(await server.#connectFirst());
    try {
      // That goes for our own earlier sessions too, which may still have a statement on its way.
      if (holder) {
        await server.control.rows(`select pg_terminate_backend(pid, 5000) from pg_stat_activity
          where starts_with(application_name, ${literal(`${APPLICATION_NAME_PREFIX}holder`)}) and pid <> pg_backend_pid()`);
      }
      if (server.control.database === TEMPLATE1) await server.disconnectFrom(TEMPLATE1);
      return server;
    } catch (error) {
      server.close();
      throw error;
    }
  }

  /** Runs some work with a session in one database. */
  async withSession<T>(database: string, work: (session: Session) => Promise<T>): Promise<T> {
    const open = this.#openSession(database);
    if (open) return work(open);
    return this.#queue(async () => {
      const session = await this.#connectAgain(database);
      try {
        return await work(session);
      } finally {
        if (this.#keptSessions.has(database) && !this.#openSession(database)) this.#keptSessions.set(database, session);
        else await session.end();
      }
    });
  }

  /** Runs some work in each of these databases, a few at a time, and waits for all of it. */
  inEachDatabase<T>(
    databases: readonly string[],
    work: (session: Session, database: string) => Promise<T>,
  ): Promise<T[]> {
    return allDone(databases.map((database) => this.withSession(database, (session) => work(session, database))));
  }

  /** The same, with a session in the same database of another server. */
  inEachDatabaseWith<T>(
    other: Server,
    databases: readonly string[],
    work: (own: Session, others: Session, database: string) => Promise<T>,
  ): Promise<T[]> {
    return this.inEachDatabase(databases, (own, database) =>
      other.withSession(database, (others) => work(own, others, database)),
    );
  }

  isConnectedTo(database: string): boolean {
    return this.#openSession(database) !== undefined;
  }

  /** From now on the sessions in the first `most` of these stay open, and no others. */
  keepSessions(databases: readonly string[], most: number): string[] {
    if (this.control.isHolding) return [];
    const wanted = databases.filter((name) => name !== this.control.database).slice(0, Math.max(Math.floor(most), 0));
    for (const [name, session] of this.#keptSessions) {
      if (wanted.includes(name)) continue;
      this.#keptSessions.delete(name);
      void session?.end();
    }
    for (const name of wanted) this.#keptSessions.set(name, this.#keptSessions.get(name));
    return wanted;
  }

  /** Connects to these databases with at most a share of the free connections, until the next `keepSessions`. */
  async preconnect(databases: readonly string[], share: number): Promise<void> {
    if (databases.every((name) => this.isConnectedTo(name))) return;
    const { free } = await this.control.row<{ free: number }>(`select ${FREE_CONNECTIONS} as free`);
    const missing = this.keepSessions(databases, free * share).filter((name) => !this.isConnectedTo(name));
    const queue = pLimit(8);
    await allDone(
      missing.map((name) => queue(async () => this.#keptSessions.set(name, await this.#connectAgain(name)))),
    );
  }

  /**
   * Every login reads this catalog, so it waits until `control.release()`, or until this process has been silent for some
   * milliseconds. Work in a database must commit meanwhile, so the lock gets a new control session.
   */
  async holdLogins(milliseconds: number): Promise<void> {
    const former = this.control;
    await this.#setControlSession(await this.#connectAgain(former.database));
    this.#keptSessions.set(former.database, former);
    // A parallel worker logs in too.
    const sessions = [...this.#keptSessions.values(), this.control].filter((session) => session?.isOpen);
    await allDone(sessions.map(async (session) => session?.rows('set max_parallel_workers = 0')));
    await this.control.hold(
      `set local idle_in_transaction_session_timeout = ${milliseconds}; set local lock_timeout = 1000; lock pg_db_role_setting`,
    );
  }

  databases(): Promise<string[]> {
    return this.control.column(`${DATABASES} and datallowconn order by 1`);
  }

  async moveControlSession(database: string): Promise<void> {
    const former = this.control;
    if (former.database === database) return;
    await this.#setControlSession(await this.#connectAgain(database));
    await former.end();
  }

  /** Ends our session in a database, unless the server has no other to go to. */
  async disconnectFrom(database: string): Promise<void> {
    await this.control.release();
    await this.#keptSessions.get(database)?.end();
    this.#keptSessions.delete(database);
    if (this.control.database !== database) return;
    const others = (await this.databases()).filter((name) => name !== database);
    await this.moveControlSession(others.includes('postgres') ? 'postgres' : (others[0] ?? TEMPLATE1));
  }

  close(): void {
    this.control.close();
    for (const session of this.#keptSessions.values()) session?.close();
  }

  #openSession(database: string): Session | undefined {
    const shared = database === this.control.database && !this.control.isHolding ? this.control : undefined;
    return [this.#keptSessions.get(database), shared].find((session) => session?.isOpen);
  }

  async #setControlSession(session: Session): Promise<void> {
    const { pid, major, free } = await session
      .row<Record<'pid' | 'major' | 'free', number>>(
        `select pg_backend_pid() as pid, current_setting('server_version_num')::int / 10000 as major, ${FREE_CONNECTIONS} as free, ${NO_TRANSACTION_TIMEOUT}`,
      )
      .catch((error: unknown) => {
        session.close();
        throw error;
      });
    [this.control, this.#controlPid, this.major] = [session, pid, major];
    this.#queue.concurrency = Math.min(Math.max(Math.floor(free / 20), 1), 3);
  }

  async #connectFirst(): Promise<Session> {
    try {
      return await this.#connect('postgres').catch((error: unknown) =>
        hasCode(error, NO_SUCH_DATABASE, NO_CONNECTIONS) ? this.#connect(TEMPLATE1) : Promise.reject(error),
      );
    } catch (error) {
      if (!hasCode(error, NOT_ADMITTED, WRONG_PASSWORD, NOT_ALLOWED)) throw error;
      const problem =
        error.code === NOT_ALLOWED ? `${this.where}: "${this.login.user}" is no superuser` : error.message;
      throw new EngineError(`${problem}; name a superuser with --auth-user, and its Secret with --auth-secret`);
    }
  }

  /** A new holder of the Lease has ended our control session, so a former holder gets no further. */
  async #connectAgain(database: string): Promise<Session> {
    const ended = () => new EngineError(`the connection to ${this.where} has ended`);
    if (!this.control.isOpen) throw ended();
    await this.control.release();
    const session = await this.#connect(database).catch((error: unknown) => {
      // The password has been changed. The next observation starts afresh, and reads the Secret again.
      if (hasCode(error, WRONG_PASSWORD)) this.close();
      throw error;
    });
    try {
      const control = await session.rows(
        `select ${NO_TRANSACTION_TIMEOUT} from pg_stat_get_activity(${this.#controlPid})`,
      );
      if (control.length === 0 || !this.control.isOpen) throw ended();
      return session;
    } catch (error) {
      session.close();
      throw error;
    }
  }

  /** pg_hba.conf may ask for TLS in some databases only, and green gets blue's while we are connected. */
  async #connect(database: string, isTls = this.#isTls): Promise<Session> {
    const stream = await this.dial(this.pod, this.port).catch((error: unknown) => {
      throw unanswered(this.where, error);
    });
    const where = database === 'postgres' ? this.where : `${this.where}, database "${database}"`;
    try {
      const { login, name, clock } = this;
      const session = await Session.over(stream, { where, database, login, name, isTls, clock });
      this.#isTls = isTls;
      return session;
    } catch (error) {
      if (isTls || !hasCode(error, NOT_ADMITTED) || !/no encryption|SSL off/.test(error.message)) throw error;
      // A server without TLS has given the true reason already.
      return this.#connect(database, true).catch((second: unknown) =>
        Promise.reject(second instanceof QueryError && second.code ? second : error),
      );
    }
  }
}
