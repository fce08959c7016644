import assert from 'node:assert/strict';
import type { Recorded } from '../fault-proxy.js';
import { upgradeIn } from './scenes.js';

/** When the command dies: before it hears the reply to a write, or once it has also done all up to its next one. */
export type Timing = 'with the reply lost' | 'just before the next';

const MOST_KILLS = 150;
const VARYING = ['resourceVersion', 'attempts', 'notBefore', 'time'];

function isAction({ method, path }: Recorded): boolean {
  const isRenewal = path.includes('/leases') && ['PUT', 'PATCH'].includes(method);
  return !isRenewal && !/\/events\b|accessreviews$/.test(path);
}

const stageOf = (record) => [record?.isSecond, record?.stage, record?.handover?.stage].join();

function statusIn({ path, body }: Recorded) {
  if (!path.endsWith('/status')) return undefined;
  const sent = JSON.parse(body);
  return sent.status ?? sent.find((operation) => operation.path === '/status').value;
}

/** The same for a write that a later run makes again. A Service or the status can get one in several stages. */
function identityOf(request: Recorded, stage: string): string {
  const { method, path, body } = request;
  const status = statusIn(request);
  const content = status ? [status.record, status.conditions?.map(({ status }) => status)] : JSON.parse(body || '{}');
  const text = JSON.stringify(content, (key, value) => (VARYING.includes(key) ? undefined : value));
  const steady = path.includes('/leases') ? '' : text.replace(/[\da-f]{8,}|\d+/g, '');
  return [method, path, steady, /\/services|\/status$/.test(path) && stage].join(' ');
}

/**
 * Runs the command again and again, and kills each run after the first write that no earlier one has made, until a run
 * ends by itself. Resolves to its report, and to the writes after which the others were killed.
 */
export async function killAfterEachWrite(
  { cluster, rollwright, proxy },
  words: string,
  timing: Timing,
  afterKill: (write: string) => Promise<void>,
) {
  const made = new Set<string>();
  const kills: string[] = [];
  while (kills.length < MOST_KILLS) {
    let stage = stageOf((await upgradeIn(cluster))?.status?.record);
    let fatal: Recorded | undefined;
    const isFatal = (request: Recorded) => {
      const identity = identityOf(request, stage);
      if (statusIn(request)) stage = stageOf(statusIn(request).record);
      if (made.has(identity)) return false;
      made.add(identity);
      fatal = request;
      return true;
    };
    const die = () => running.kill('SIGKILL');
    const isNext = () => {
      if (fatal) die();
      return fatal !== undefined;
    };
    const rules = [
      proxy.inject({ write: true, where: (request) => isAction(request) && isNext() }, 'stall'),
      proxy.inject(
        { write: true, where: (request) => isAction(request) && isFatal(request) },
        timing === 'with the reply lost' ? { after: die, loseReply: true } : { after: () => {} },
      ),
    ];
    const running = rollwright.start(`${words} --json`, proxy.via);
    const { signal, report } = await running.finished;
    for (const rule of rules) rule.lift();
    if (!signal) return { report, kills };

    await cluster.until('the last write to be answered', () => fatal.status);
    const write = `${fatal.method} ${fatal.path.replace(/.*\/namespaces\/[^/]+\//, '')} in ${stage}`;
    kills.push(write);
    await cluster.delete('leases', 'rollwright-upgrade.cache');
    await afterKill(write);
  }
  assert.fail(`"${words}" does not end:\n${kills.join('\n')}`);
}
