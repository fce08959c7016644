import { allDone } from '../base/all-done.js';
import { changeEvent, keyOf } from '../kube/identity.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import type { Run } from '../rollout/run.js';
import type { Ledger } from './ledger.js';
import { awaitRemoval, remove, stillThere } from './removal.js';
import { planReversal } from './restore/reversal.js';

/** The canaries of this deploy, and of one that was killed before it. */
export class Temporaries {
  readonly #deleted: Address[] = [];

  constructor(
    private readonly run: Run,
    private readonly ledger: Ledger,
  ) {}

  async remove(): Promise<void> {
    const { client, emit } = this.run;
    const entries = new Map(
      this.ledger.written.filter(({ temporary }) => temporary).map((entry) => [keyOf(entry.address), entry]),
    );
    await allDone(
      [...entries.values()].map(async (entry) => {
        const live = await client.get<Unstructured>(entry.address);
        if (live) this.#deleted.push(entry.address);
        if (!live || planReversal([entry], live).type !== 'delete') return;
        await remove(client, entry.address, live);
        emit(changeEvent('deleted', entry.address));
      }),
    );
  }

  async awaitRemoval(): Promise<void> {
    for (const address of await awaitRemoval(this.run, this.#deleted.splice(0))) {
      this.run.emit({ type: 'warning', message: stillThere(address) });
    }
  }
}
