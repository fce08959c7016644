import type { Client } from '../kube/client.js';
import { backoff } from '../kube/http/retry.js';
import { Informer } from '../kube/watch/informer.js';
import { hasFinalizer } from '../upgrade/resource/finalizer.js';
import type { UpgradeStatus } from '../upgrade/resource/schema.js';
import { isFinal, isSwitching, UPGRADES, type Upgrade } from '../upgrade/resource/upgrade.js';

/** What the operator keeps of each Upgrade. The reconciler reads the rest for itself. */
export interface CachedUpgrade {
  metadata: Upgrade['metadata'];
  status: Pick<UpgradeStatus, 'phase' | 'rollbackAvailable' | 'progress'> | undefined;
  /** Writes may be standing still. */
  isSwitching: boolean;
}

export function isOpen(entry: CachedUpgrade | undefined): entry is CachedUpgrade {
  return entry !== undefined && (!isFinal(entry.status?.phase) || hasFinalizer(entry));
}

function trimmed(upgrade: Upgrade): CachedUpgrade {
  const { metadata, status } = upgrade;
  const { namespace, name, uid, resourceVersion, generation, deletionTimestamp, finalizers } = metadata;
  return {
    metadata: { namespace, name, uid, resourceVersion, generation, deletionTimestamp, finalizers },
    status: status && { phase: status.phase, rollbackAvailable: status.rollbackAvailable, progress: status.progress },
    isSwitching: isSwitching(upgrade),
  };
}

/** The reconciler's own writes to the status must not wake it. */
function needsReconcile(before: CachedUpgrade | undefined, after: CachedUpgrade | undefined): boolean {
  return (
    before?.metadata.generation !== after?.metadata.generation ||
    before?.metadata.deletionTimestamp !== after?.metadata.deletionTimestamp ||
    isOpen(before) !== isOpen(after)
  );
}

/** The Upgrades of one namespace or of all, by `NAMESPACE/NAME`. */
export class UpgradeCache {
  readonly entries = new Map<string, CachedUpgrade>();
  isCurrent = false;
  onChange: ((key: string) => void) | undefined;
  readonly #informer: Informer<CachedUpgrade>;

  constructor(namespace: string | undefined) {
    this.#informer = new Informer<CachedUpgrade>(
      { resource: UPGRADES, namespace },
      {
        trim: (whole) => trimmed(whole as unknown as Upgrade),
        onChange: (before, after) => {
          const { metadata } = after ?? before ?? {};
          const key = `${metadata?.namespace}/${metadata?.name}`;
          if (after) this.entries.set(key, after);
          else this.entries.delete(key);
          if (needsReconcile(before, after)) this.onChange?.(key);
        },
      },
    );
  }

  async load(client: Client): Promise<void> {
    await this.#informer.list(client);
    this.isCurrent = true;
  }

  /** Follows them from the last `load`, through any outage, until the client's signal. */
  async follow(client: Client, onError: (error: unknown) => void): Promise<void> {
    for (let failures = 0; !client.signal.aborted; failures++) {
      try {
        if (!this.isCurrent) await this.load(client);
        await this.#informer.watch(client);
      } catch (error) {
        this.isCurrent = false;
        if (!client.signal.aborted) onError(error);
        await client.clock.sleep(backoff(failures), client.signal).catch(() => {});
      }
    }
  }
}
