import type { Outcome } from '../verdict/types.js';
import type { Style } from './terminal/line.js';

export const OUTCOMES: Readonly<Record<Outcome, { exitCode: number; mark: string; style: Style }>> = {
  complete: { exitCode: 0, mark: '✓', style: 'green' },
  failed: { exitCode: 1, mark: '✗', style: 'red' },
  differs: { exitCode: 1, mark: '!', style: 'yellow' },
  invalid: { exitCode: 2, mark: '✗', style: 'red' },
  progressing: { exitCode: 3, mark: '…', style: 'cyan' },
  blocked: { exitCode: 3, mark: '!', style: 'yellow' },
  superseded: { exitCode: 4, mark: '!', style: 'yellow' },
  unknown: { exitCode: 5, mark: '?', style: 'yellow' },
  'rollback-incomplete': { exitCode: 6, mark: '✗', style: 'red' },
};
