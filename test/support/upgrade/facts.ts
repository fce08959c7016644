import assert from 'node:assert/strict';
import { hasItsPods, type UpgradeFacts } from '../../../verify/properties.js';
import { type Cluster, isReady } from '../cluster.js';
import { upgradeIn } from './scenes.js';

const NO_SERVER = { acceptsWrites: false, hasClients: false, counters: undefined };

const selects = ({ spec }, { metadata }) =>
  Object.entries(spec.selector).every(([key, value]) => metadata.labels[key] === value);

/** Reads an upgrade of "cache", which has one Redis pod, as the facts that `npm run verify` reasons about. */
export function factsIn(cluster: Cluster, services: string[], writers: string[]) {
  const logs = writers.map((name) => ({ name, at: '', value: 0, hasRepeated: false }));

  async function readOn(log: (typeof logs)[number]) {
    const since = log.at && `&sinceTime=${log.at.slice(0, 19)}Z`;
    const path = `/api/v1/namespaces/${cluster.namespace}/pods/writers/log?container=${log.name}&timestamps=true`;
    for (const [, at, value] of (await cluster.request('GET', path + since)).matchAll(/^(\S+) (\d+)\n/gm)) {
      if (at <= log.at) continue;
      // A counter that lost a write soon catches up, but gives a value for the second time.
      Object.assign(log, { at, value: Number(value), hasRepeated: log.hasRepeated || Number(value) <= log.value });
    }
  }

  async function serverIn(pod) {
    if (!pod?.status.containerStatuses?.[0].state.running) return NO_SERVER;
    const script = `mget ${writers.join(' ')}\ninfo replication\nclient list\n`;
    const { name, uid } = pod.metadata;
    const text = await cluster.kubectl(['exec', '-i', name, '--', 'redis-cli'], script).catch(async (error) => {
      // It may be starting, or have begun to go since it was listed.
      const { metadata } = (await cluster.get('pods', name)) ?? {};
      if (isReady(pod) && metadata?.uid === uid && !metadata.deletionTimestamp) throw error;
      return '';
    });
    if (!/^role:/m.test(text)) return NO_SERVER;
    return {
      acceptsWrites: /^(role:master|slave_read_only:0)/m.test(text),
      hasClients: / flags=[^M ]+ .* cmd=incr /.test(text),
      counters: text.split('\n', writers.length).map(Number),
    };
  }

  async function read(hasEndedComplete: boolean): Promise<UpgradeFacts> {
    // The logs come first, so that a server is asked only for what was acknowledged before.
    const [upgrade, sets, allPods, routes] = await Promise.all([
      upgradeIn(cluster),
      cluster.list('statefulsets'),
      cluster.pods('cache'),
      Promise.all(services.map((name) => cluster.get('services', name))),
      ...logs.map(readOn),
    ]);
    const sideOf = ({ metadata }) => metadata.name.replace(/-0$/, '');
    const names = [...new Set([...sets.map(({ metadata }) => metadata.name), ...allPods.map(sideOf)])];
    assert.ok(names.length <= 2, `there are more than two sides: ${names}`);
    const pods = [names[0], names[1]].map((name) => allPods.find((pod) => sideOf(pod) === name));
    const servers = await Promise.all(pods.map(serverIn));
    const isFull = servers.map(({ counters }) =>
      logs.every((log, i) => !log.hasRepeated && counters?.[i] >= log.value),
    );

    const { spec = { state: 'RolledBack' }, status = {}, metadata } = upgrade ?? {};
    const holds = (type: string) =>
      status.observedGeneration === metadata?.generation &&
      Boolean(status.conditions?.some((condition) => condition.type === type && condition.status === 'True'));
    const isOldNameWished = spec.keepName || ['Prepared', 'RolledBack'].includes(spec.state);
    const sides = pods.map((pod, i) => {
      const set = sets.find(({ metadata }) => metadata.name === names[i]);
      const isDeleted = names[i] !== undefined && (!set || Boolean(set.metadata.deletionTimestamp));
      return {
        hasItsPods: Boolean(set) && hasItsPods({ replicaSet: set, pods: allPods }),
        hasEveryWrite: isFull[i],
        wasDeletedAsOnlyCopy: isDeleted && !isFull[1 - i],
        acceptsWrites: servers[i].acceptsWrites,
        isReachable: servers[i].hasClients || routes.some((service) => pod && selects(service, pod)),
        isDesired: (names[i] === 'cache') === Boolean(isOldNameWished),
      };
    });
    return {
      sides,
      selected: routes.map((service) => allPods.filter((pod) => selects(service, pod)).length),
      isDone: status.phase === spec.state && (['Prepared', 'Switched'].includes(spec.state) || names.length === 1),
      isReportedComplete: hasEndedComplete || holds('Ready'),
      hasDeclined: holds('Failed') || status.phase === 'Refused' || status.refusal !== undefined,
      // No Service here is for readers alone, and green is never given up.
      servesReaders: true,
      leavesJunk: false,
      // No server restarts here, and a killed command is no reason to give up.
      hasCause: false,
    };
  }

  return read;
}
