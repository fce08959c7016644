import type { Clock } from '../../../../base/clock.js';
import { type DriverState, reasonOf, type Side } from '../../driver.js';
import type { Cluster } from '../connection/server.js';
import type { Firewalls } from '../firewall/choice.js';
import type { Firewall } from '../firewall/firewall.js';
import { fenceSetupOf, firewallOptionsOf, runIdOf } from '../notes.js';
import { evictNodeClients, lowerFence, markFence, raiseFence, removeMark } from './ip-filter.js';
import { probePauseOf, probeSources } from './probes.js';

export interface FenceTarget {
  cluster: Cluster;
  side: Side;
  other: Side | undefined;
  isGreen: boolean;
  state: DriverState;
}

/**
 * The IP filter, with the firewall in front of it. The firewall is slow to ask, so some of the filter is up for as long as
 * it is: whoever carries on after a crash then opens both.
 */
export class Fence {
  /** The run ids of the sides that this process has blocked. */
  readonly #blocked = new Set<string>();
  /** And of those that it knows to have no firewall up. */
  readonly #unblocked = new Set<string>();
  #probesPausedUntil = 0;

  constructor(
    private readonly firewalls: Firewalls,
    private readonly clock: Clock,
  ) {}

  /** In milliseconds: for how much longer not even a client with a probe's address can reach the side that served. */
  get probePauseLeft(): number {
    return this.#probesPausedUntil - this.clock.monotonic();
  }

  async prepare(side: Side, action: 'block' | 'unblock', state: DriverState): Promise<void> {
    await this.#firewallOf(state)?.prepare(side, action);
  }

  /** For a side without a filter. A restart takes the filter away and leaves the firewall, so each run is asked once. */
  async isLeftBlocked(side: Side, state: DriverState): Promise<boolean> {
    const firewall = this.#firewallOf(state);
    if (!firewall || this.#unblocked.has(runIdOf(side))) return false;
    const isUp = await firewall.isUp(side).catch(reasonOf);
    if (isUp === false) this.#unblocked.add(runIdOf(side));
    return isUp === true;
  }

  /** For a side that serves. The firewall comes first, since a Java client whose connection ends in mid-login may hang. */
  async raiseForSwitch(target: FenceTarget): Promise<void> {
    const { cluster, side, other, state } = target;
    const [firewall, setup] = [this.#firewallOf(state), fenceSetupOf(state)];
    this.#probesPausedUntil = 0;
    if (firewall) {
      const pause = firewall.canPauseProbes ? probePauseOf(side, setup) : 0;
      await markFence(cluster, setup);
      const until = this.clock.monotonic() + 1000 * pause;
      const blocking = this.#block(target, pause).then(() => {
        this.#probesPausedUntil = until;
      });
      // A rollback must not fail for this. It deletes green, which moves the clients too.
      await (target.isGreen ? blocking.catch(reasonOf) : blocking);
    }
    await raiseFence(cluster, side, other, setup);
    await evictNodeClients(cluster, side, other, state.port, setup);
  }

  /** The filter must not wait for the firewall, nor fail with it. */
  async raise(target: FenceTarget): Promise<void> {
    await raiseFence(target.cluster, target.side, target.other, fenceSetupOf(target.state));
    await this.#block(target, 0).catch(reasonOf);
  }

  async lower({ cluster, side, state }: FenceTarget): Promise<void> {
    const [firewall, setup] = [this.#firewallOf(state), fenceSetupOf(state)];
    this.#blocked.delete(runIdOf(side));
    await lowerFence(cluster, setup, firewall ? 'but for the mark' : 'wholly');
    if (!firewall) return;
    await firewall.unblock(side);
    this.#unblocked.add(runIdOf(side));
    await removeMark(cluster, setup);
  }

  /** Resolves to the number of clients that had passed for a probe. */
  async evict(target: FenceTarget): Promise<number> {
    const { cluster, side, other, state } = target;
    // An earlier process may have died between the filter and the firewall.
    if (this.#firewallOf(state) && !this.#blocked.has(runIdOf(side))) await this.raise(target);
    return evictNodeClients(cluster, side, other, state.port, fenceSetupOf(state));
  }

  /** For the side that stays, which is open. */
  async remove(side: Side, state: DriverState): Promise<void> {
    await this.#firewallOf(state)?.remove(side);
  }

  async #block({ side, other, isGreen, state }: FenceTarget, probePause: number): Promise<void> {
    this.#blocked.add(runIdOf(side));
    this.#unblocked.delete(runIdOf(side));
    await this.#firewallOf(state)?.block(side, {
      port: state.port,
      peer: isGreen ? undefined : other,
      probeSources: probeSources(side, fenceSetupOf(state), 'firewall'),
      probePause,
    });
  }

  #firewallOf(state: DriverState): Firewall | undefined {
    const [kind] = firewallOptionsOf(state, 'proven')?.kinds ?? [];
    return kind && this.firewalls.get(kind);
  }
}
