import type { Outcome } from './types.js';

const WORST_FIRST: readonly Outcome[] = [
  'rollback-incomplete',
  'failed',
  'unknown',
  'superseded',
  'invalid',
  'blocked',
  'progressing',
  'complete',
];

export function worstFirst(a: { outcome: Outcome }, b: { outcome: Outcome }): number {
  return WORST_FIRST.indexOf(a.outcome) - WORST_FIRST.indexOf(b.outcome);
}

/** The outcome that stands for all of them. */
export function overall(results: readonly { outcome: Outcome }[]): Outcome {
  return WORST_FIRST.find((outcome) => results.some((result) => result.outcome === outcome)) ?? 'complete';
}
