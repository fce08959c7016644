import type { DriverContext, Pair, Side } from '../driver.js';
import { EngineError } from '../driver.js';
import type { Server } from './connection/server.js';
import { Servers } from './connection/servers.js';
import type { ServerStatus } from './status.js';
import { namesOf, StatusReader } from './status.js';
import { authFileProblem } from './sync/auth-files.js';
import { MismatchError } from './sync/changes.js';
import type { SyncOutcome } from './sync/sync.js';
import { syncServer } from './sync/sync.js';
import { replicatedDatabases } from './view.js';

/** The servers as they were last observed, and how far their catalogs are known to agree. */
export class ObservedServers {
  readonly servers: Servers;
  readonly reader = new StatusReader();
  /** By the side's name. */
  readonly statuses = new Map<string, ServerStatus>();
  /** By the side that is synced to. One that restarts is another `Server`, and is compared in full. */
  readonly #syncedVersions = new WeakMap<Server, Map<string, string>>();

  constructor(readonly context: DriverContext) {
    this.servers = new Servers(context);
  }

  status({ name }: Side): ServerStatus {
    const status = this.statuses.get(name);
    if (status) return status;
    throw new EngineError(`statefulset/${name} does not answer`);
  }

  sync(pair: Pair, isBehindFence: boolean) {
    const to = this.servers.of(pair.to);
    const syncedVersions = (isBehindFence ? this.#syncedVersions.get(to) : undefined) ?? new Map<string, string>();
    this.#syncedVersions.set(to, syncedVersions);
    return syncServer(this.servers.of(pair.from), to, {
      syncedVersions,
      hasSwitched: pair.hasSwitched,
      withData: namesOf(replicatedDatabases(this.status(pair.to))),
      isFenced: isBehindFence,
    });
  }

  /** The catalogs of a side that serves can change between two of our queries, so one mismatch proves nothing. */
  async syncWhileServing(pair: Pair, tries = 3): Promise<SyncOutcome> {
    try {
      const problem = pair.hasSwitched ? undefined : await authFileProblem(this.servers.of(pair.from));
      if (problem) throw new MismatchError(problem);
      return await this.sync(pair, false);
    } catch (error) {
      if (!(error instanceof MismatchError) || tries === 1) throw error;
      return this.syncWhileServing(pair, tries - 1);
    }
  }
}
