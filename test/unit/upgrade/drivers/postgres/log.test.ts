import { expect, test } from 'vitest';
import { workerErrorIn } from '../../../../../src/upgrade/drivers/postgres/replication/log.js';

const line = (pid: number, text: string) => `2030-01-01 12:00:00.000 UTC [${pid}] ${text}`;
const exit = (pid: number) =>
  line(1, `LOG:  background worker "logical replication tablesync worker" (PID ${pid}) exited with exit code 1`);

test("the error is the worker's own, without the row's values", () => {
  const log = [
    line(7, 'ERROR:  invalid input syntax for type integer: "a secret"'),
    line(7, 'DETAIL:  Failing row contains (a secret).'),
    line(9, 'FATAL:  could not access file "fenced by rollwright"'),
    exit(7),
  ];
  expect(workerErrorIn(log.join('\n'))).toBe('invalid input syntax for type integer: …');
});

test("a client's error, and a worker that was told to end, are no cause", () => {
  expect(workerErrorIn(line(9, 'ERROR:  syntax error'))).toBeUndefined();
  expect(
    workerErrorIn(
      `${line(7, 'FATAL:  terminating logical replication worker due to administrator command')}\n${exit(7)}`,
    ),
  ).toBeUndefined();
});
