import { randomBytes } from 'node:crypto';
import { allDone } from '../../base/all-done.js';
import type { Client } from '../../kube/client.js';
import { asWorkload, groupKind, isWorkloadType, keyOf, sameAddress } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { sameContent, sameData } from '../../release/content.js';
import { digest, type InventoryItem, type JournalBody, type RestorePoint } from '../../release/journal/format.js';
import { isUnfinished } from '../../release/journal/journal.js';
import type { LiveObjects, Release } from '../../release/release.js';
import { belongsTo, otherReleasesOf } from '../../release/release.js';
import { reads } from '../../rollout/pod-spec.js';
import type { Run } from '../../rollout/run.js';
import type { Workload } from '../../verdict/types.js';
import { type DesiredState, type Preview, preview } from '../apply/dry-run.js';
import type { FileObject } from '../inputs/files.js';
import { readersOf } from '../readers.js';
import { standingReason } from '../restore/retention.js';
import { autoscaledAmong } from './autoscalers.js';
import { deletesClaimsOnScaleDown, retainingClaims } from './claims.js';
import { intentFor, owesRoll } from './desired-state.js';
import type { Operation, Phase } from './hooks.js';
import { jobResult } from './jobs.js';
import { RANK, rankOf } from './order.js';
import { comesTooEarly } from './prerequisites.js';
import { warnOf } from './warnings.js';

export interface Task {
  item: FileObject;
  phases: Phase[];
  intent: DesiredState;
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
  occasion: Operation;
  filesDigest: string;
  tasks: Task[];
  dropped: Dropped[];
  /** Dropped too, but the files of another release still hold them. */
  shared: Dropped[];
  members: InventoryItem[];
}

export interface Situation {
  release: Release;
  items: readonly FileObject[];
  lives: LiveObjects;
  /** The journal's standing point. */
  past: { point: RestorePoint; body: JournalBody } | undefined;
  fieldManager: string;
  prune: boolean;
}

export function workloadsOf({ tasks }: Plan): Workload[] {
  return tasks.flatMap(({ preview, item }) => asWorkload(preview?.after ?? item.object) ?? []);
}

export async function readLives(client: Client, items: readonly FileObject[]): Promise<LiveObjects> {
  const read = async ({ address, isServed }: FileObject) =>
    [keyOf(address), isServed ? await client.get<Unstructured>(address) : undefined] as const;
  return new Map(await allDone(items.map(read)));
}

function occasionOf({ items, lives, past }: Situation): Operation {
  if (past) return isUnfinished(past.point) ? past.point.occasion : 'upgrade';
  const showsInstall = ({ address, object, timing }: FileObject) => {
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
  const read = async ({ address }: InventoryItem) => {
    const live = await client.get<Unstructured>(address);
    return live && !live.metadata.deletionTimestamp && belongsTo(live, release) ? [{ address, live }] : [];
  };
  return (
    await allDone((past?.body.members ?? []).filter(({ address }) => !held.has(keyOf(address))).map(read))
  ).flat();
}

function changesData({ item, preview }: Task, lives: LiveObjects): boolean {
  const [live, after] = preview ? [preview.live, preview.after] : [lives.get(keyOf(item.address)), item.object];
  return !live || !sameData(live, after);
}

/** A scale-down that deleted claims could not be taken back, so the policy that would is applied last of all. */
function sparingClaims(task: Task): Task {
  const { preview: closing } = task;
  if (!closing || !deletesClaimsOnScaleDown(closing.live, closing.after)) return task;
  const intent = { ...task.intent, object: retainingClaims(task.intent.object) };
  return { ...task, intent, preview: { ...closing, desired, after: retainingClaims(closing.after) }, closing };
}

/** A deploy that changes nothing runs no hook, and one that is resumed does not repeat those that have succeeded. */
function withoutIdleHooks(tasks: readonly Task[], { past }: Situation, filesDigest: string): Task[] {
  if (past?.point.filesDigest !== filesDigest) return [...tasks];
  if (isUnfinished(past.point)) {
    const hasRun = ({ item, preview }: Task) =>
      jobResult(preview?.live) === 'Complete' &&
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

  const taskFor = async (item: FileObject, rolls: boolean): Promise<Task> => {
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

  const isBasic = ({ address }: FileObject) => rankOf(address) <= RANK.configuration;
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
  const mustRoll = (item: FileObject): boolean => {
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
