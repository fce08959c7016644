import { createInterface } from 'node:readline';

/** Asks yes or no on the terminal. Undefined where there is none, as in a pipeline. */
export function confirmOnTerminal(signal: AbortSignal): ((question: string) => Promise<boolean>) | undefined {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return undefined;
  return async (question) => {
    process.stderr.write(`${question} [y/N] `);
    for await (const answer of createInterface({ input: process.stdin, terminal: false, signal }))
      return /^\s*y(es)?\s*$/i.test(answer);
    return false;
  };
}
