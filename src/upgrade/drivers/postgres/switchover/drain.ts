import { randomUUID } from 'node:crypto';
import type { Server } from '../connection/server.js';
import { literal, type Session } from '../connection/session.js';
import { REPLICATION_ROLE } from '../replication/subscriptions.js';

// Positions in the log cannot tell when a subscriber has everything, since the publisher's moves on by itself. A row can.

const DRAINED_SETTING = 'rollwright.level';

/** The token of the other side's fence for which this server has everything, or null. */
export const DRAINED_TOKEN = `select split_part(setting, '=', 2) from pg_db_role_setting, unnest(setconfig) setting
  where setrole = to_regrole('${REPLICATION_ROLE}') and starts_with(setting, '${DRAINED_SETTING}=')`;

export async function markDrained({ control }: Server, token: string): Promise<void> {
  await control.rows(`alter role ${REPLICATION_ROLE} set ${DRAINED_SETTING} = ${literal(token)}`);
}

/** Whether all that `from` had committed reaches `to` within some milliseconds. */
export async function replicateMarker(from: Session, to: Session, milliseconds: number): Promise<boolean> {
  const id = literal(randomUUID());
  const hasCome = `exists (select from rollwright.marks where id = ${id})`;
  const [, [answer]] = await Promise.all([
    from.rows(`insert into rollwright.marks values (${id})`),
    to.withoutTimeout<{ exists: boolean }>(`do $$ begin
      while not ${hasCome} and clock_timestamp() < now() + interval '${milliseconds} ms' loop perform pg_sleep(0.001); end loop;
    end $$; select ${hasCome}`),
  ]);
  return answer?.exists === true;
}
