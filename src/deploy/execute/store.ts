import { sameJson } from '../../base/equality.js';
import { InvalidError } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import { keyOf } from '../../kube/identity.js';
import { REPLICAS } from '../../kube/managed-fields.js';
import type { RestorePoint, StoredFile } from '../../release/journal/format.js';
import type { Journal } from '../../release/journal/journal.js';
import { isUnfinished } from '../../release/journal/journal.js';
import { numberOf } from '../../release/stored.js';
import { imagesOf } from '../../rollout/history.js';
import { workloadsOf } from '../plan/stages.js';
import type { DeployPlan, PlanInputs } from '../plan/types.js';
import type { StoredProgress } from '../step/types.js';
import type { UndoRoute } from '../undo/route.js';

/** The journal has all that a restore needs already, so a server that refuses a note about it must not prevent it. */
async function despiteRefusal({ state }: StoredProgress, write: Promise<void>): Promise<void> {
  await write.catch((error: unknown) => {
    if (state !== 'restoring' || !(isRejection(error) || error instanceof InvalidError)) throw error;
  });
}

/** Stores a deploy's progress as its restore point. That is begun at the first change, so a deploy without any keeps the last. */
export class DeployRecord {
  #isBegun: boolean;
  readonly #files: StoredFile[];
  readonly #resumed: RestorePoint | undefined;

  constructor(
    private readonly journal: Journal,
    private readonly inputs: PlanInputs,
    private readonly plan: DeployPlan,
    private readonly holder: string,
  ) {
    const point = inputs.previous?.point;
    this.#resumed = point && isUnfinished(point) ? point : undefined;
    this.#isBegun = this.#resumed !== undefined;
    const { fieldManager } = plan.options;
    const autoscaled = new Set(
      plan.objects.filter(({ desired }) => desired.keptFields.includes(REPLICAS)).map(({ file }) => file.address),
    );
    this.#files = inputs.files.map(({ address, object }) => {
      const last = inputs.lastFiles.get(keyOf(address)) ?? null;
      return {
        address,
        object,
        fieldManager,
        autoscaled: autoscaled.has(address) || undefined,
        ...(!sameJson(last, object) && { last }),
      };
    });
  }

  get revision(): number | null {
    const { previous, helm } = this.inputs;
    if (!this.#isBegun) return previous ? numberOf(previous.point) : null;
    return helm?.point.revision ?? this.#resumed?.revision ?? this.inputs.nextRevision;
  }

  /** A deploy that is superseded may not have come to every object, and those are still as the last files gave them. */
  #filesAt(stored: StoredProgress): StoredFile[] {
    if (isUnfinished(stored)) return this.#files;
    const due = stored.state === 'superseded' ? this.plan.objects : [];
    const left = new Set(
      due.filter(({ preview }) => preview?.action !== 'unchanged').map(({ file }) => keyOf(file.address)),
    );
    for (const { address, confirmed } of stored.entries) if (confirmed) left.delete(keyOf(address));
    return this.#files.map((file) => (left.has(keyOf(file.address)) ? file : { ...file, last: undefined }));
  }

  async store(stored: StoredProgress): Promise<void> {
    const { journal, plan, holder } = this;
    const { previous, nextRevision } = this.inputs;
    const { state, created, exposedPods, serving } = stored;
    const { filesDigest } = plan;
    const files = this.#filesAt(stored);
    const body = { entries: [...stored.entries, ...stored.unsent.values()], inventory: [...stored.inventory], files };
    this.#isBegun ||= body.entries.length > 0 || ((!previous || Boolean(plan.helm?.isNews)) && state !== 'open');
    if (!this.#isBegun) {
      const isSame = previous?.point.filesDigest === filesDigest && sameJson(previous.body.inventory, body.inventory);
      const isMended = previous?.point.state === 'superseded' && state === 'complete';
      if (!previous || state === 'open' || state === 'restored' || (isSame && !isMended)) return;
      return journal.save(
        { ...previous.point, filesDigest, ...(isMended && { state }) },
        { ...previous.body, inventory: body.inventory, files },
      );
    }
    const fields = {
      revision: this.#resumed?.revision ?? nextRevision,
      base: this.#resumed ? this.#resumed.base : previous?.point.revision,
      failed: ['failed', 'restoring', 'restored'].includes(state),
      images: [...new Set(workloadsOf(plan.objects).flatMap(({ spec }) => imagesOf(spec?.template)))],
      changeCause: plan.options.changeCause ?? this.#resumed?.changeCause,
      ...{ shipper: plan.options.shipper, helm: plan.helm?.point },
      undo:
        this.inputs.keep?.length && isUnfinished(stored)
          ? { keep: [...this.inputs.keep], followsFiles: false }
          : undefined,
      ...{ holder, state, created, operation: plan.operation, filesDigest, exposedPods, serving },
    };
    await despiteRefusal(stored, journal.save(fields, body));
  }
}

/** Stores an undo's progress on the points that it takes back, or brings again. */
export function storeUndo(
  journal: Journal,
  { undone, redone }: UndoRoute,
  stored: StoredProgress,
  undo: RestorePoint['undo'],
): Promise<void> {
  const { state, exposedPods, serving } = stored;
  const common = { serving, undo: state === 'restoring' ? undo : undefined };
  const again = redone.map(({ revision }) => revision);
  const change = ({ revision }: RestorePoint) =>
    again.includes(revision)
      ? { ...common, state: state === 'restored' ? ('complete' as const) : state, exposedPods: undefined }
      : { ...common, state, exposedPods };
  if (again.length + undone.length === 0) return Promise.resolve();
  const write = journal.mark([...again, ...undone.map(({ revision }) => revision)], change);
  return exposedPods ? despiteRefusal(stored, write) : write;
}
