/** A failure whose message is all that the user needs: what is wrong, and what to do about it. */
export class SandboxError extends Error {
  override name = 'SandboxError';
}

export function lastLines(text: string, count = 15): string {
  return text.trimEnd().split('\n').slice(-count).join('\n');
}
