import { identifier } from '../connection/session.js';
import { REPLICATION_ROLE } from '../replication/subscriptions.js';
import { type Change, without } from './changes.js';

export interface Membership {
  role: string;
  member: string;
  /** Null for a superuser. */
  grantor: string | null;
  admin: boolean;
  inherit: boolean;
  set: boolean;
}

/** From this version on, a membership has options of its own, and one row for each grantor. */
const WITH_OPTIONS = 16;

export const membershipsIn = (major: number) => `select r.rolname as role, m.rolname as member, ${
  major >= WITH_OPTIONS
    ? 'pg_get_userbyid(nullif(grantor, 10)) as grantor, admin_option as admin, inherit_option as inherit, set_option as set'
    : 'null as grantor, admin_option as admin, m.rolinherit as inherit, true as set'
}
  from pg_auth_members join pg_roles r on r.oid = roleid join pg_roles m on m.oid = member
  where not (starts_with(r.rolname, 'pg_') and starts_with(m.rolname, 'pg_')) and '${REPLICATION_ROLE}' not in (r.rolname, m.rolname)`;

const pairOf = ({ role, member }: Membership) => JSON.stringify([role, member]);

/** What each member may do with each role, whoever granted it. */
function merged(memberships: readonly Membership[]): Map<string, Membership> {
  const pairs = new Map<string, Membership>();
  for (const one of memberships) {
    const { admin, inherit, set } = pairs.get(pairOf(one)) ?? one;
    const options = { admin: admin || one.admin, inherit: inherit || one.inherit, set: set || one.set };
    pairs.set(pairOf(one), { ...one, grantor: null, ...options });
  }
  return pairs;
}

/** The memberships as a server of this version would hold them. `creators` are the roles with CREATEROLE. */
export function membershipsForVersion(
  memberships: Membership[],
  major: number,
  creators: readonly string[],
): Membership[] {
  if (major >= WITH_OPTIONS) return memberships;
  // The creator of a role gets such a grant by itself. Before 16, CREATEROLE gave it that right without one.
  return [...merged(memberships).values()].filter(
    ({ member, inherit, set }) => inherit || set || !creators.includes(member),
  );
}

/** Where both sides have a membership, it keeps only the options that both give it. */
export function intersectMemberships(wanted: readonly Membership[], present: readonly Membership[]): Membership[] {
  const pairs = merged(wanted);
  const common = present.flatMap((one) => {
    const other = pairs.get(pairOf(one));
    return other
      ? { ...one, admin: one.admin && other.admin, inherit: one.inherit && other.inherit, set: one.set && other.set }
      : [];
  });
  return [...common, ...without(wanted, present, pairOf)];
}

export function membershipChanges(wanted: Membership[], present: Membership[], major: number): Change[][] {
  const change = (one: Membership, sql: string, ending = ''): Change => ({
    subject: `the membership of "${one.member}" in "${one.role}"`,
    sql: `${sql}${one.grantor === null ? '' : ` granted by ${identifier(one.grantor)}`}${ending}`,
  });
  const revoke = (one: Membership) =>
    change(one, `revoke ${identifier(one.role)} from ${identifier(one.member)}`, ' cascade');
  const grant = (one: Membership) => {
    const older = one.admin ? ' with admin option' : '';
    const options = major >= WITH_OPTIONS ? ` with admin ${one.admin}, inherit ${one.inherit}, set ${one.set}` : older;
    return change(one, `grant ${identifier(one.role)} to ${identifier(one.member)}${options}`);
  };
  const keyOf = ({ role, member, grantor, admin, inherit, set }: Membership) => [
    role,
    member,
    grantor,
    admin,
    inherit,
    set,
  ];
  const missing = without(wanted, present, keyOf);
  const mayGrant = ({ role, grantor }: Membership) =>
    grantor === null || present.some((one) => one.role === role && one.member === grantor && one.admin);
  return [without(present, wanted, keyOf).map(revoke), missing.filter(mayGrant).map(grant), missing.map(grant)];
}
