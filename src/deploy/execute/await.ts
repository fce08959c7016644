import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { EndpointSlice } from 'kubernetes-types/discovery/v1.js';
import { allDone } from '../../base/all-done.js';
import { SECOND } from '../../base/duration.js';
import type { Client } from '../../kube/client.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { awaitObject } from '../../kube/watch/await-object.js';
import { withinDeadline, withProgressDeadline } from '../../rollout/deadline.js';
import { Observer } from '../../rollout/follow/observer.js';
import type { Run } from '../../rollout/run.js';
import { addressOf } from '../../rollout/workloads.js';
import { classifyPods } from '../../verdict/pods/classify.js';
import { isReady } from '../../verdict/pods/pod.js';
import { hasObservedGeneration } from '../../verdict/revisions.js';
import { routerOf } from '../canary/traffic/routers.js';
import { ENDPOINT_SLICES } from '../inputs/permissions.js';
import type { Condition } from '../step/types.js';

const FOR_EVER = Number.POSITIVE_INFINITY;

async function awaitDeletion(run: Run, addresses: readonly Address[]): Promise<Address[]> {
  const left = new Set(addresses);
  const isGone = (object: KubeObject | undefined) => !object?.metadata?.deletionTimestamp;
  const limited = withProgressDeadline(run);
  const look = () =>
    allDone([...left].map(async (address) => isGone(await run.client.get(address)) && left.delete(address)));
  await look();
  const inTime = await withinDeadline(limited, async (client) => {
    for (const address of left) {
      await awaitObject(client, address, (object) => (isGone(object) ? 0 : FOR_EVER));
      left.delete(address);
    }
  });
  if (!inTime) await look();
  return [...left];
}

async function awaitScaleDown(client: Client, address: Address): Promise<void> {
  const isDown = (workload: StatefulSet) =>
    hasObservedGeneration({ workload }) && (workload.status?.replicas ?? 0) <= (workload.spec?.replicas ?? 1);
  await awaitObject<StatefulSet>(client, address, (live) => (!live || isDown(live) ? 0 : FOR_EVER));
}

async function awaitReadyPods(
  client: Client,
  { workload, count, without }: Extract<Condition, { type: 'ready-pods' }>,
): Promise<void> {
  const observer = new Observer(client).include([workload], { workloads: false, pods: true, revisions: false });
  const ready = () =>
    classifyPods(observer.observe(workload)).active.filter((pod) => isReady(pod) && pod.metadata?.uid !== without);
  try {
    await observer.cache.load();
    while (ready().length < count) {
      observer.cache.takeChanges();
      await observer.cache.nextChange(FOR_EVER, client.signal);
    }
  } finally {
    observer.cache.close();
  }
}

async function awaitEndpoints(client: Client, { namespace, name }: Address): Promise<void> {
  const slices = { resource: ENDPOINT_SLICES, namespace, labelSelector: `kubernetes.io/service-name=${name}` };
  const hasReady = ({ endpoints }: EndpointSlice) => endpoints?.some(({ conditions }) => conditions?.ready !== false);
  while (!(await client.list<EndpointSlice>(slices)).items.some(hasReady))
    await client.clock.sleep(SECOND / 4, client.signal);
}

async function awaitAcceptance(client: Client, address: Address): Promise<void> {
  await awaitObject<Unstructured>(client, address, (route) =>
    !route || routerOf(address).isAccepted(route) ? 0 : FOR_EVER,
  );
}

/** Waits up to the timeout or the progress deadline. Resolves to the objects that have not met the condition by then. */
export async function awaitCondition(run: Run, condition: Condition): Promise<readonly Address[]> {
  const unless = async (address: Address, wait: (client: Client) => Promise<void>) =>
    (await withinDeadline(withProgressDeadline(run), wait)) ? [] : [address];
  switch (condition.type) {
    case 'deleted':
      return awaitDeletion(run, condition.addresses);
    case 'scaled-down':
      return unless(condition.address, (client) => awaitScaleDown(client, condition.address));
    case 'endpoints':
      return (
        await allDone(
          condition.addresses.map((address) => unless(address, (client) => awaitEndpoints(client, address))),
        )
      ).flat();
    case 'route-accepted': {
      const deadline = Math.min(run.deadline, run.client.clock.monotonic() + run.limits.grace);
      return (await withinDeadline({ ...run, deadline }, (client) => awaitAcceptance(client, condition.address)))
        ? []
        : [condition.address];
    }
    case 'ready-pods':
      return unless(addressOf(condition.workload), (client) => awaitReadyPods(client, condition));
  }
}
