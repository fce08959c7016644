import { setTimeout as sleep } from 'node:timers/promises';
import type { Deployment } from 'kubernetes-types/apps/v1.js';
import type { Pod, PodStatus } from 'kubernetes-types/core/v1.js';
import { DemoFailure, type Stage } from '../demo/stage.js';
import { withChildSignal } from '../src/base/abort.js';
import { Client } from '../src/kube/client.js';
import { openTransport } from '../src/kube/connection/transport.js';
import { hasCode } from '../src/kube/errors.js';
import { Requester } from '../src/kube/http/requester.js';
import { KNOWN, pathOf } from '../src/kube/resources.js';
import { Informer } from '../src/kube/watch/informer.js';
import { isSettled, PLAYED } from './workloads.js';

const CONDITIONS = ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'];
const SETTLING_TIME = 20 * 60_000;

export async function withClient<T>({ sandbox }: Stage, work: (client: Client) => Promise<T>): Promise<T> {
  const transport = await openTransport({ kubeconfig: sandbox.kubeconfig }, {});
  const lifetime = new AbortController();
  try {
    return await work(
      new Client(new Requester(transport, { onWarning() {} }), { signal: lifetime.signal, retryTimeout: 120_000 }),
    );
  } finally {
    lifetime.abort();
    transport.close();
  }
}

/** What a kubelet would report. */
function running({ metadata, spec }: Pod, time: string): PodStatus {
  const digest = (metadata?.uid ?? '').replaceAll('-', '').repeat(2);
  return {
    phase: 'Running',
    startTime: time,
    conditions: CONDITIONS.map((type) => ({ type, status: 'True', lastTransitionTime: time })),
    containerStatuses: spec?.containers.map(({ name, image = '' }) => ({
      ...{ name, image, imageID: `${image}@sha256:${digest}`, containerID: `containerd://${digest}` },
      ...{ ready: true, started: true, restartCount: 0, state: { running: { startedAt: time } } },
    })),
  };
}

/** Follows a collection for as long as some work lasts. */
export function watching<T extends Pod | Deployment, R>(
  client: Client,
  informer: Informer<T>,
  work: (client: Client) => Promise<R>,
): Promise<R> {
  return withChildSignal(client.signal, async (watch) => {
    const limited = client.with({ signal: watch.signal });
    await informer.list(limited);
    return Promise.race([informer.watch(limited), work(limited)]).finally(() => watch.abort());
  });
}

/** Makes each new pod of a group ready, until all its Deployments have rolled out. */
export async function playNodes(client: Client, group: string): Promise<void> {
  const labelSelector = `group=${group}`;
  const unsettled = new Set<string | undefined>();
  const failures: unknown[] = [];
  const start = (pod: Pod) =>
    client
      .request({
        method: 'PATCH',
        path: `${pathOf({ resource: KNOWN.Pod, namespace: pod.metadata?.namespace, name: pod.metadata?.name })}/status`,
        contentType: 'application/merge-patch+json',
        body: { status: running(pod, client.timestamp()) },
      })
      .catch((error: unknown) => hasCode(error, 404) || failures.push(error));
  const pods = new Informer<Pod>(
    { resource: KNOWN.Pod, labelSelector, fieldSelector: `spec.schedulerName=${PLAYED},status.phase=Pending` },
    { trim: (pod) => pod, onChange: (before, pod) => pod && !before && start(pod) },
  );
  const deployments = new Informer<Deployment>(
    { resource: KNOWN.Deployment, labelSelector },
    {
      trim: (object) => object,
      onChange: (_, now) => now && unsettled[isSettled(now) ? 'delete' : 'add'](now.metadata?.uid),
    },
  );
  const settle = async () => {
    for (const began = performance.now(); unsettled.size > 0; await sleep(100)) {
      if (failures.length > 0) throw failures[0];
      if (performance.now() - began > SETTLING_TIME)
        throw new DemoFailure(`${unsettled.size} Deployments never settled`);
    }
  };
  await watching(client, pods, () => watching(client, deployments, settle));
}
