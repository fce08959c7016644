/** Like `Promise.all`, but nothing is still under way when it rejects, and it rejects with the first in order. */
export async function allDone<T>(work: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
