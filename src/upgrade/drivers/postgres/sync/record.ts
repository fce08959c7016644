import * as z from 'zod/mini';
import { literal, type Session } from '../connection/session.js';
import { REPLICATION_ROLE } from '../replication/subscriptions.js';

// What one sync leaves for the next. It is the comment on our role, so it commits with the changes, and goes with the role.

const recordSchema = z.object({
  /** The oid of each role here, by its oid on the other side. That tells a renamed role from a new one. */
  roles: z.record(z.string(), z.string()),
  /** A digest of each setting: on green as it was at the switch, on blue of those that a rollback has copied. */
  settings: z.record(z.string(), z.string()),
});

export type SyncRecord = z.infer<typeof recordSchema>;

export const SYNC_RECORD = `shobj_description(to_regrole('${REPLICATION_ROLE}'), 'pg_authid')`;

export function parseSyncRecord(comment: string | null): SyncRecord | undefined {
  try {
    return recordSchema.parse(JSON.parse(comment ?? ''));
  } catch {
    return undefined;
  }
}

export async function saveSyncRecord(control: Session, record: SyncRecord): Promise<void> {
  await control.rows(`comment on role ${REPLICATION_ROLE} is ${literal(JSON.stringify(record))}`);
}
