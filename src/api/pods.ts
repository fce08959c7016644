import { plural } from '../base/wording.js';
import type { ConnectionOptions } from '../kube/connection/options.js';
import { InvalidError } from '../kube/errors.js';
import { trimManagedFields } from '../rollout/follow/trim.js';
import { PodList } from '../rollout/pod-list.js';
import { scopeText } from '../rollout/targets/find.js';
import { WORKLOAD_KINDS } from '../rollout/workloads.js';
import { type Call, runVerb } from './call.js';
import type { PodsOptions } from './options.js';
import type { PodsReport } from './reports.js';
import { hasFiles, releaseVerbsFor, resolveTargets } from './targets.js';

/** With no target the selectors choose pods, as in `kubectl get pods`. With one they choose workloads. */
async function listFor(call: Call, options: PodsOptions): Promise<PodList> {
  const { targets = [], selector: labelSelector, fieldSelector, allNamespaces, watch } = options;
  if (targets.length > 0 || hasFiles(options)) {
    const found = await resolveTargets(call, { name: 'pods', kinds: WORKLOAD_KINDS, trim: trimManagedFields }, options);
    const workloads = found.map(({ workload }) => workload);
    const canaries = (await (await releaseVerbsFor(workloads))?.canariesOf(call.client, workloads)) ?? [];
    const list = new PodList(call, { workloads: [...workloads, ...canaries] });
    await list.load();
    return list;
  }
  const namespace = allNamespaces ? undefined : call.client.namespace;
  const list = new PodList(call, { scope: { namespace, labelSelector, fieldSelector } });
  await list.load();
  if ((labelSelector || fieldSelector) && !watch && list.rows().length === 0) {
    throw new InvalidError(`there are no pods ${scopeText(call.client, options)}`);
  }
  return list;
}

export function pods(connection: ConnectionOptions, options: PodsOptions = {}): Promise<PodsReport> {
  return runVerb<Pick<PodsReport, 'pods' | 'serverTime'>>(
    connection,
    options,
    () => ({ pods: [] }),
    async (call) => {
      const list = await listFor(call, options);
      if (options.watch) await list.watch();
      const rows = list.rows();
      return {
        outcome: 'complete',
        message: plural(rows.length, 'pod'),
        pods: rows,
        serverTime: call.client.timestamp(),
      };
    },
  );
}
