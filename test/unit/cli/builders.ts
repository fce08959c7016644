import { Writable } from 'node:stream';
import { openScreen } from '../../../src/cli/terminal/screen.js';

export const cause = (fields = {}) => ({
  code: 'CrashLoop',
  message: 'exited with code 1, 3 times',
  hint: 'Read the log.',
  fatal: true,
  pod: 'web-x2x9c',
  container: 'app',
  ...fields,
});

export const verdict = (name: string, outcome = 'complete', fields = {}) => ({
  kind: 'Deployment',
  namespace: 'shop',
  name,
  revision: 4,
  outcome,
  message: '0 of 3 pods updated and available',
  pods: { desired: 3, updated: 1, available: 0, old: 3, terminating: 0 },
  causes: [],
  ...fields,
});

export const report = (outcome: string, fields = {}) => ({
  outcome,
  message: 'the end',
  workloads: [],
  resources: [],
  warnings: [],
  ...fields,
});

/** A pipe or, given a size, a terminal. */
export async function screenOf(size?: { columns: number; rows?: number }, env = {}) {
  const written: string[] = [];
  const stream = new Writable({
    write(chunk, _, done) {
      written.push(String(chunk));
      done();
    },
  });
  return { written, screen: await openScreen(Object.assign(stream, size && { isTTY: true, ...size }), env) };
}

export async function printed(lines, ...how: Parameters<typeof screenOf>) {
  const { screen, written } = await screenOf(...how);
  screen.print(lines);
  return written.join('');
}
