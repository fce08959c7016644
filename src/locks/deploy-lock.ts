import { createHash } from 'node:crypto';
import type { Lease } from 'kubernetes-types/coordination/v1.js';
import * as z from 'zod/mini';
import { allDone } from '../base/all-done.js';
import { parseJson, valueAt } from '../base/json.js';
import type { Client } from '../kube/client.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import { type Address, KNOWN } from '../kube/resources.js';
import { type LockTarget, lockableByNamespace, referenceTo } from './lockable.js';
import { refuseIfUpgrading } from './upgrade-lock.js';

// A deploy writes its lock and then looks for an upgrade's, and an upgrade does the reverse. So of two that start at
// once, at least one sees the other. A deploy's lock has no term: after a kill its undo still needs the objects.

const LOCKED_OBJECTS = 'rollwright.dev/locked-objects';
const VERSION = 1;
const WRITER = { fieldManager: 'rollwright' };

const lockSchema = z.object({
  version: z.literal(VERSION),
  /** `lease` is the name of the release's Lease, in the release's namespace. */
  release: z.object({ namespace: z.string(), name: z.string(), lease: z.string() }),
  objects: z.array(z.string()),
});

type StoredLock = z.infer<typeof lockSchema>;

/**
 * Keeps upgrades off the objects of a deploy or an undo that holds its release's Lease. The lock is an annotation on
 * that Lease. The operator reads only an Upgrade's own namespace, so each other namespace gets a Lease for it.
 */
export class DeployLock {
  /** What the release's Lease has to carry. */
  annotations: Record<string, string> = {};
  readonly #ownLeases: Lease[] = [];

  constructor(
    private readonly client: Client,
    private readonly release: StoredLock['release'],
  ) {}

  /** Throws `InvalidError` where an open upgrade has one of the targets. */
  async acquire(targets: readonly LockTarget[]): Promise<void> {
    await allDone(
      [...lockableByNamespace(targets)].map(([namespace, lockable]) =>
        this.#write(namespace, lockable).catch((error: unknown) => {
          // The namespace is yet to be made, or takes no such Lease from this user. Each write still checks for a mark.
          if (!hasCode(error, 403, 404, 422)) throw error;
        }),
      ),
    );
    await refuseIfUpgrading(this.client, targets);
  }

  /** One that cannot be deleted counts for nothing once the release's Lease is gone. */
  async unlock(): Promise<void> {
    const remove = ({ metadata: { namespace, name = '', uid, resourceVersion } = {} }: Lease) =>
      this.client
        .with({ retryTimeout: 1000, signal: AbortSignal.timeout(3000) })
        .delete({ resource: KNOWN.Lease, namespace, name }, { uid, resourceVersion });
    await Promise.allSettled(this.#ownLeases.splice(0).map(remove));
  }

  async #write(namespace: string, targets: readonly LockTarget[]): Promise<void> {
    const { client, release } = this;
    const lock: StoredLock = { version: VERSION, release, objects: [...new Set(targets.map(referenceTo))] };
    const annotations = { [LOCKED_OBJECTS]: JSON.stringify(lock) };
    const resource = KNOWN.Lease;
    if (namespace === release.namespace) {
      this.annotations = annotations;
      const body = { metadata: { annotations } };
      await client.patch({ resource, namespace, name: release.lease }, { type: 'merge', body }, WRITER);
      return;
    }
    const digest = createHash('sha256').update(`${release.namespace}/${release.name}`).digest('hex');
    const name = `rollwright-lock.${digest.slice(0, 16)}`;
    const { apiVersion, kind } = resource;
    const spec = { acquireTime: client.timestamp().replace('Z', '000Z') };
    const body = { apiVersion, kind, metadata: { name, annotations }, spec };
    this.#ownLeases.push(await client.patch<Lease>({ resource, namespace, name }, { type: 'apply', body }, WRITER));
  }
}

function lockOn({ metadata }: Lease): StoredLock | undefined {
  const stored = parseJson(metadata?.annotations?.[LOCKED_OBJECTS]);
  const version = valueAt(stored, 'version');
  if (typeof version === 'number' && version > VERSION) {
    throw new InvalidError(
      `lease/${metadata?.name} has a ${LOCKED_OBJECTS} annotation of format ${version}, and this rollwright reads up to ${VERSION}; upgrade it`,
    );
  }
  return lockSchema.safeParse(stored).data;
}

/** Why a deploy or an undo, running or killed, forbids an upgrade of these objects of one namespace, if any does. */
export async function deployConflict(
  client: Client,
  namespace: string,
  addresses: readonly Address[],
): Promise<string | undefined> {
  const names = addresses.map(referenceTo);
  for (const lease of (await client.list<Lease>({ resource: KNOWN.Lease, namespace })).items) {
    const lock = lockOn(lease);
    const locked = lock?.objects.find((name) => names.includes(name));
    if (!lock || !locked) continue;
    const { release } = lock;
    const isElsewhere = release.namespace !== namespace;
    const main = isElsewhere
      ? await client
          .get<Lease>({ resource: KNOWN.Lease, namespace: release.namespace, name: release.lease })
          .catch((error: unknown) => (hasCode(error, 403) ? lease : Promise.reject(error)))
      : lease;
    if (!main) continue;
    const holder = main.spec?.holderIdentity ?? 'a deploy';
    const lastResort = isElsewhere
      ? `. If the release is in order, run: kubectl delete lease/${lease.metadata?.name} -n ${namespace}`
      : '';
    return `${locked} is locked for release/${release.name} by ${holder}; wait for that to end. If it was killed, deploy again, or run "rollwright undo release/${release.name} -n ${release.namespace}"${lastResort}`;
  }
  return undefined;
}
