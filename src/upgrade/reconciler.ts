import type { Event } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../base/equality.js';
import type { JsonPatch } from '../kube/client.js';
import { ApiError, hasCode } from '../kube/errors.js';
import { backoff, isRejection, pause } from '../kube/http/retry.js';
import { resourceVersionPrecondition } from '../kube/patch-with-retry.js';
import { type Driver, EngineError, PermanentError } from './drivers/driver.js';
import { openDriver } from './drivers/registry.js';
import { Effects } from './effects.js';
import { eventsBetween, publishEvents } from './events.js';
import type { Host, Pause } from './host.js';
import { removeMarks } from './locking/marks.js';
import { Watcher } from './observe.js';
import { isFinal, readUpgrade, UPGRADES, type Upgrade, type UpgradeName, WRITER } from './resource.js';
import { Standstill } from './standstill.js';
import { type News, statusOf } from './status.js';
import { step } from './step/step.js';
import type { Action, Observed } from './step/types.js';
import { World } from './world.js';

/** While writes stand still, objects this young are not read again. Every write to them has a precondition. */
const FRESH_ENOUGH = 500;
/** A signal waits this long for a switch to end, since ending in the middle leaves the writes stopped. */
const LONGEST_DEFERRAL = 20_000;
const GONE: Pause = { upgrade: undefined, isAtRest: true, milliseconds: Number.POSITIVE_INFINITY };

/** Observes, asks `step`, and acts, for one Upgrade under its Lease. */
export class Reconciler {
  readonly watcher: Watcher;
  readonly #standstill = new Standstill();
  readonly #events: Event[] = [];
  readonly #warnings: string[] = [];
  #driver: { uid: string | undefined; driver: Driver } | undefined;
  #world: World | undefined;
  #fencedAt: number | undefined;

  constructor(
    private readonly host: Host,
    private readonly name: UpgradeName,
  ) {
    this.watcher = new Watcher(host.client, (message) => this.#warnings.push(message));
  }

  /** Takes steps until there is only waiting to do. */
  async advance(signal: AbortSignal): Promise<Pause> {
    const { client } = this.host;
    let deferredSince: number | undefined;
    let last = { action: '', repeats: 0 };
    this.#world?.expire();
    try {
      for (;;) {
        const isSwitching = () => this.#world?.record.handover !== undefined;
        if (signal.aborted) deferredSince ??= performance.now();
        if (!isSwitching() || performance.now() - (deferredSince ?? Number.POSITIVE_INFINITY) > LONGEST_DEFERRAL)
          signal.throwIfAborted();
        const world = await this.#read();
        if (!world) return GONE;
        const observed = await this.#observe(world);
        const action = step(observed);
        // One record after another is progress, unless the Upgrade has stayed as it was.
        const deed = action.type === 'record' ? `record ${world.upgrade.metadata.resourceVersion}` : action.type;
        last = { action: deed, repeats: deed === last.action ? last.repeats + 1 : 0 };
        const waiting = await this.#attempt(world, observed, action);
        // An action that does not take must not be hammered on, nor keep the host from its other work.
        const respite = action.type === 'backfill' ? 0 : undefined;
        const delay = waiting ?? (last.repeats > 1 ? backoff(last.repeats - 2) : respite);
        if (delay === undefined) continue;
        const isBrief = action.type === 'wait' ? delay < 100 : last.repeats < 4;
        if (isSwitching() && (isBrief || signal.aborted)) await pause(Math.min(delay, 250), client.signal);
        else {
          const isAtRest = action.type === 'wait' && action.isAtRest && waiting === action.milliseconds;
          return {
            upgrade: world.upgrade,
            isAtRest,
            milliseconds: isAtRest && isFinal(world.record.stage) ? GONE.milliseconds : delay,
          };
        }
      }
    } finally {
      await publishEvents(client, this.#events.splice(0));
    }
  }

  close(): void {
    this.#driver?.driver.close();
    this.#driver = undefined;
  }

  async #read(): Promise<World | undefined> {
    const { client } = this.host;
    if (this.#world?.record.handover && performance.now() - this.#world.readAt < FRESH_ENOUGH) return this.#world;
    const upgrade = await readUpgrade(client, this.name);
    // With no finalizer it goes at once, and only this host still knows what it had marked.
    if (!upgrade && this.#world) await removeMarks(client, this.#world);
    this.#world = upgrade && (await World.read(client, upgrade));
    return this.#world;
  }

  async #driverFor({ metadata: { uid, namespace }, spec }: Upgrade): Promise<Driver> {
    if (this.#driver && this.#driver.uid === uid) return this.#driver.driver;
    this.close();
    const { client, dial, tenure } = this.host;
    const driver = await openDriver(spec.driver, {
      client,
      clock: client.clock,
      namespace,
      auth: spec.auth,
      dial,
      holder: tenure.identity,
      confirm: () => tenure.confirm(),
    });
    this.#driver = { uid, driver };
    return driver;
  }

  async #observe(world: World): Promise<Observed> {
    // Observing may connect, and connecting ends the other holders' connections.
    await this.host.tenure.confirm();
    const seen = await this.watcher.observe(world, await this.#driverFor(world.upgrade));
    return { ...seen, ...this.#standstill.measure(seen), isTended: this.host.isStanding };
  }

  /** Resolves to how long to wait, or to nothing where the next step can follow at once. */
  async #attempt(world: World, observed: Observed, action: Action): Promise<number | undefined> {
    await this.host.tenure.confirm();
    try {
      await this.#act(world, observed, action);
      return action.type === 'wait' ? action.milliseconds : undefined;
    } catch (error) {
      const isSwitching = world.record.handover !== undefined;
      if (hasCode(error, 404, 409)) {
        // The reads were out of date. A switch under way must still not be left for a signal.
        world.expire();
        return undefined;
      }
      // A webhook that is down gives a 500. Unless `step` hears of it, the fence stays up until that is back.
      const stopsSwitch =
        isSwitching && (hasCode(error, 403) || (action.type === 'route' && error instanceof ApiError));
      if (!(error instanceof EngineError) && !isRejection(error) && !stopsSwitch) throw error;
      this.#standstill.noteError(error);
      if (isSwitching) return undefined;
      const outlook = { message: `trying again: ${error.message}`, isAtRest: false };
      const done = error instanceof PermanentError ? error.done : undefined;
      const record = done ? { ...world.record, notes: { ...world.record.notes, ...done.notes } } : world.record;
      this.#warnings.push(...(done?.warnings ?? []));
      await this.#write(world, observed, { record, outlook }).catch(() => {});
      return 500;
    }
  }

  async #act(world: World, observed: Observed, action: Action): Promise<void> {
    if (action.type === 'wait') {
      // Each write costs time, and in a switch the wait is a matter of milliseconds.
      if (action.milliseconds >= 100) await this.#write(world, observed, { record: world.record, outlook: action });
      return;
    }
    if (action.type === 'record') {
      if (action.warning) this.#warnings.push(action.warning);
      return this.#write(world, observed, action);
    }
    if (action.type === 'fence') this.#fencedAt = performance.now();
    const learned = await new Effects(
      this.host.tenure.fence(this.host.client),
      await this.#driverFor(world.upgrade),
      world,
    ).perform(action);
    if (action.type === 'promote' && this.#fencedAt !== undefined)
      this.host.onSwitch?.(performance.now() - this.#fencedAt);
    if (!world.record.handover) this.#standstill.noteError(undefined);
    this.#warnings.push(...(action.warning ? [action.warning] : []), ...(learned?.warnings ?? []));
    if (!action.next && !learned?.record) return;
    const outlook = action.message === undefined ? undefined : { message: action.message, isAtRest: false };
    await this.#write(world, observed, { record: { ...(action.next ?? world.record), ...learned?.record }, outlook });
  }

  async #write(world: World, observed: Observed, news: Omit<News, 'warnings'>): Promise<void> {
    const { client } = this.host;
    const { upgrade } = world;
    // Whoever may read the Upgrade and its Events need not be allowed its Secrets.
    const texts = client.redactor.deep({ outlook: news.outlook, failure: news.failure, warnings: this.#warnings });
    const status = statusOf(upgrade, observed, { ...texts, record: news.record });
    if (!sameJson(status, upgrade.status)) {
      const body: JsonPatch = [
        { op: 'add', path: '/status', value: status },
        resourceVersionPrecondition(upgrade.metadata.resourceVersion),
      ];
      world.upgrade = await client.patch<Upgrade>(
        { ...this.name, resource: UPGRADES, subresource: 'status' },
        { type: 'json', body },
        WRITER,
      );
      this.#events.push(...eventsBetween(upgrade.status, world.upgrade, observed.now));
      this.host.onStatus?.(world.upgrade);
    }
    for (const message of this.#warnings.splice(0)) this.host.onWarning?.(client.redactor.text(message));
  }
}
