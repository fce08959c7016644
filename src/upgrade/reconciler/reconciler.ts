import type { Event } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import type { JsonPatch } from '../../kube/client.js';
import { ApiError, hasCode } from '../../kube/errors.js';
import { backoff, isRejection } from '../../kube/http/retry.js';
import { resourceVersionPrecondition } from '../../kube/patch-with-retry.js';
import { ClusterState } from '../cluster-state.js';
import { type Driver, EngineError, PermanentError } from '../drivers/driver.js';
import { openDriver } from '../drivers/registry.js';
import { removeLockAnnotations } from '../locking/annotations.js';
import {
  isFinal,
  isSwitching,
  readUpgrade,
  recordOf,
  UPGRADES,
  type Upgrade,
  type UpgradeName,
  WRITER,
} from '../resource/upgrade.js';
import { type StatusUpdate, statusOf } from '../step/status.js';
import { step, withResult } from '../step/step.js';
import type { Action, Observed } from '../step/types.js';
import type { ReconcileResult, ReconcilerContext } from './context.js';
import { eventsBetween, publishEvents } from './events.js';
import { Executor } from './executor.js';
import { Observer } from './observer.js';
import { ProgressTracker } from './progress-tracker.js';

/** While writes stand still, objects this young are not read again. Every write to them has a precondition. */
const FRESH_ENOUGH = 500;
/** A signal waits this long for a switch to end, since ending in the middle leaves the writes stopped. */
const LONGEST_DEFERRAL = 20_000;
const NEVER = Number.POSITIVE_INFINITY;

/** What the model check replaces: the servers, the passing of time and, to plant a fault, the decision. */
export interface ReconcilerParts {
  openDriver: typeof openDriver;
  progress: Pick<ProgressTracker, 'measure' | 'noteError'>;
  step: typeof step;
}

interface Pass {
  action: Action;
  /** As it was after the action. */
  upgrade: Upgrade;
  /** How long to wait, unless the next pass can follow at once. */
  delay: number | undefined;
}

/** Observes, asks `step`, and acts, for one Upgrade under its Lease. Nothing else writes an Upgrade's status. */
export class Reconciler {
  readonly observer: Observer;
  readonly #events: Event[] = [];
  readonly #warnings: string[] = [];
  #driver: { uid: string | undefined; driver: Driver } | undefined;
  #cluster: ClusterState | undefined;
  #fencedAt: number | undefined;

  constructor(
    private readonly host: ReconcilerContext,
    private readonly name: UpgradeName,
    private readonly parts: ReconcilerParts = { openDriver, progress: new ProgressTracker(host.client.clock), step },
  ) {
    this.observer = new Observer(host.client, (message) => this.#warnings.push(message));
  }

  /** Makes passes until there is only waiting to do. */
  async reconcile(signal: AbortSignal): Promise<ReconcileResult> {
    const { client } = this.host;
    const { clock } = client;
    let abortedAt = NEVER;
    let last = { attempt: '', repeats: 0 };
    this.#cluster?.expire();
    try {
      for (;;) {
        if (signal.aborted) abortedAt = Math.min(abortedAt, clock.monotonic());
        if (
          !isSwitching(this.#cluster?.upgrade) ||
          clock.monotonic() - abortedAt > LONGEST_DEFERRAL + (this.#cluster?.driverState.maxPause ?? 0)
        )
          signal.throwIfAborted();
        const pass = await this.pass();
        if (!pass) return { upgrade: undefined, isIdle: true, requeueAfter: NEVER };
        const { action, upgrade } = pass;
        // One record after another is progress, unless the Upgrade has stayed as it was.
        const attempt = action.type === 'record' ? `record ${upgrade.metadata.resourceVersion}` : action.type;
        last = { attempt, repeats: attempt === last.attempt ? last.repeats + 1 : 0 };
        // An action that does not take must not be hammered on, nor keep the host from its other work.
        const yielding = action.type === 'backfill' ? 0 : undefined;
        const delay = pass.delay ?? (last.repeats > 1 ? backoff(last.repeats - 2) : yielding);
        if (delay === undefined) continue;
        const isBrief = action.type === 'wait' ? delay < 100 : last.repeats < 4;
        if (isSwitching(upgrade) && (isBrief || signal.aborted)) await clock.sleep(Math.min(delay, 250), client.signal);
        else {
          const isIdle = action.type === 'wait' && action.isIdle && pass.delay === action.milliseconds;
          return { upgrade, isIdle, requeueAfter: isIdle && isFinal(recordOf(upgrade).stage) ? NEVER : delay };
        }
      }
    } finally {
      await publishEvents(client, this.#events.splice(0));
    }
  }

  /** One observation and one action. It gives nothing once the Upgrade is deleted. */
  async pass(): Promise<Pass | undefined> {
    await this.host.lease.confirm();
    const cluster = await this.#read();
    if (!cluster) return undefined;
    const observed = await this.#observe(cluster);
    const action = this.parts.step(observed);
    const delay = await this.#attempt(cluster, observed, action);
    return { action, upgrade: cluster.upgrade, delay };
  }

  close(): void {
    this.#driver?.driver.close();
    this.#driver = undefined;
  }

  async #read(): Promise<ClusterState | undefined> {
    const { client } = this.host;
    const isFresh = this.#cluster && client.clock.monotonic() - this.#cluster.readAt < FRESH_ENOUGH;
    if (isFresh && isSwitching(this.#cluster?.upgrade)) return this.#cluster;
    const upgrade = await readUpgrade(client, this.name);
    // With no finalizer it goes at once, and only this host still knows what it had annotated.
    if (!upgrade && this.#cluster) await removeLockAnnotations(client, this.#cluster);
    this.#cluster = upgrade && (await ClusterState.read(client, upgrade));
    return this.#cluster;
  }

  async #driverFor({ metadata: { uid, namespace }, spec }: Upgrade): Promise<Driver> {
    if (this.#driver && this.#driver.uid === uid) return this.#driver.driver;
    this.close();
    const { client, dial, lease } = this.host;
    const driver = await this.parts.openDriver(spec.driver, {
      client,
      clock: client.clock,
      namespace,
      auth: spec.auth,
      allowRestart: spec.allowRestart,
      dial,
      holder: lease.identity,
      confirm: () => lease.confirm(),
    });
    this.#driver = { uid, driver };
    return driver;
  }

  async #observe(cluster: ClusterState): Promise<Observed> {
    // Observing may connect, and connecting ends the other holders' connections.
    await this.host.lease.confirm();
    const seen = await this.observer.observe(cluster, await this.#driverFor(cluster.upgrade));
    return { ...seen, ...this.parts.progress.measure(seen), isOperator: this.host.isOperator };
  }

  /** Resolves to how long to wait, or to nothing where the next step can follow at once. */
  async #attempt(cluster: ClusterState, observed: Observed, action: Action): Promise<number | undefined> {
    await this.host.lease.confirm();
    try {
      await this.#act(cluster, observed, action);
      return action.type === 'wait' ? action.milliseconds : undefined;
    } catch (error) {
      const isMidSwitch = isSwitching(cluster.upgrade);
      if (hasCode(error, 404, 409)) {
        // The reads were out of date. A switch under way must still not be left for a signal.
        cluster.expire();
        return undefined;
      }
      // A webhook that is down gives a 500. Unless `step` hears of it, the fence stays up until that is back.
      const stopsSwitch =
        isMidSwitch && (hasCode(error, 403) || (action.type === 'route' && error instanceof ApiError));
      if (!(error instanceof EngineError) && !isRejection(error) && !stopsSwitch) throw error;
      this.parts.progress.noteError(error);
      if (isMidSwitch) return undefined;
      const summary = { message: `trying again: ${error.message}`, isIdle: false };
      const done = error instanceof PermanentError ? error.done : undefined;
      const record = withResult(cluster.record, done ?? {});
      this.#warnings.push(...(done?.warnings ?? []));
      await this.#write(cluster, observed, { record, summary }).catch(() => {});
      return 500;
    }
  }

  async #act(cluster: ClusterState, observed: Observed, action: Action): Promise<void> {
    if (action.type === 'wait') {
      // Each write costs time, and in a switch the wait is a matter of milliseconds.
      if (action.milliseconds >= 100) await this.#write(cluster, observed, { record: cluster.record, summary: action });
      return;
    }
    if (action.type === 'record') {
      if (action.warning) this.#warnings.push(action.warning);
      return this.#write(cluster, observed, action);
    }
    if (action.type === 'fence') this.#fencedAt = this.host.client.clock.monotonic();
    const result = await new Executor(
      this.host.lease.fence(this.host.client),
      await this.#driverFor(cluster.upgrade),
      cluster,
    ).perform(action);
    if (action.type === 'promote' && this.#fencedAt !== undefined)
      this.host.onSwitch?.(this.host.client.clock.monotonic() - this.#fencedAt);
    if (!isSwitching(cluster.upgrade)) this.parts.progress.noteError(undefined);
    this.#warnings.push(...(action.warning ? [action.warning] : []), ...(result?.warnings ?? []));
    if (!action.next && !result) return;
    const summary = action.message === undefined ? undefined : { message: action.message, isIdle: false };
    await this.#write(cluster, observed, { record: withResult(action.next ?? cluster.record, result ?? {}), summary });
  }

  async #write(cluster: ClusterState, observed: Observed, update: Omit<StatusUpdate, 'warnings'>): Promise<void> {
    const { client } = this.host;
    const { upgrade } = cluster;
    // Whoever may read the Upgrade and its Events need not be allowed its Secrets.
    const texts = client.redactor.deep({ summary: update.summary, failure: update.failure, warnings: this.#warnings });
    const status = statusOf(upgrade, observed, { ...texts, record: update.record });
    if (!sameJson(status, upgrade.status)) {
      const body: JsonPatch = [
        { op: 'add', path: '/status', value: status },
        resourceVersionPrecondition(upgrade.metadata.resourceVersion),
      ];
      cluster.upgrade = await client.patch<Upgrade>(
        { ...this.name, resource: UPGRADES, subresource: 'status' },
        { type: 'json', body },
        WRITER,
      );
      this.#events.push(...eventsBetween(upgrade.status, cluster.upgrade, observed.now));
      this.host.onStatus?.(cluster.upgrade);
    }
    for (const message of this.#warnings.splice(0)) this.host.onWarning?.(client.redactor.text(message));
  }
}
