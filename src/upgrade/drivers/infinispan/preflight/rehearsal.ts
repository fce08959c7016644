import type { Client } from '../../../../kube/client.js';
import { EngineError, type Pair, PermanentError } from '../../driver.js';
import type { Cluster } from '../connection/server.js';
import { advertisesPods } from '../connection/topology.js';
import { loopbackClientErrors, nodeAddressErrors } from '../fence/bypass.js';
import { otherProtocolErrors, topologyAwareClientErrors } from '../fence/clients.js';
import { cachesOn } from '../migration/definitions.js';
import { cachesWithMaxIdle, readThroughErrors } from '../migration/read-through.js';
import { fenceSetupOf, firewallOptionsOf } from '../notes.js';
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
  const firewalls = firewallOptionsOf(pair, 'proven') ?? ((await advertisesPods(blue)) ? UNTESTED : undefined);
  const present = await cachesOn(blue[0]);
  const errors = [
    ...(await nodeAddressErrors(client, pair.from, setup)),
    ...(await topologyAwareClientErrors(blue, pair.from, pair.to, firewalls)),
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
    ...(await readThroughErrors(blue, { blue: pair.from, green: pair.to }, linked, { setup, maxPause: pair.maxPause })),
  ];
  if (passing) throw new EngineError(passing);
  return [];
}

export async function checkRollback([blue]: Cluster, linked: readonly string[]): Promise<void> {
  const kept = (await cachesOn(blue)).filter((cache) => linked.includes(cache));
  const [cache] = await cachesWithMaxIdle(blue, kept);
  if (cache !== undefined)
    throw new PermanentError(
      `clients have begun to set a max-idle in the cache "${cache}", so blue may lack entries that reads have kept alive on green; --force goes back all the same`,
    );
}
