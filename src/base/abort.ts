/** Stops waiting, but not the work: others may be waiting for it too. */
export function unlessAborted<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const onAbort = () => reject(signal.reason);
    signal.addEventListener('abort', onAbort);
    work()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', onAbort));
  });
}

/** Runs some work under a signal that follows the parent's and that the work can abort too. */
export async function withChildSignal<T>(
  parent: AbortSignal,
  work: (child: AbortController) => Promise<T>,
): Promise<T> {
  parent.throwIfAborted();
  const child = new AbortController();
  const forward = () => child.abort(parent.reason);
  parent.addEventListener('abort', forward);
  try {
    return await work(child);
  } finally {
    parent.removeEventListener('abort', forward);
  }
}
