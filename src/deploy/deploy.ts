import { InvalidError } from '../kube/errors.js';
import type { Target } from '../locks/lockable.js';
import { refuseIfUpgrading } from '../locks/upgrade-lock.js';
import type { Manifest } from '../manifests/read.js';
import { rejectionCause } from '../rollout/edit.js';
import type { Run } from '../rollout/run.js';
import { verdictOn } from '../rollout/trouble.js';
import { refuseIdleChecks } from './checks.js';
import { concealEntries, concealFiles, concealSecretsReadBy } from './concealment.js';
import { changeEvent, groupKind, keyOf } from './identity.js';
import { type Item, itemsOf } from './items.js';
import { isUnfinished, Journal } from './journal.js';
import { withLease } from './lock.js';
import { makePlan, type Plan, readLives, type Situation, workloadsOf } from './plan.js';
import { refuseDoubtfulPrune } from './prune.js';
import { Refusal } from './refusal.js';
import { chooseRelease, type Lives, type Release } from './release.js';
import { encodedValuesOf } from './secrets.js';
import { type Ending, type Terms, Transaction } from './transaction.js';

export interface Order extends Terms {
  manifests: readonly Manifest[];
  release: string | undefined;
  fieldManager: string;
  prune: boolean;
  dryRun: boolean;
  interrupt: AbortSignal;
  /** Told what the deploy is about, as that becomes known. It may refuse. */
  onItems(items: readonly Item[]): Promise<void>;
  onRelease(release: Release): void;
}

async function survey(
  run: Run,
  order: Order,
  items: readonly Item[],
  journal: Journal,
  lives: Lives,
): Promise<{ situation: Situation; plan: Plan }> {
  const point = journal.standing;
  const past = point && { point, body: await journal.read(point, isUnfinished(point) ? 'whole' : 'readable') };
  run.client.redactor.add(encodedValuesOf([...lives.values()]));
  concealEntries(run.client, past?.body.entries ?? []);
  const situation = {
    release: journal.release,
    items,
    lives,
    past,
    fieldManager: order.fieldManager,
    prune: order.prune,
  };
  await concealSecretsReadBy(run.client, items);
  const plan = await makePlan(run, situation).catch((error: unknown) => {
    throw error instanceof Refusal ? new InvalidError(error.message) : error;
  });
  if (order.prune && order.release === undefined) refuseDoubtfulPrune(situation, plan);
  refuseIdleChecks(order.checks, workloadsOf(plan));
  return { situation, plan };
}

/** All that the deploy may write to, also by pruning or by restoring an unfinished deploy before it. */
function targetsOf({ items, past, prune }: Situation, { dropped }: Plan): Target[] {
  const inherited = past && isUnfinished(past.point) ? past.body.entries : [];
  return [
    ...items.map(({ address, object }) => ({ ...address, object })),
    ...[...(prune ? dropped : []), ...inherited].map(({ address }) => address),
  ];
}

/** Plans a deploy and, unless it is a dry run, carries it out. It throws `InvalidError` only while nothing has changed. */
export async function deployManifests(steady: Run, order: Order): Promise<Ending> {
  const run = { ...steady, client: steady.client.with({ signal: order.interrupt }) };
  const items = await itemsOf(run.client, order.manifests);
  await order.onItems(items);
  concealFiles(run.client, items);
  const lives = await readLives(run.client, items);
  const release = chooseRelease(items, lives, order.release, run.client.namespace);
  order.onRelease(release);
  const rehearse = async () => {
    const { situation, plan } = await survey(run, order, items, await Journal.open(run.client, release), lives);
    await refuseIfUpgrading(run.client, targetsOf(situation, plan));
    return plan;
  };
  if (order.dryRun) {
    const plan = await rehearse();
    const { describePlan } = await import('./dry-run.js');
    return describePlan(run, release, plan, lives, order.prune);
  }

  const transact = () =>
    withLease(run, steady, release, 'a deploy', async (tenure, objects) => {
      // The wait for another deploy is no time that this one's pods have had.
      const endsAt = performance.now() + order.timeout;
      const journal = await Journal.open(tenure.fence(steady.client), release);
      const lives = await readLives(run.client, items);
      const { situation, plan } = await journal.makingRoom(release.namespace, () =>
        survey(run, order, items, journal, lives),
      );
      await objects.acquire(targetsOf(situation, plan));
      return new Transaction(
        { ...run, endsAt },
        { ...steady, endsAt },
        journal,
        tenure,
        situation,
        plan,
        order,
      ).perform();
    });

  const home = items.find(
    ({ object, address }) => groupKind(object) === '/Namespace' && address.name === release.namespace,
  );
  if (!home || lives.get(keyOf(home.address))) return transact();
  // The Lease and the journal need their namespace, so it comes first, after all the checks that can do without it.
  await rehearse();
  await steady.client.patch(home.address, { type: 'apply', body: home.object }, { fieldManager: order.fieldManager });
  run.emit(changeEvent('created', home.address));
  return transact().catch((error: unknown): Ending => {
    if (!(error instanceof InvalidError)) throw error;
    const verdict = verdictOn({ kind: 'Release', metadata: release }, 'failed', error.message, [
      rejectionCause(error.message),
    ]);
    return { outcome: 'failed', verdicts: [verdict], revision: null, hasWritten: false, dropped: [] };
  });
}
