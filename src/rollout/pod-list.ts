import type { Pod } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../base/equality.js';
import { compareText } from '../base/wording.js';
import { classifyPods } from '../verdict/pods/classify.js';
import { podStatus } from '../verdict/pods/status.js';
import type { Workload } from '../verdict/types.js';
import { deadlineClient, withinDeadline } from './deadline.js';
import { Observer, type Scope } from './follow/observer.js';
import type { PodRow, Run } from './run.js';
import { rethrowBadSelector } from './targets/find.js';

/** The pods of some workloads, or all in a scope. */
export class PodList {
  readonly #observer: Observer;
  readonly #workloads: readonly Workload[] | undefined;

  constructor(
    private readonly run: Run,
    of: { workloads: readonly Workload[] } | { scope: Scope },
  ) {
    this.#observer = new Observer(run.client);
    if ('workloads' in of) {
      this.#workloads = of.workloads;
      this.#observer.include(of.workloads, { workloads: false, pods: true, revisions: false });
      return;
    }
    const { namespace } = of.scope;
    this.#observer.includePods(of.scope);
    this.#observer.includeRevisions('ReplicaSet', { namespace }, 'if-allowed');
    this.#observer.includeRevisions('ControllerRevision', { namespace }, 'if-allowed');
  }

  async load(): Promise<void> {
    await this.#observer.cache.load(deadlineClient(this.run)).catch(rethrowBadSelector);
  }

  rows(): PodRow[] {
    const pods = this.#workloads?.flatMap((workload) => classifyPods(this.#observer.observe(workload)).pods);
    return [...new Set(pods ?? this.#observer.allPods())]
      .map((pod) => this.#row(pod))
      .sort((a, b) => compareText(a.namespace, b.namespace) || compareText(a.name, b.name));
  }

  /** Reports every pod, and then each change, until the run's time is up. */
  async watch(): Promise<void> {
    const { cache } = this.#observer;
    let told = new Map<string, PodRow>();
    const tell = () => {
      cache.takeChanges();
      const rows = new Map(this.rows().map((row) => [`${row.namespace}/${row.name}`, row]));
      const event = { type: 'pod', serverTime: this.run.client.timestamp() } as const;
      for (const [key, pod] of told) if (!rows.has(key)) this.run.emit({ ...event, pod, deleted: true });
      for (const [key, pod] of rows)
        if (!sameJson(told.get(key), pod)) this.run.emit({ ...event, pod, deleted: false });
      told = rows;
    };
    await withinDeadline(this.run, async ({ signal }) => {
      for (;;) {
        tell();
        await cache.nextChange(Number.POSITIVE_INFINITY, signal);
      }
    }).finally(() => cache.close());
  }

  #row(pod: Pod): PodRow {
    const { namespace = '', name = '', creationTimestamp = null } = pod.metadata ?? {};
    return { namespace, name, ...podStatus(pod), revision: this.#observer.revisionOf(pod), created: creationTimestamp };
  }
}
