import type { Client } from '../kube/client.js';
import { backoff, pause } from '../kube/http/retry.js';
import { Informer } from '../kube/watch/informer.js';
import { hasFinalizer } from '../upgrade/resource/finalizer.js';
import { isFinal, UPGRADES, type Upgrade } from '../upgrade/resource/upgrade.js';
import type { UpgradeStatus } from '../upgrade/resource/schema.js';

/** What the operator keeps of each Upgrade. The reconciler reads the rest for itself. */
export interface Entry {
  metadata: Upgrade['metadata'];
  status: Pick<UpgradeStatus, 'phase' | 'rollbackAvailable' | 'progress'> | undefined;
  /** Writes may be standing still. */
  isSwitching: boolean;
}

export function isOpen(entry: Entry | undefined): entry is Entry {
  return entry !== undefined && (!isFinal(entry.status?.phase) || hasFinalizer(entry));
}

function entryOf({ metadata, status }: Upgrade): Entry {
  const { namespace, name, uid, resourceVersion, generation, deletionTimestamp, finalizers } = metadata;
  return {
    metadata: { namespace, name, uid, resourceVersion, generation, deletionTimestamp, finalizers },
    status: status && { phase: status.phase, rollbackAvailable: status.rollbackAvailable, progress: status.progress },
    isSwitching: status?.record.handover !== undefined,
  };
}

/** The reconciler's own writes to the status must not wake it. */
function isNews(before: Entry | undefined, after: Entry | undefined): boolean {
  return (
    before?.metadata.generation !== after?.metadata.generation ||
    before?.metadata.deletionTimestamp !== after?.metadata.deletionTimestamp ||
    isOpen(before) !== isOpen(after)
  );
}

/** The Upgrades of one namespace or of all, by `NAMESPACE/NAME`. */
export class Roster {
  readonly entries = new Map<string, Entry>();
  isCurrent = false;
  onNews: ((key: string) => void) | undefined;
  readonly #informer: Informer<Entry>;

  constructor(namespace: string | undefined) {
    this.#informer = new Informer<Entry>(
      { resource: UPGRADES, namespace },
      {
        trim: (whole) => entryOf(whole as unknown as Upgrade),
        onChange: (before, after) => {
          const { metadata } = after ?? before ?? {};
          const key = `${metadata?.namespace}/${metadata?.name}`;
          if (after) this.entries.set(key, after);
          else this.entries.delete(key);
          if (isNews(before, after)) this.onNews?.(key);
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
        await pause(backoff(failures), client.signal).catch(() => {});
      }
    }
  }
}
