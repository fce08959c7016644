import type { DriverContext } from '../../driver.js';
import type { Server } from '../connection/server.js';

const TAIL_LINES = 400;
const TIME_LIMIT = 3000;

/**
 * How the server's own reports of a failed synchronization begin. The line goes into the status, and others, such as
 * those on a command that failed, quote the data.
 */
const SYNC_ERROR = new RegExp(
  `^(${[
    'Write error or short write',
    'I/O error',
    'Error condition on socket',
    'Error reply to PING',
    'Failed (trying )?to (load|sync|rename|read)',
    'Opening the temp file',
    'Timeout (connecting|receiving)',
    '(MASTER|PRIMARY) (timeout|aborted)',
    'Unable to connect',
    "Can't handle RDB format",
    'Short read or OOM',
    'Wrong (RDB checksum|signature)',
    'The RDB file contains',
    'Connection with (master|primary) lost',
  ].join('|')})`,
  'i',
);

/** The latest failure in a log. It can take several lines, of which the first has the cause. */
export function syncErrorIn(log: string): string | undefined {
  const messages = log.split(/\r?\n/).map((line) => line.match(/^\d+:[A-Z] .{10,35}? [#*] (.*)/)?.[1] ?? '');
  let first = messages.findLastIndex((message) => SYNC_ERROR.test(message));
  while (SYNC_ERROR.test(messages[first - 1] ?? '')) first--;
  return messages[first]?.replace(/(?<=\s)['"].*['"]/, '…');
}

/** Nothing where the user may not read the log, or the server writes it to a file. */
export async function readSyncError({ client, namespace }: DriverContext, server: Server): Promise<string | undefined> {
  const hasty = client.with({ retryTimeout: 0, signal: AbortSignal.timeout(TIME_LIMIT) });
  const query = { container: server.container.name, previous: false, tailLines: TAIL_LINES };
  const line = syncErrorIn(await hasty.logs(namespace, server.podName, query).catch(() => ''));
  return line && `${server.connection.where} logs "${line}"`;
}
