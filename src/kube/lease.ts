import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import type { Lease } from 'kubernetes-types/coordination/v1.js';
import type { Client } from './client.js';
import { hasCode } from './errors.js';
import type { Request } from './http/requester.js';
import { type Address, KNOWN } from './resources.js';
import { awaitObject } from './watch/await-object.js';

const SECONDS = 15;
const RENEW_EVERY = 4000;
/** Younger than this, a renewal leaves time for a write to land before anyone else can take over. */
const TRUSTED_FOR = 8000;
const WRITER = { fieldManager: 'rollwright' };

export class LeaseLostError extends Error {
  override name = 'LeaseLostError';
}

export type LeaseName = Omit<Address, 'resource'>;

/**
 * Who seems to hold the Lease now, by the time that it bears. That is good enough to report or to refuse on, but not to
 * take the Lease: the clocks may differ.
 */
export function liveHolderOf(lease: Lease | undefined, now: number): string | undefined {
  const { renewTime = '', leaseDurationSeconds = SECONDS, holderIdentity } = lease?.spec ?? {};
  return (Date.parse(renewTime) || 0) + leaseDurationSeconds * 1000 > now ? holderIdentity || undefined : undefined;
}

export async function holderOf(client: Client, name: LeaseName): Promise<string | undefined> {
  return liveHolderOf(await client.get<Lease>({ ...name, resource: KNOWN.Lease }), client.now());
}

/** Who took the Lease last and has not given it up, alive or not. */
export async function lastHolderOf(client: Client, name: LeaseName): Promise<string | undefined> {
  return (await client.get<Lease>({ ...name, resource: KNOWN.Lease }))?.spec?.holderIdentity;
}

/**
 * Waits until the Lease is given up or runs out, and resolves to it as it then is. As in client-go, it has run out once
 * it has not changed for its duration, by our own clock.
 */
function awaitLeaseFree(client: Client, name: LeaseName): Promise<Lease | undefined> {
  let seen: { spec: string; at: number } | undefined;
  return awaitObject<Lease>(client, { ...name, resource: KNOWN.Lease }, (lease) => {
    if (!lease?.spec?.holderIdentity) return 0;
    const [spec, now] = [JSON.stringify(lease.spec), client.clock.monotonic()];
    if (seen?.spec !== spec) seen = { spec, at: now };
    return seen.at + (lease.spec.leaseDurationSeconds ?? SECONDS) * 1000 - now;
  });
}

export interface LeaseHooks {
  /** Sees the Lease whenever we have read or renewed it as its holder. */
  onSeen?(lease: Lease): void;
  /** Someone has deleted it. Resolves to the annotations to take it again with, or to nothing if another may have held it since. */
  onDeleted?(): Promise<Record<string, string> | undefined>;
}

/** A Lease that this process takes, renews and gives up. */
export class LeaseLock {
  readonly identity: string;
  /** The holder who let it run out, where this one took it over. */
  expiredHolder: string | undefined;
  readonly #address: Address;
  readonly #renewing = new AbortController();
  #lease: Lease | undefined;
  /** The monotonic clock stands still while the machine sleeps, and the other can be set back, so both count. */
  #renewedAt: { monotonic: number; wall: number } | undefined;
  #renewal: Promise<void> | undefined;

  constructor(
    private readonly client: Client,
    name: LeaseName,
    purpose: string,
    private readonly hooks: LeaseHooks = {},
  ) {
    this.#address = { ...name, resource: KNOWN.Lease };
    this.identity = `${purpose} on ${hostname()} (process ${process.pid}, ${randomBytes(3).toString('hex')})`;
  }

  /** Waits with the given client while someone else holds it. `onExpired` runs while it still names a holder who let it run out. */
  async acquire(
    waiting: Client,
    onWait: (holder: string) => void | Promise<void>,
    onExpired?: (holder: string) => Promise<void>,
  ): Promise<void> {
    const otherHolderOf = (lease: Lease | undefined) =>
      lease?.spec?.holderIdentity === this.identity ? undefined : lease?.spec?.holderIdentity || undefined;
    for (;;) {
      let lease = await waiting.get<Lease>(this.#address);
      const holder = otherHolderOf(lease);
      if (holder) {
        await onWait(holder);
        lease = await awaitLeaseFree(waiting, this.#address);
      }
      const expired = otherHolderOf(lease);
      if (expired) await onExpired?.(expired);
      if (lease?.spec?.holderIdentity !== this.identity) this.expiredHolder = expired;
      if (await this.#write(lease)) break;
    }
    void this.#keepRenewing();
  }

  /** Rejects where someone else has taken over, as after a long outage. */
  async confirm(): Promise<void> {
    while (!this.#isTrusted()) await this.#renew();
  }

  /** As `confirm`, but it goes by the Lease as it is now, however young the last renewal is. `known` has just been read. */
  async confirmNow(known?: Lease): Promise<void> {
    const lease = known ?? (await this.client.get<Lease>(this.#address));
    if (lease?.spec?.holderIdentity === this.identity) this.hooks.onSeen?.(lease);
    else await this.#renew();
    await this.confirm();
  }

  /** The same client, but it sends a write only while the Lease is held. That goes for each retry too. */
  fence(client: Client): Client {
    const request = async <T>(wanted: Request): Promise<T> => {
      if ((wanted.method ?? 'GET') === 'GET' || wanted.query?.dryRun) return client.request<T>(wanted);
      // An outage that this has sat out must not be waited for once more below.
      await this.confirm();
      return client.retry(async () => {
        await this.confirm();
        return client.with({ retryTimeout: 0 }).request<T>(wanted);
      });
    };
    const overrides: Pick<Client, 'request' | 'with'> = { request, with: (terms) => this.fence(client.with(terms)) };
    return Object.assign(client.with({}), overrides);
  }

  /** A Lease that cannot be given up runs out by itself. */
  async release(): Promise<void> {
    this.#renewing.abort();
    if (!this.#lease) return;
    const hasty = this.client.with({ retryTimeout: 1000, signal: AbortSignal.timeout(3000) });
    await Promise.race([this.#renewal?.catch(() => {}), once(hasty.signal, 'abort')]);
    const giveUp = async (lease: Lease | undefined): Promise<void> => {
      if (lease?.spec?.holderIdentity !== this.identity) return;
      const { uid, resourceVersion } = lease.metadata ?? {};
      if (!(await hasty.delete(this.#address, { uid, resourceVersion }))) await giveUp(await hasty.get(this.#address));
    };
    await giveUp(this.#lease).catch(() => {});
  }

  #isTrusted(): boolean {
    return this.#sinceRenewal() <= TRUSTED_FOR;
  }

  #sinceRenewal(): number {
    const [at, { clock }] = [this.#renewedAt, this.client];
    return at ? Math.max(clock.monotonic() - at.monotonic, clock.wall() - at.wall) : Number.POSITIVE_INFINITY;
  }

  async #keepRenewing(): Promise<void> {
    const { signal } = this.#renewing;
    // A failure here is met again by the next `confirm`.
    while (!signal.aborted)
      await this.client.clock
        .sleep(RENEW_EVERY, signal)
        .then(() => this.#renew())
        .catch(() => {});
  }

  #renew(): Promise<void> {
    const renew = async () => {
      let lease = this.#lease;
      for (;;) {
        // Once it could have run out, a successor may be why it is gone.
        const annotations =
          !lease && this.#sinceRenewal() < SECONDS * 1000 ? await this.hooks.onDeleted?.() : undefined;
        if (lease?.spec?.holderIdentity !== this.identity && !annotations) break;
        if (await this.#write(lease, annotations)) return;
        lease = await this.client.get<Lease>(this.#address);
      }
      this.#lease = lease;
      this.#renewedAt = undefined;
      const holder = lease?.spec?.holderIdentity;
      throw new LeaseLostError(holder ? `${holder} took over` : 'the Lease was deleted');
    };
    this.#renewal ??= renew().finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  /** False where the Lease is no longer as it was read. */
  async #write(lease: Lease | undefined, annotations?: Record<string, string>): Promise<boolean> {
    const began = { monotonic: this.client.clock.monotonic(), wall: this.client.clock.wall() };
    const renewTime = new Date(this.client.now()).toISOString().replace('Z', '000Z');
    const spec = { holderIdentity: this.identity, leaseDurationSeconds: SECONDS, renewTime };
    const { resource, name } = this.#address;
    try {
      const body = { metadata: { resourceVersion: lease?.metadata?.resourceVersion }, spec };
      const fresh = {
        apiVersion: resource.apiVersion,
        kind: resource.kind,
        metadata: { name, annotations },
        spec,
      } as Lease;
      this.#lease = lease
        ? await this.client.patch<Lease>(this.#address, { type: 'merge', body }, WRITER)
        : await this.client.create({ resource, namespace: this.#address.namespace }, fresh, WRITER);
      this.#renewedAt = began;
      this.hooks.onSeen?.(this.#lease);
      return true;
    } catch (error) {
      if (hasCode(error, 409) || (lease && hasCode(error, 404))) return false;
      throw error;
    }
  }
}
