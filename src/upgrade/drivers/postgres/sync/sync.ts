import { sameJson } from '../../../../base/equality.js';
import { type Server, TEMPLATE1 } from '../connection/server.js';
import { identifier } from '../connection/session.js';
import { REPLICATION_ROLE } from '../replication/subscriptions.js';
import { syncAuthFiles } from './auth-files.js';
import { asMismatch, converge, inTransaction, MismatchError, without } from './changes.js';
import { ownershipVersion, syncObjects } from './database-objects.js';
import { DATABASE_OPTIONS, type Database, databaseChanges, dropDatabases, sharedObjectsIn } from './databases.js';
import {
  intersectMemberships,
  type Membership,
  membershipChanges,
  membershipsForVersion,
  membershipsIn,
} from './memberships.js';
import { privilegeChanges, reassignOrphans, type Securable } from './privileges.js';
import { parseSyncRecord, SYNC_RECORD, type SyncRecord, saveSyncRecord } from './record.js';
import { alterRoleClause, ROLE_SETTINGS, type RoleSetting, roleSettingChanges, scopeOf } from './role-settings.js';
import { ROLES, type Role, roleChanges, roleRenames } from './roles.js';
import { copySettingsToBlue, copySettingsToGreen, type SettingsSync } from './server-settings.js';

// What is neither replicated nor stopped by the guard: roles, memberships, owners, privileges, settings, and whom the
// server admits. It is copied to the side that is about to serve, which is then read again and compared.

interface SharedCatalogs {
  roles: Role[];
  memberships: Membership[];
  settings: RoleSetting[];
  databases: Database[];
  objects: Securable[];
  record: string | null;
  hasReplicationRole: boolean;
}

export type SyncOutcome = Omit<SettingsSync, 'digests'>;

export interface SyncOptions {
  hasSwitched: boolean;
  /** The databases of `to` that have tables. */
  withData: readonly string[];
  /** Whether writes stand still. A database is then compared again only if its owners have changed, and template1 is not. */
  isFenced: boolean;
  /** For each database, its `ownershipVersion` on `from` when the sides last agreed. A sync adds to it. */
  syncedVersions: Map<string, string>;
}

function readCatalogs({ control, major }: Server, oldest: number): Promise<SharedCatalogs> {
  const lists = Object.entries({
    roles: ROLES,
    memberships: membershipsIn(major),
    settings: ROLE_SETTINGS,
    databases: DATABASE_OPTIONS,
    objects: sharedObjectsIn(major, oldest),
  }).map(([name, query]) => `(select coalesce(json_agg(rows), '[]') from (${query}) rows) as ${name}`);
  return control.row(
    `select ${lists.join(', ')}, ${SYNC_RECORD} as record, to_regrole('${REPLICATION_ROLE}') is not null as "hasReplicationRole"`,
  );
}

function rolesGone(wanted: SharedCatalogs, present: SharedCatalogs): string[] {
  return without(present.roles, wanted.roles, ({ name }) => name).map(({ name }) => name);
}

/**
 * A green without a record was switched to without this sync, and never had all of blue's. What it lacks, or allows
 * beyond blue, is then no change to copy back.
 */
function withBluePermissions(green: SharedCatalogs, blue: SharedCatalogs): SharedCatalogs {
  return {
    ...green,
    memberships: intersectMemberships(green.memberships, blue.memberships),
    settings: [...green.settings, ...without(blue.settings, green.settings, scopeOf)].filter(
      ({ role, database }) =>
        (role === null || green.roles.some(({ name }) => name === role)) &&
        (database === null || green.databases.some(({ name }) => name === database)),
    ),
    objects: reassignOrphans(green.objects, blue.objects, rolesGone(green, blue)),
  };
}

function checkSource(from: Server, { hasReplicationRole, settings }: SharedCatalogs): void {
  if (!hasReplicationRole)
    throw new MismatchError(`${from.where} lacks the role ${REPLICATION_ROLE}, so it may have lost its data`);
  const opening = settings.find(({ name }) => name === 'session_preload_libraries');
  if (opening)
    throw new MismatchError(
      `a setting of ${opening.name} would undo the fence; run: ${alterRoleClause(opening)} RESET ${opening.name}`,
    );
}

/** Resolves to the roles of `to` that are gone from the other side. They can be dropped once they own nothing. */
async function syncShared(
  to: Server,
  wanted: SharedCatalogs,
  first: SharedCatalogs,
  read: () => Promise<SharedCatalogs>,
  settings: SyncRecord['settings'],
): Promise<string[]> {
  const [theirs, own] = [parseSyncRecord(wanted.record), parseSyncRecord(first.record)];
  const oids = {
    ...Object.fromEntries(Object.entries(theirs?.roles ?? {}).map((pair) => pair.toReversed())),
    ...own?.roles,
  };
  const creators = wanted.roles.filter(({ options }) => options.includes('createrole')).map(({ name }) => name);
  const memberships = membershipsForVersion(wanted.memberships, to.major, creators);
  const plan = (present: SharedCatalogs) => [
    roleRenames(wanted.roles, present.roles, oids),
    roleChanges(wanted.roles, present.roles),
    ...membershipChanges(memberships, present.memberships, to.major),
    [...roleSettingChanges(wanted.settings, present.settings), ...databaseChanges(wanted.databases, present.databases)],
    ...privilegeChanges(wanted.objects, present.objects),
  ];
  const recordOf = ({ roles }: SharedCatalogs): SyncRecord => {
    const byName = new Map(roles.map(({ name, oid }) => [name, oid]));
    return { roles: Object.fromEntries(wanted.roles.map(({ name, oid }) => [oid, byName.get(name) ?? ''])), settings };
  };
  const isSame = plan(first).flat().length === 0 && sameJson(recordOf(first), own);
  const last = isSame
    ? first
    : await inTransaction(to.control, async () => {
        const present = await converge(to.control, first, read, plan);
        await saveSyncRecord(to.control, recordOf(present));
        return present;
      });
  return rolesGone(wanted, last);
}

/** Makes `to` agree with `from`, or rejects with a `MismatchError` that says where it cannot. */
export async function syncServer(from: Server, to: Server, options: SyncOptions): Promise<SyncOutcome> {
  const { hasSwitched, withData, isFenced, syncedVersions } = options;
  const oldest = Math.min(from.major, to.major);
  const read = () => readCatalogs(to, oldest);
  const [source, target] = await Promise.all([readCatalogs(from, oldest), read()]);
  checkSource(from, source);
  const first = (await dropDatabases(to, source.databases, target.databases, withData)) ? await read() : target;

  const atSwitch = parseSyncRecord(source.record);
  const lacksRecord = hasSwitched && !atSwitch;
  const syncSettings = async (): Promise<SettingsSync> => {
    if (!hasSwitched) return copySettingsToGreen(from, to);
    if (!atSwitch) return { digests: {}, warnings: [], pending: [] };
    return copySettingsToBlue(from, to, atSwitch.settings, parseSyncRecord(first.record)?.settings ?? {});
  };
  const { digests, ...outcome } = await syncSettings();
  const dropped = await syncShared(to, lacksRecord ? withBluePermissions(source, first) : source, first, read, digests);
  if (!lacksRecord) await syncAuthFiles(from, to);

  const withTemplate = !lacksRecord && (!isFenced || dropped.length > 0);
  const databases = source.databases.map(({ name }) => name).filter((name) => name !== TEMPLATE1 || withTemplate);
  await from.inEachDatabase(databases, async (session, database) => {
    const version = await ownershipVersion(session);
    if (isFenced && dropped.length === 0 && syncedVersions.get(database) === version) return;
    await to.withSession(database, (other) =>
      syncObjects(session, other, { oldest, dropped, keepsPrivileges: lacksRecord }),
    );
    syncedVersions.set(database, version);
  });
  if (dropped.length > 0) {
    await to.control
      .rows(`drop role ${dropped.map(identifier).join(', ')}`)
      .catch((error: unknown) => asMismatch(error, 'the removal of a role'));
  }
  return outcome;
}
