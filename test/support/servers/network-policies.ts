import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { debianLibraryFolder } from '../../../sandbox/images/conda-programs.js';
import { programFolders } from '../../../sandbox/programs.js';
import { matches } from '../../../src/verdict/ownership.js';
import type { Cluster } from '../cluster.js';

// The sandbox's network has no plugin that enforces NetworkPolicies. This stands in for one, for ingress from pods.

function rulesFor({ spec }, pods): string[] {
  const addresses = (selector) =>
    pods.filter((pod) => matches(selector, pod)).flatMap(({ status }) => status.podIP ?? []);
  const allowed = spec.ingress.flatMap(({ ports = [], from = [] }) => [
    ...ports.map(
      ({ protocol, port, endPort = port }) => `${protocol.toLowerCase()} dport ${port ?? 1}-${endPort ?? 65_535}`,
    ),
    ...from.flatMap(({ podSelector }) => addresses(podSelector).map((address) => `ip saddr ${address}`)),
  ]);
  return addresses(spec.podSelector).flatMap((address) => [
    ...allowed.map((match) => `ip daddr ${address} ${match} accept`),
    `ip daddr ${address} drop`,
  ]);
}

/** Enforces the policies of the namespace while the work runs. */
export async function withNetworkPolicies(
  { namespace, request, list }: Cluster,
  sandbox,
  shell,
  work: () => Promise<void>,
) {
  const table = `table inet policies-${namespace}`;
  const { debian } = programFolders(sandbox.settings);
  const libraries = `LD_LIBRARY_PATH=${debianLibraryFolder(debian)}`;
  let applied = '';
  const enforce = async (rules: string[]) => {
    const chain = ['type filter hook forward priority 0', 'ct state established,related accept', ...rules].join('\n');
    if (chain === applied) return;
    const script = `${table}\ndelete ${table}\n${table} {\nchain forward {\n${chain}\n}\n}\n`;
    const { code, stderr } = await shell.run(sandbox.inside('env', libraries, join(debian, 'usr/sbin/nft'), script));
    assert.equal(code, 0, stderr);
    applied = chain;
  };
  let isWorking = true;
  const follow = async () => {
    for (; isWorking; await sleep(200)) {
      const { items } = await request('GET', `/apis/networking.k8s.io/v1/namespaces/${namespace}/networkpolicies`);
      const pods = await list('pods');
      await enforce(items.flatMap((policy) => rulesFor(policy, pods)));
    }
    await enforce([]);
  };
  await Promise.all([
    follow(),
    work().finally(() => {
      isWorking = false;
    }),
  ]);
}
