import { valueAt, withValue } from '../../src/base/json.js';
import { Judging } from '../../src/deploy/judging.js';
import { Ledger } from '../../src/deploy/ledger.js';
import { StalePods } from '../../src/deploy/restore/stale-pods.js';
import { Client, type JsonPatch } from '../../src/kube/client.js';
import { WatchCache } from '../../src/kube/watch/watch-cache.js';
import { Journal } from '../../src/release/journal/journal.js';
import { SETTLES } from '../explore.js';
import type { Scenario } from './model.js';

export interface Mistake extends Partial<Scenario> {
  name: string;
  breaks: string;
  /** Puts the mistake into the shipped code, and gives what takes it out again. */
  make(): () => void;
}

const OVERWRITES = "a restore never overwrites someone else's change";
const MISREPORTS = 'complete is reported only in a matching state';

function replacing<T, K extends keyof T>(prototype: T, name: K, wrap: (real: T[K]) => T[K]): Mistake['make'] {
  return () => {
    const real = prototype[name];
    prototype[name] = wrap(real);
    return () => {
      prototype[name] = real;
    };
  };
}

function editingPatches(edit: (patch: JsonPatch) => JsonPatch): Mistake['make'] {
  return replacing(
    Client.prototype,
    'patch',
    (real) =>
      function (this: Client, address, patch, options) {
        const sent = patch.type === 'json' ? { ...patch, body: edit(patch.body) } : patch;
        return real.call(this, address, sent, options) as Promise<never>;
      },
  );
}

export const MISTAKES: readonly Mistake[] = [
  {
    name: 'deploy writes its journal after the object',
    breaks: SETTLES,
    make: replacing(
      Ledger.prototype,
      'save',
      (real) =>
        async function (this: Ledger) {
          if (this.written.length > 0) await real.call(this);
        },
    ),
  },
  {
    name: 'deploy restores without the version precondition',
    breaks: OVERWRITES,
    kinds: ['stranger'],
    make: editingPatches((patch) =>
      patch
        .filter(({ path }) => path !== '/metadata/resourceVersion')
        .map((op) => (op.path === '/metadata' ? withValue(op, ['value', 'resourceVersion'], undefined) : op)),
    ),
  },
  {
    name: 'deploy restores the old keys wholesale, without those that others have added',
    breaks: OVERWRITES,
    kinds: ['stranger'],
    make: editingPatches((patch) =>
      patch.map((op) => (op.path === '/data' ? { ...op, value: { mode: valueAt(op.value, 'mode') } } : op)),
    ),
  },
  {
    name: 'deploy starts a new restore point when it is run again',
    breaks: MISREPORTS,
    first: ['good'],
    later: ['bad'],
    make: replacing(Journal, 'open', (real) => async (client, release) => {
      const journal = await real(client, release);
      const value = journal.standing && { ...journal.standing, state: 'complete' };
      return Object.defineProperty(journal, 'standing', { value });
    }),
  },
  {
    name: 'deploy forgets a roll that a killed deploy owes',
    breaks: MISREPORTS,
    first: ['good'],
    later: ['good'],
    make: replacing(
      Journal.prototype,
      'read',
      (real) =>
        async function (this: Journal, point) {
          const { entries, members } = await real.call(this, point);
          return {
            entries: entries.filter(({ confirmed, after }) => confirmed || after?.kind !== 'Deployment'),
            members,
          };
        },
    ),
  },
  {
    name: 'deploy and undo, without a roll for a pod that has started meanwhile',
    breaks: MISREPORTS,
    kinds: ['crash', 'restart'],
    faults: 2,
    first: ['good'],
    make: replacing(StalePods.prototype, 'expose', () => async () => {}),
  },
  {
    name: 'deploy and undo, with a note that no pod is left to roll before any has been looked at',
    breaks: MISREPORTS,
    kinds: ['crash', 'rollout undo'],
    faults: 2,
    first: ['good'],
    make: replacing(
      Journal.prototype,
      'mark',
      (real) =>
        function (this: Journal, revisions, change) {
          return real.call(this, revisions, (point) => ({ ...change(point), exposedPods: [] }));
        },
    ),
  },
  {
    name: 'deploy and undo, without a new version for an object that a late write may reach',
    breaks: MISREPORTS,
    kinds: ['late write'],
    first: ['good'],
    make: editingPatches((patch) => patch.filter(({ value }) => !JSON.stringify(value)?.includes('dev/fence'))),
  },
  {
    name: 'deploy trusts a watch without listing again',
    breaks: MISREPORTS,
    kinds: ['stale watch'],
    make: replacing(
      WatchCache.prototype,
      'refresh',
      () =>
        function (this: WatchCache, client) {
          return this.load(client);
        },
    ),
  },
  {
    name: 'deploy does not wait for its pods',
    breaks: MISREPORTS,
    make: replacing(Judging.prototype, 'settle', () => async () => {}),
  },
];
