import { allDone } from '../../base/all-done.js';
import { deleteObject } from '../../deploy/execute/delete.js';
import type { Client } from '../../kube/client.js';
import { ApiError, hasCode, InvalidError } from '../../kube/errors.js';
import { isRejection, pause } from '../../kube/http/retry.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import { type Driver, type DriverFindings, EngineError, type Pair, reasonOf, type Side } from '../drivers/driver.js';
import { setFinalizer } from '../resource/finalizer.js';
import { acquireLock } from '../locking/acquire.js';
import { addMarks, removeMarks } from '../locking/annotations.js';
import { isClaimOf } from '../names.js';
import { preflight } from '../preflight/preflight.js';
import { provision, saveHome } from '../green/provision.js';
import { returnSelector, setSelector, touch } from '../routing/selectors.js';
import type { UpgradeRecord } from '../resource/schema.js';
import { other } from '../step/actions.js';
import type { Colour, Effect } from '../step/types.js';
import { sweep } from './leftovers.js';
import type { World } from '../cluster-state.js';

/** What an effect has found out, for the record. */
export interface Learned {
  record?: Partial<UpgradeRecord>;
  warnings?: string[];
}

/** kube-proxy can trail the EndpointSlices by a second, and sends clients back to the old side meanwhile. */
const QUIET = 2500;
const LONGEST_EVICTION = 15_000;
const LONGEST_TOUCH = 2000;

/** Carries out what `step` has decided. */
export class Effects {
  constructor(
    private readonly client: Client,
    private readonly driver: Driver,
    private readonly world: World,
  ) {}

  async perform(effect: Effect): Promise<Learned | undefined> {
    const { client, driver, world } = this;
    switch (effect.type) {
      case 'preflight':
        return this.#preflight();
      case 'mark':
        await addMarks(client, world);
        return undefined;
      case 'provision':
        return this.#provision();
      case 'compare':
        return this.#learn(await driver.compare(this.#pair('green')), true);
      case 'rehearse': {
        const found = await driver.rehearse(this.#pair(effect.to), world.upgrade.spec.force ?? false);
        // No obstacle stands in the way of going back.
        const learned = this.#learn(found, effect.to === 'green');
        // It ages from its end, however long it took.
        return { ...learned, record: { ...learned?.record, rehearsedAt: client.now() } };
      }
      case 'replicate':
        return this.#learn(await driver.replicate(this.#pair(effect.to)), effect.to === 'green');
      case 'backfill':
        return this.#learn(await driver.backfill?.(this.#pair(effect.to)), false);
      case 'copyConfiguration':
        return this.#learn(await driver.copyConfiguration?.(this.#pair(effect.to)), false);
      case 'evict': {
        const side = this.#side(effect.side);
        return { warnings: [...(await this.#evict(side)), ...(await this.#copyLateWrites(side))] };
      }
      case 'hold':
      case 'release':
        if (world.upgrade.metadata.deletionTimestamp) await removeMarks(client, world);
        world.upgrade = await setFinalizer(client, world.upgrade, effect.type === 'hold');
        return undefined;
      case 'route':
        await allDone(effect.services.map((name) => this.#route(name, effect.to)));
        return undefined;
      case 'fence':
      case 'promote':
        await driver[effect.type](this.#pair(effect.to));
        return undefined;
      case 'seal':
      case 'open':
        await driver[effect.type](this.#side(effect.side), world.memo);
        return undefined;
      case 'tidy':
        await driver.cleanUp(this.#side(effect.staying), world.side(other(effect.staying)), world.memo);
        return undefined;
      case 'touch':
        await allDone((world.record.services ?? []).map(({ name }) => this.#touch(name)));
        return undefined;
      case 'saveHome':
        await saveHome(client, world);
        return undefined;
      case 'retire':
        await this.#retire(this.#side(effect.side));
        return undefined;
      case 'deleteClaims':
        await this.#deleteClaims();
        return undefined;
      case 'sweep':
        await removeMarks(client, world);
        await sweep(client, world, effect.staying);
        return undefined;
    }
  }

  #side(colour: Colour): Side {
    const side = this.world.side(colour);
    if (side) return side;
    throw new EngineError(`statefulset/${this.world.record[colour]?.name} does not exist`);
  }

  #pair(to: Colour): Pair {
    return { ...this.world.memo, from: this.#side(other(to)), to: this.#side(to) };
  }

  #learn(findings: DriverFindings | undefined, areObstacles: boolean): Learned | undefined {
    if (!findings) return undefined;
    const { errors: obstacles, warnings, notes } = findings;
    return {
      record: { notes: { ...this.world.memo.notes, ...notes }, obstacles: areObstacles ? obstacles : [] },
      warnings,
    };
  }

  async #preflight(): Promise<Learned> {
    const { client, driver, world } = this;
    const found = await preflight(client, driver, world.upgrade.metadata, world.upgrade.spec);
    if (found.record.obstacles.length > 0) return found;
    return { ...found, record: { ...found.record, obstacles: await acquireLock(client, world, found) } };
  }

  async #provision(): Promise<Learned | undefined> {
    try {
      await provision(this.client, this.world, this.driver);
      return undefined;
    } catch (error) {
      if (!(error instanceof InvalidError) && !isRejection(error)) throw error;
      if (this.world.record.stage !== 'Provisioning') throw new EngineError(error.message);
      return { record: { obstacles: [`green could not be made: ${error.message}`] } };
    }
  }

  async #route(name: string, to: Colour | 'original'): Promise<void> {
    const { client, world } = this;
    const moved = world.record.services?.find((service) => service.name === name);
    const [live, selector] = [world.services.get(name), moved && world.selectorFor(moved, to)];
    if (!moved || !live || !selector) return;
    const routed = await setSelector(client, live, selector);
    world.services.set(name, routed);
    if (to === 'original') await returnSelector(client, routed, moved);
  }

  /** Writes stand still meanwhile. Where the server will not take this, it has not taken a move of the Service either. */
  async #touch(name: string): Promise<void> {
    const live = this.world.services.get(name);
    const hasty = this.client.with({ retryTimeout: 0, signal: AbortSignal.timeout(LONGEST_TOUCH) });
    try {
      if (live) this.world.services.set(name, await touch(hasty, live));
    } catch (error) {
      if (hasCode(error, 409) || !(error instanceof ApiError || hasty.signal.aborted)) throw error;
      this.world.expire();
    }
  }

  async #evict(side: Side): Promise<string[]> {
    const began = performance.now();
    for (let lastSeen = began; performance.now() - lastSeen < QUIET; ) {
      if ((await this.driver.evict(side, this.world.memo)) > 0) lastSeen = performance.now();
      if (performance.now() - began > LONGEST_EVICTION) {
        return [
          `clients keep coming back to statefulset/${side.name}, which takes no writes; they may address its pods by name or IP`,
        ];
      }
      await pause(performance.now() - lastSeen < 1500 ? 5 : 50, this.client.signal);
    }
    return [];
  }

  /** The other side serves by now, so a failure cannot call the switch off. */
  async #copyLateWrites({ name }: Side): Promise<string[]> {
    try {
      await this.driver.copyLateWrites?.();
      return [];
    } catch (error) {
      return [
        `a write that passed the fence of statefulset/${name} during the switch may be missing: ${reasonOf(error)}`,
      ];
    }
  }

  async #retire({ name, statefulSet }: Side): Promise<void> {
    const address = { resource: KNOWN.StatefulSet, namespace: this.world.namespace, name };
    await deleteObject(this.client, address, statefulSet as Unstructured);
  }

  async #deleteClaims(): Promise<void> {
    const { namespace, claims, record } = this.world;
    const blues = claims.filter(
      (claim) => record.blue && isClaimOf(claim, record.blue) && !claim.metadata?.deletionTimestamp,
    );
    await allDone(
      blues.map(({ metadata }) =>
        this.client.delete(
          { resource: KNOWN.PersistentVolumeClaim, namespace, name: metadata?.name ?? '' },
          { uid: metadata?.uid },
        ),
      ),
    );
  }
}
