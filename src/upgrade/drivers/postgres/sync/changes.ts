import { PermanentError } from '../../driver.js';
import { QueryError, type Session } from '../connection/session.js';

/** The sides differ in a way that cannot be copied. Trying again will not help. */
export class MismatchError extends PermanentError {}

/** What differs, in words, and the statement that would make it the same. */
export interface Change {
  subject: string;
  sql: string;
}

/** For a `catch`: a statement that the server will never take is a mismatch. */
export function asMismatch(error: unknown, subject: string): never {
  if (error instanceof QueryError && !error.isRetriable)
    throw new MismatchError(`${subject} cannot be copied: ${error.message}`);
  throw error;
}

export async function inTransaction<T>(session: Session, work: () => Promise<T>): Promise<T> {
  await session.release();
  await session.rows('begin');
  try {
    const result = await work();
    await session.rows('commit');
    return result;
  } catch (error) {
    await session.rows('rollback').catch(() => session.close());
    throw error;
  }
}

/**
 * Within `inTransaction`, applies the first step of the plan that has changes, reads the catalogs again, and so on until
 * none has. A statement can change more than it names, so only that last reading shows that the sides agree.
 */
export async function converge<State>(
  session: Session,
  first: State,
  read: () => Promise<State>,
  plan: (present: State) => Change[][],
): Promise<State> {
  const applied = new Set<string>();
  for (let present = first; ; present = await read()) {
    const changes = plan(present).find((step) => step.length > 0);
    if (!changes) return present;
    const sql = changes.map((change) => change.sql).join(';\n');
    if (applied.has(sql)) throw new MismatchError(`${changes[0]?.subject} cannot be made the same on ${session.where}`);
    applied.add(sql);
    await session.unlogged(`savepoint step; ${sql}; release step`).catch(async (error: unknown) => {
      if (!(error instanceof QueryError) || error.isRetriable) throw error;
      // One by one, to tell which it was.
      await session.rows('rollback to step');
      for (const change of changes)
        await session.unlogged(change.sql).catch((cause: unknown) => asMismatch(cause, change.subject));
    });
  }
}

/** The items that the other list lacks. */
export function without<T>(
  items: readonly T[],
  others: readonly T[],
  keyOf: (item: T) => unknown = (item) => item,
): T[] {
  const keys = new Set(others.map((item) => JSON.stringify(keyOf(item))));
  return items.filter((item) => !keys.has(JSON.stringify(keyOf(item))));
}
