import type { Client } from '../../../../kube/client.js';
import { EngineError, type Pair } from '../../driver.js';
import type { Cluster } from '../connection/server.js';
import { loopbackClientErrors, nodeAddressErrors } from '../fence/bypass.js';
import { hotRodClientErrors, otherProtocolErrors } from '../fence/clients.js';
import { cachesOn } from '../migration/definitions.js';
import { cachesWithMaxIdle, readThroughContextOf, readThroughErrors } from '../migration/read-through.js';
import { fenceSetupOf, firewallOptionsOf, type SideNotes } from '../notes.js';
import { multimapErrors } from './caches.js';

// Clients come and go, and change what they store. So these checks are made just before the Services move.

const UNTESTED = { kinds: [], reasons: ['none was tested when this upgrade began'] };

export async function switchErrors(
  client: Client,
  blue: Cluster,
  pair: Pair,
  linked: readonly string[],
): Promise<string[]> {
  const setup = fenceSetupOf(pair);
  const firewalls = firewallOptionsOf(pair, 'proven') ?? UNTESTED;
  const present = await cachesOn(blue[0]);
  const errors = [
    ...(await nodeAddressErrors(client, pair.from, setup)),
    ...(await hotRodClientErrors(blue, pair.from, pair.to, firewalls)),
    ...(await otherProtocolErrors(blue)),
    ...(await multimapErrors(blue)),
    ...linked
      .filter((cache) => !present.includes(cache))
      .map((cache) => `the cache "${cache}" was deleted after green got a remote store for it`),
  ];
  if (errors.length > 0) return errors;
  // Someone may only be looking at the console, so these are tried again.
  const [passing] = [
    ...(await loopbackClientErrors(blue, setup)),
    ...(pair.isRenaming ? [] : await readThroughErrors(blue, linked, readThroughContextOf(pair))),
  ];
  if (passing) throw new EngineError(passing);
  return [];
}

/** Notes a cache of which blue may lack entries. That lasts, since the evidence expires together with them. */
export async function maxIdleNotes([blue]: Cluster, linked: readonly string[]): Promise<SideNotes> {
  const kept = (await cachesOn(blue)).filter((cache) => linked.includes(cache));
  const [cacheWithMaxIdle] = await cachesWithMaxIdle(blue, kept);
  return cacheWithMaxIdle === undefined ? {} : { cacheWithMaxIdle };
}
