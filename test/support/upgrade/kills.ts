import { expect } from 'vitest';
import { isSwitching } from '../../../src/upgrade/resource/upgrade.js';
import type { Recorded } from '../fault-proxy.js';
import { upgradeIn } from './scenes.js';

const says = (text: string) => (request: Recorded) => request.path.endsWith('/status') && request.body.includes(text);
const does =
  (method: string, resource: string, text = '') =>
  (request: Recorded) =>
    request.method === method && request.path.includes(`/${resource}`) && request.body.includes(text);

/** Each is named for what has happened when this write is about to be made. */
const MOMENTS = {
  checked: says('"phase":"Provisioning"'),
  pinned: does('POST', 'statefulsets'),
  provisioned: says('"phase":"Replicating"'),
  replicasMade: says('provisionFollowers'),
  replicated: says('"phase":"Prepared"'),
  prepared: says('"stage":"Fencing"'),
  fenced: does('PATCH', 'services'),
  routed: says('"stage":"Promoting"'),
  promoted: (request: Recorded) => says('"phase"')(request) && !/"(handover|switchover)"/.test(request.body),
  copying: (request: Recorded) => says('"phase":"Switched"')(request) && request.body.includes('entries'),
  tidied: does('DELETE', 'statefulsets'),
  retired: does('DELETE', 'persistentvolumeclaims'),
  recreated: does('PATCH', 'statefulsets', 'managedFields'),
  widened: does('PATCH', 'services', 'managedFields'),
  swept: says('"phase":"Committed"'),
};
export type Moment = keyof typeof MOMENTS;
export const IN_HANDOVER: Moment[] = ['fenced', 'routed', 'promoted'];

/** Stops the upgrade of this StatefulSet at chosen moments. */
export function killsIn({ cluster, rollwright, proxy }, name = 'cache') {
  /** Starts the command, and holds back the write of that moment: for good, or until `meanwhile` has ended. */
  async function runTo(moment: Moment, words: string, meanwhile?: (running) => Promise<unknown>) {
    let isHandingOver = isSwitching(await upgradeIn(cluster, name));
    const where = (request: Recorded) => {
      isHandingOver ||= MOMENTS.prepared(request);
      return (isHandingOver || !IN_HANDOVER.includes(moment)) && MOMENTS[moment](request);
    };
    const rule = proxy.inject({ write: true, where }, meanwhile ? { before: () => meanwhile(running) } : 'stall', 1);
    const running = rollwright.start(`${words} --json`, proxy.via);
    const reached = () => rule.hits > 0 || running.output.stdout !== '';
    await cluster.until(`"${words}" to have ${moment}`, reached, 480);
    expect(rule.hits, `"${words}" never ${moment}: ${running.output.stdout}`).toBe(1);
    return running;
  }

  return {
    runTo,
    async killAt(words: string, ...moments: Moment[]) {
      for (const moment of moments) {
        const running = await runTo(moment, words);
        running.kill('SIGKILL');
        await running.finished;
        await cluster.delete('leases', `rollwright-upgrade.${name}`);
      }
    },
    /** Resolves once a new pod is ready in its place. */
    async killPod(pod: string) {
      const old = await cluster.get('pods', pod);
      await cluster.delete('pods', pod);
      await cluster.until(
        `a new ${pod}`,
        async () => {
          const { metadata, status } = await cluster.get('pods', pod);
          return metadata.uid !== old.metadata.uid && status.containerStatuses[0].ready;
        },
        120,
      );
    },
  };
}
