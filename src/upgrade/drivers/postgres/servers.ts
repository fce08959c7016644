import type { Pod } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../../base/all-done.js';
import { shortHash } from '../../names.js';
import { EngineError, podName, type Side, type Surroundings, unanswered } from '../driver.js';
import type { Login } from '../login.js';
import { configOf, loginFor } from './login.js';
import { literal, OURS, Refusal, Session } from './session.js';

/** Every server has it, and it is never fenced or dropped. */
const HOME = 'template1';
export const DATABASES = "select datname from pg_database where datname not in ('template0', 'template1')";
const [NOT_ADMITTED, WRONG_PASSWORD, NOT_ALLOWED] = ['28000', '28P01', '42501'];

/** One run of one pod's server, with a session for each database that has been asked for. */
export class Server {
  readonly where: string;
  /** For what belongs to no database. */
  home!: Session;
  readonly #sessions = new Map<string, Promise<Session>>();
  #isTls = false;

  private constructor(
    readonly pod: Pod,
    readonly port: number,
    readonly login: Login,
    /** Our sessions' application_name. */
    readonly name: string,
    private readonly dial: Surroundings['dial'],
  ) {
    this.where = podName(pod);
  }

  static async open(surroundings: Surroundings, pod: Pod, port: number): Promise<Server> {
    const { holder, auth, dial } = surroundings;
    const role = holder ? `holder ${shortHash(holder)}` : 'onlooker';
    const server = new Server(pod, port, await loginFor(configOf(surroundings, pod), auth), OURS + role, dial);
    server.home = await server.#enter();
    // That goes for our own earlier sessions too, which may still have a statement on its way.
    if (holder) {
      await server.home.rows(`select pg_terminate_backend(pid, 5000) from pg_stat_activity
        where starts_with(application_name, ${literal(`${OURS}holder`)}) and pid <> pg_backend_pid()`);
    }
    return server;
  }

  async in(database: string): Promise<Session> {
    const known = await this.#sessions.get(database)?.catch(() => undefined);
    if (known?.isOpen) return known;
    // A new holder has ended that one too, so a former holder gets no further.
    if (!this.home.isOpen) throw new EngineError(`the connection to ${this.where} has ended`);
    const session = this.#connect(database);
    this.#sessions.set(database, session);
    return session;
  }

  databases(): Promise<string[]> {
    return this.home.texts(`${DATABASES} and datallowconn order by 1`);
  }

  /** Runs some work in each of these databases at once, and waits for all of it. */
  each<T>(databases: readonly string[], work: (session: Session, database: string) => Promise<T>): Promise<T[]> {
    return allDone(databases.map(async (database) => work(await this.in(database), database)));
  }

  close(): void {
    this.home.close();
    for (const session of this.#sessions.values()) session.then((open) => open.close()).catch(() => {});
  }

  async #enter(): Promise<Session> {
    try {
      return await this.#connect(HOME).catch((error: unknown) => {
        if (!(error instanceof Refusal && error.code === NOT_ADMITTED && /no encryption|SSL off/.test(error.message)))
          throw error;
        this.#isTls = true;
        return this.#connect(HOME);
      });
    } catch (error) {
      if (!(error instanceof Refusal) || ![NOT_ADMITTED, WRONG_PASSWORD, NOT_ALLOWED].includes(error.code ?? ''))
        throw error;
      const problem =
        error.code === NOT_ALLOWED ? `${this.where}: "${this.login.user}" is no superuser` : error.message;
      throw new EngineError(`${problem}; name a superuser with --auth-user, and its Secret with --auth-secret`);
    }
  }

  async #connect(database: string): Promise<Session> {
    const stream = await this.dial(this.pod, this.port).catch((error: unknown) => {
      throw unanswered(this.where, error);
    });
    const where = database === HOME ? this.where : `${this.where}, database "${database}"`;
    return Session.over(stream, { where, database, login: this.login, name: this.name, isTls: this.#isTls });
  }
}

export class Servers {
  readonly #open = new Map<string, Server>();

  constructor(private readonly surroundings: Surroundings) {}

  /** For `inspect` and `observe` alone. */
  async connect({ name, pods: [pod] }: Side, port: number): Promise<Server> {
    const known = this.#open.get(name);
    if (known?.home.isOpen && known.pod.metadata?.uid === pod?.metadata?.uid) return known;
    known?.close();
    if (pod?.status?.phase !== 'Running') throw new EngineError('its pod is not running');
    const server = await Server.open(this.surroundings, pod, port);
    this.#open.set(name, server);
    return server;
  }

  /** The server that was last observed. */
  of({ name }: Side): Server {
    const server = this.#open.get(name);
    if (server?.home.isOpen) return server;
    throw new EngineError(`no connection to statefulset/${name}`);
  }

  close(): void {
    for (const server of this.#open.values()) server.close();
    this.#open.clear();
  }
}
