import { allDone } from '../../base/all-done.js';
import { deleteObject } from '../../deploy/execute/delete.js';
import type { Client } from '../../kube/client.js';
import { ApiError, hasCode, InvalidError } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import type { ClusterState } from '../cluster-state.js';
import { type Driver, EngineError, type Pair, reasonOf, type Side } from '../drivers/driver.js';
import { readFiles } from '../green/files.js';
import { recordInHelm } from '../green/helm-record.js';
import { saveBlueManifest } from '../green/keep-name.js';
import { provision, provisionFollowers } from '../green/provision.js';
import { acquireLock } from '../locking/acquire.js';
import { addLockAnnotations, removeLockAnnotations } from '../locking/annotations.js';
import { preflight } from '../preflight/preflight.js';
import { setFinalizer } from '../resource/finalizer.js';
import type { Colour } from '../resource/record.js';
import { isPreparing, other } from '../resource/record.js';
import { bumpResourceVersion, restoreSelectorOwners, setSelector } from '../routing/patches.js';
import type { Effect, EffectResult } from '../step/types.js';
import { deleteLeftovers } from './leftovers.js';

/** kube-proxy can trail the EndpointSlices by a second, and sends clients back to the old side meanwhile. */
const QUIET = 2500;
const LONGEST_EVICTION = 15_000;
const LONGEST_BUMP = 2000;

/** Carries out what `step` has decided. */
export class Executor {
  constructor(
    private readonly client: Client,
    private readonly driver: Driver,
    private readonly cluster: ClusterState,
  ) {}

  async perform(effect: Effect): Promise<EffectResult | undefined> {
    const { client, driver, cluster } = this;
    switch (effect.type) {
      case 'preflight':
        return this.#preflight();
      case 'annotateLock':
        await addLockAnnotations(client, cluster);
        return undefined;
      case 'provision':
        return this.#provision(provision, cluster.record.stage === 'Provisioning');
      case 'provisionFollowers':
        return this.#provision(provisionFollowers, isPreparing(cluster.record));
      case 'compare':
        return driver.compare(this.#pair('green'));
      case 'rehearse': {
        const found = await driver.rehearse(this.#pair(effect.to), cluster.upgrade.spec.force ?? false);
        // It ages from its end, however long it took.
        return { ...found, rehearsedAt: client.now() };
      }
      case 'replicate':
        return driver.replicate(this.#pair(effect.to));
      case 'backfill':
      case 'copyConfiguration': {
        const found = await driver[effect.type]?.(this.#pair(effect.to));
        return found && { notes: found.notes, warnings: found.warnings };
      }
      case 'evict': {
        const side = this.#side(effect.side);
        return { warnings: [...(await this.#evict(side)), ...(await this.#copyLateWrites(side))] };
      }
      case 'addFinalizer':
      case 'removeFinalizer':
        if (cluster.upgrade.metadata.deletionTimestamp) await removeLockAnnotations(client, cluster);
        cluster.upgrade = await setFinalizer(client, cluster.upgrade, effect.type === 'addFinalizer');
        return undefined;
      case 'route':
        await allDone(effect.services.map((name) => this.#route(name, effect.to)));
        return undefined;
      case 'refill':
      case 'holdLogins':
      case 'fence':
      case 'promote':
        await driver[effect.type]?.(this.#pair(effect.to));
        return undefined;
      case 'seal':
      case 'open':
        await driver[effect.type](this.#side(effect.side), cluster.driverState);
        return undefined;
      case 'cleanUp':
        await driver.cleanUp(this.#side(effect.staying), cluster.side(other(effect.staying)), cluster.driverState);
        return undefined;
      case 'bumpServices':
        await allDone((cluster.record.services ?? []).map(({ name }) => this.#bumpResourceVersion(name)));
        return undefined;
      case 'saveBlueManifest':
        return this.#provision(saveBlueManifest, false);
      case 'deleteStatefulSet':
        await this.#deleteStatefulSets(effect.side);
        return undefined;
      case 'deleteClaims':
        await this.#deleteClaims(effect.side);
        return undefined;
      case 'deleteLeftovers':
        if (effect.staying === 'green' && cluster.record.isRenaming) await this.#provision(recordInHelm, false);
        await removeLockAnnotations(client, cluster);
        await deleteLeftovers(client, cluster, effect.staying);
        return undefined;
    }
  }

  #side(colour: Colour): Side {
    const side = this.cluster.side(colour);
    if (side) return side;
    throw new EngineError(`statefulset/${this.cluster.record[colour]?.name} does not exist`);
  }

  #pair(to: Colour): Pair {
    return { ...this.cluster.driverState, from: this.#side(other(to)), to: this.#side(to) };
  }

  async #preflight(): Promise<EffectResult> {
    const { client, driver, cluster } = this;
    const {
      plan,
      generations = [],
      errors,
      warnings,
    } = await preflight(client, driver, cluster.upgrade.metadata, cluster.upgrade.spec, () =>
      readFiles(client, cluster.upgrade),
    );
    const conflicts = plan ? await acquireLock(client, cluster, plan, generations) : [];
    return { plan: conflicts.length === 0 ? plan : undefined, errors: [...errors, ...conflicts], warnings };
  }

  async #provision(make: typeof provision, mayGiveUp: boolean): Promise<EffectResult | undefined> {
    try {
      await make(this.client, this.cluster, this.driver);
      return undefined;
    } catch (error) {
      if (!(error instanceof InvalidError) && !isRejection(error)) throw error;
      if (!mayGiveUp) throw new EngineError(error.message);
      return { errors: [`green could not be made: ${error.message}`] };
    }
  }

  async #route(name: string, to: Colour | 'original'): Promise<void> {
    const { client, cluster } = this;
    const moved = cluster.record.services?.find((service) => service.name === name);
    const [live, selector] = [cluster.services.get(name), moved && cluster.selectorFor(moved, to)];
    if (!moved || !live || !selector) return;
    const routed = await setSelector(client, live, selector);
    cluster.services.set(name, routed);
    if (to === 'original') await restoreSelectorOwners(client, routed, moved);
  }

  /** Writes stand still meanwhile. Where the server will not take this, it has not taken a move of the Service either. */
  async #bumpResourceVersion(name: string): Promise<void> {
    const live = this.cluster.services.get(name);
    const hasty = this.client.with({ retryTimeout: 0, signal: AbortSignal.timeout(LONGEST_BUMP) });
    try {
      if (live) this.cluster.services.set(name, await bumpResourceVersion(hasty, live));
    } catch (error) {
      if (hasCode(error, 409) || !(error instanceof ApiError || hasty.signal.aborted)) throw error;
      this.cluster.expire();
    }
  }

  async #evict(side: Side): Promise<string[]> {
    const { clock } = this.client;
    const began = clock.monotonic();
    for (let lastSeen = began; clock.monotonic() - lastSeen < QUIET; ) {
      if ((await this.driver.evict(side, this.cluster.driverState)) > 0) lastSeen = clock.monotonic();
      if (clock.monotonic() - began > LONGEST_EVICTION) {
        return [
          `clients keep coming back to statefulset/${side.name}, which takes no writes; they may address its pods by name or IP`,
        ];
      }
      await clock.sleep(clock.monotonic() - lastSeen < 1500 ? 5 : 50, this.client.signal);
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

  async #deleteStatefulSets(side: Colour): Promise<void> {
    for (const statefulSet of this.cluster.statefulSets(side).toReversed()) {
      const { name = '', deletionTimestamp } = statefulSet.metadata ?? {};
      const address = { resource: KNOWN.StatefulSet, namespace: this.cluster.namespace, name };
      if (!deletionTimestamp) await deleteObject(this.client, address, statefulSet as Unstructured);
    }
  }

  async #deleteClaims(side: Colour): Promise<void> {
    const { namespace } = this.cluster;
    const claims = this.cluster.claimsOf(side, side === 'green' ? 'made by it' : undefined);
    await allDone(
      claims
        .filter(({ metadata }) => !metadata?.deletionTimestamp)
        .map(({ metadata }) =>
          this.client.delete(
            { resource: KNOWN.PersistentVolumeClaim, namespace, name: metadata?.name ?? '' },
            { uid: metadata?.uid },
          ),
        ),
    );
  }
}
