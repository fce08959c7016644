import { randomBytes } from 'node:crypto';
import { allDone } from '../kube/all-done.js';
import type { Client } from '../kube/client.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import type { Run } from '../rollout/run.js';
import type { Workload } from '../verdict/types.js';
import { autoscaledAmong } from './autoscalers.js';
import { sheds, withoutShedding } from './claims.js';
import { sameContent, sameData } from './content.js';
import type { Occasion, Phase } from './hooks.js';
import { asWorkload, groupKind, isWorkloadType, keyOf, sameAddress } from './identity.js';
import { intentFor, owesRoll } from './intents.js';
import type { Item } from './items.js';
import { jobEnding } from './jobs.js';
import { isUnfinished } from './journal.js';
import { type Body, digest, type Member, type Point } from './journal-format.js';
import { RANK, rankOf } from './order.js';
import { comesTooEarly } from './prerequisites.js';
import { type Intent, type Preview, preview } from './preview.js';
import { readersOf } from './readers.js';
import { reads } from './references.js';
import type { Lives, Release } from './release.js';
import { belongsTo, otherReleasesOf } from './release.js';
import { standingReason } from './retention.js';
import { warnOf } from './warnings.js';

export interface Task {
  item: Item;
  phases: Phase[];
  intent: Intent;
  /** None where the object can be checked only once another of this deploy exists. */
  preview: Preview | undefined;
  /** Where `intent` holds back a part of the files that a restore could not undo: all of them, for when the deploy has passed. */
  closing?: Preview;
}

export interface Dropped {
  address: Address;
  live: Unstructured;
}

export interface Plan {
  occasion: Occasion;
  filesDigest: string;
  tasks: Task[];
  dropped: Dropped[];
  /** Dropped too, but the files of another release still hold them. */
  shared: Dropped[];
  members: Member[];
}

export interface Situation {
  release: Release;
  items: readonly Item[];
  lives: Lives;
  /** The journal's standing point. */
  past: { point: Point; body: Body } | undefined;
  fieldManager: string;
  prune: boolean;
}

export function workloadsOf({ tasks }: Plan): Workload[] {
  return tasks.flatMap(({ preview, item }) => asWorkload(preview?.after ?? item.object) ?? []);
}

export async function readLives(client: Client, items: readonly Item[]): Promise<Lives> {
  const read = async ({ address, isServed }: Item) =>
    [keyOf(address), isServed ? await client.get<Unstructured>(address) : undefined] as const;
  return new Map(await allDone(items.map(read)));
}

function occasionOf({ items, lives, past }: Situation): Occasion {
  if (past) return isUnfinished(past.point) ? past.point.occasion : 'upgrade';
  const showsInstall = ({ address, object, timing }: Item) => {
    const live = timing.isHook ? undefined : lives.get(keyOf(address));
    // What a restore or an uninstall leaves behind, such as a claim, says nothing.
    return live && (isWorkloadType(object) || (isFromHelm(live) && !standingReason(live)));
  };
  return items.some(showsInstall) ? 'upgrade' : 'install';
}

function isFromHelm({ metadata }: Unstructured): boolean {
  return metadata.annotations?.['meta.helm.sh/release-name'] !== undefined;
}

/** An object that another release has taken since is no longer ours to prune. */
async function findDropped(client: Client, { items, past, release }: Situation): Promise<Dropped[]> {
  const held = new Set(items.map(({ address }) => keyOf(address)));
  const read = async ({ address }: Member) => {
    const live = await client.get<Unstructured>(address);
    return live && !live.metadata.deletionTimestamp && belongsTo(live, release) ? [{ address, live }] : [];
  };
  return (
    await allDone((past?.body.members ?? []).filter(({ address }) => !held.has(keyOf(address))).map(read))
  ).flat();
}

function changesData({ item, preview }: Task, lives: Lives): boolean {
  const [live, after] = preview ? [preview.live, preview.after] : [lives.get(keyOf(item.address)), item.object];
  return !live || !sameData(live, after);
}

/** A scale-down that deleted claims could not be taken back, so the policy that would is applied last of all. */
function sparingClaims(task: Task): Task {
  const { preview: closing } = task;
  if (!closing || !sheds(closing.live, closing.after)) return task;
  const intent = { ...task.intent, object: withoutShedding(task.intent.object) };
  return { ...task, intent, preview: { ...closing, intent, after: withoutShedding(closing.after) }, closing };
}

/** A deploy that changes nothing runs no hook, and one that is resumed does not repeat those that have succeeded. */
function withoutIdleHooks(tasks: readonly Task[], { past }: Situation, filesDigest: string): Task[] {
  if (past?.point.filesDigest !== filesDigest) return [...tasks];
  if (isUnfinished(past.point)) {
    const hasRun = ({ item, preview }: Task) =>
      jobEnding(preview?.live) === 'Complete' &&
      past.body.entries.findLast(({ address }) => sameAddress(address, item.address))?.confirmed === true;
    return tasks.filter((task) => !(task.item.timing.isHook && task.phases.length === 1 && hasRun(task)));
  }
  const regular = tasks.filter(({ item }) => !item.timing.isHook);
  const isUnchanged = regular.every(
    ({ preview }) => preview && preview.action !== 'replaced' && sameContent(preview.live, preview.after),
  );
  return isUnchanged && past.point.state === 'complete' ? regular : [...tasks];
}

/** Works out what each object is to become, and has the API server check it. Nothing is changed. */
export async function makePlan(run: Run, situation: Situation): Promise<Plan> {
  const { release, items, lives, past, fieldManager, prune } = situation;
  const { client } = run;
  const occasion = occasionOf(situation);
  const due = items.filter(({ timing }) => timing[occasion].length > 0);
  const gone = await findDropped(client, situation);
  const isShared = ({ live }: Dropped) => otherReleasesOf(live, release).length > 0;
  const dropped = gone.filter((one) => !isShared(one));
  const autoscaled = await autoscaledAmong(
    client,
    due,
    lives,
    new Set(prune ? dropped.map(({ address }) => keyOf(address)) : []),
  );
  const changedDefinitions = new Set<string>();

  const taskFor = async (item: Item, rolls: boolean): Promise<Task> => {
    const live = lives.get(keyOf(item.address));
    const isAutoscaled = autoscaled.has(keyOf(item.address));
    const rollToken = rolls ? randomBytes(8).toString('hex') : undefined;
    const intent = intentFor(item, { release, live, rollToken, isAutoscaled });
    const task = { item, phases: item.timing[occasion], intent };
    try {
      return { ...task, preview: item.isServed ? await preview(client, intent, live, fieldManager) : undefined };
    } catch (error) {
      if (!comesTooEarly(error, item, items, lives, changedDefinitions)) throw error;
      return { ...task, preview: undefined };
    }
  };

  const isBasic = ({ address }: Item) => rankOf(address) <= RANK.configuration;
  const basics = await allDone(due.filter(isBasic).map((item) => taskFor(item, false)));
  const changed = basics
    .filter((task) => ['/ConfigMap', '/Secret'].includes(groupKind(task.item.object)) && changesData(task, lives))
    .map(({ item }) => item);
  const readers = await readersOf(
    client,
    changed.map(({ address }) => address),
  );
  for (const { intent } of basics) intent.readers = readers.get(keyOf(intent.address));
  for (const { item, preview } of basics) {
    if (item.object.kind === 'CustomResourceDefinition' && preview?.action !== 'unchanged')
      changedDefinitions.add(item.address.name);
  }
  const mustRoll = (item: Item): boolean => {
    const live = lives.get(keyOf(item.address));
    if (!live || !asWorkload(live)) return false;
    return (
      changed.some(({ address }) => reads(item.object, address)) ||
      owesRoll(
        past?.body.entries.filter(({ address }) => sameAddress(address, item.address)) ?? [],
        live,
        past?.point.state === 'restoring',
      )
    );
  };
  const rest = await allDone(due.filter((item) => !isBasic(item)).map((item) => taskFor(item, mustRoll(item))));

  const tasks = [...basics, ...rest.map(sparingClaims)];
  warnOf(run, situation, tasks, changed);

  const filesDigest = digest(JSON.stringify(items.map(({ object }) => object)));
  return {
    occasion,
    filesDigest,
    tasks: withoutIdleHooks(tasks, situation, filesDigest),
    dropped,
    shared: gone.filter(isShared),
    members: [
      ...items.map(({ address }) => ({ address, dropped: false })),
      ...dropped.map(({ address }) => ({ address, dropped: true })),
    ],
  };
}
