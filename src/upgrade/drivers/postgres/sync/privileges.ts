import { identifier } from '../connection/session.js';
import { type Change, without } from './changes.js';

/** A null grantee is PUBLIC. */
type Grant = [grantee: string | null, privilege: string, isGrantable: boolean, grantor: string];

/** Anything that has an owner or privileges. */
export interface Securable {
  /** In words, and the same in every version. */
  key: string;
  /** What follows ALTER, where its owner can be changed. */
  alter: string | null;
  /** What follows a privilege in GRANT, where it takes any. */
  target: string | null;
  owner: string | null;
  grants: Grant[];
  /** Whether it is listed only while it has privileges, as a column is. */
  isSparse: boolean;
}

/**
 * `rows` gives the columns key, alter, target, owner, acl and isSparse. MAINTAIN is new in 17, so it counts only if the
 * `oldest` of the two servers has it.
 */
export function securablesOf(rows: string, oldest: number): string {
  return `select key, alter, target, pg_get_userbyid(owner) as owner, "isSparse", (
      select coalesce(json_agg(json_build_array(pg_get_userbyid(nullif(grantee, 0)), privilege_type, is_grantable, pg_get_userbyid(grantor))), '[]')
      from aclexplode(nullif(acl, '{}')) ${oldest < 17 ? "where privilege_type <> 'MAINTAIN'" : ''}
    ) as grants from (${rows}) as objects (key, alter, target, owner, acl, "isSparse")`;
}

const byKey = (objects: readonly Securable[]) => new Map(objects.map((object) => [object.key, object]));

/** Who granted a privilege does not change what it allows, and no dump keeps that in every case. */
function allowsTheSame(one: readonly Grant[], other: readonly Grant[]): boolean {
  const keyOf = (grant: Grant) => grant.slice(0, 3);
  return without(one, other, keyOf).length === 0 && without(other, one, keyOf).length === 0;
}

function pairsOf(wanted: readonly Securable[], present: readonly Securable[]): [Securable, Securable][] {
  const [wantedByKey, presentByKey] = [byKey(wanted), byKey(present)];
  return [...byKey([...wanted, ...present]).values()].flatMap((any): [Securable, Securable][] => {
    const none = any.isSparse ? { ...any, grants: [] } : undefined;
    const [one, other] = [wantedByKey.get(any.key) ?? none, presentByKey.get(any.key) ?? none];
    return one && other ? [[one, other]] : [];
  });
}

export function privilegeChanges(wanted: readonly Securable[], present: readonly Securable[]): Change[][] {
  const pairs = pairsOf(wanted, present);
  const owners = pairs.flatMap(([{ key, alter, owner }, now]) =>
    alter && owner && owner !== now.owner
      ? { subject: `the owner of ${key}`, sql: `alter ${alter} owner to ${identifier(owner)}` }
      : [],
  );
  const [revokes, grants, laterGrants]: [Change[], Change[], Change[]] = [[], [], []];
  for (const [{ key, target, owner, grants: given }, now] of pairs) {
    if (!target || allowsTheSame(given, now.grants)) continue;
    // A superuser grants in the owner's name.
    const by = (grantor: string, sql: string): Change => ({
      subject: `the privileges on ${key}`,
      sql: grantor === owner ? sql : `set local role ${identifier(grantor)}; ${sql}; set local role none`,
    });
    const nameOf = (grantee: string | null) => (grantee === null ? 'public' : identifier(grantee));
    for (const [grantee, privilege, , grantor] of without(now.grants, given))
      revokes.push(by(grantor, `revoke ${privilege} ${target} from ${nameOf(grantee)} cascade`));
    for (const [grantee, privilege, isGrantable, grantor] of without(given, now.grants)) {
      const mayGrant =
        grantor === owner || now.grants.some((one) => one[0] === grantor && one[1] === privilege && one[2]);
      const sql = `grant ${privilege} ${target} to ${nameOf(grantee)}${isGrantable ? ' with grant option' : ''}`;
      (mayGrant ? grants : laterGrants).push(by(grantor, sql));
    }
  }
  // A sequence that belongs to a column changes its owner only with the table.
  return [owners.filter(({ sql }) => !sql.startsWith('alter sequence')), owners, revokes, grants, laterGrants];
}

/** The present objects, in which only those whose owner is to be dropped are as wanted. */
export function reassignOrphans(
  wanted: readonly Securable[],
  present: readonly Securable[],
  dropped: readonly string[],
): Securable[] {
  const wantedByKey = byKey(wanted);
  return present.map((one) => (dropped.includes(one.owner ?? '') ? (wantedByKey.get(one.key) ?? one) : one));
}

/** The first difference that no statement here can remove: an object that one side lacks, or whom a policy is for. */
export function remainingDifference(wanted: readonly Securable[], present: readonly Securable[]): string | undefined {
  const keyOf = ({ key }: Securable) => key;
  const lone = [...without(wanted, present, keyOf), ...without(present, wanted, keyOf)].find((one) => !one.isSparse);
  const unlike = pairsOf(wanted, present).find(([one, other]) => !allowsTheSame(one.grants, other.grants));
  return (lone ?? unlike?.[0])?.key;
}
