// Replication writes rows with an empty search path, and from 17 on an index is built and a materialized view refreshed
// with one too. A function that names another object without its schema then fails, unless it has a path of its own.
import type { Session } from '../connection/session.js';
import { literal } from '../connection/session.js';
import type { TemporaryChange } from './pending.js';
import { CALLS } from './run-as-owner.js';

const USED_BY_VIEWS = `with recursive used (classid, objid) as (
    select tableoid, oid from pg_class where relkind = 'm'
    union select refclassid, refobjid from used join pg_rewrite r on used.classid = 'pg_class'::regclass and ev_class = used.objid
      join pg_depend d on d.classid = r.tableoid and d.objid = r.oid
  ) select objid from used where classid = 'pg_proc'::regclass`;

const lacksPath = (p: string) => `${p}.prolang not in (select oid from pg_language where lanname in ('c', 'internal'))
  and not exists (select from unnest(${p}.proconfig) setting where starts_with(setting, 'search_path='))`;

/** This goes by the words of its text. An operator of a user's type needs the path too, and so may a function that it calls. */
const MAY_NEED_PATH = `exists (select from unnest(p.proargtypes) type where type >= 16384) or exists (
  select from regexp_matches(coalesce(pg_get_function_sqlbody(p.oid), p.prosrc), '(\\.?)"?(\\w+)', 'g') word
  where exists (select from pg_proc called where called.oid >= 16384 and called.oid <> p.oid
      and proname in (word[2], lower(word[2])) and (word[1] = '' or ${lacksPath('called')}))
    or word[1] = '' and (exists (select from pg_class where oid >= 16384 and relname in (word[2], lower(word[2])))
      or exists (select from pg_type where oid >= 16384 and typname in (word[2], lower(word[2])))))`;

/** The one that its owner's sessions get. */
const USUAL_PATH = `coalesce((select substr(setting, 13) from pg_db_role_setting, unnest(setconfig) setting
    where starts_with(setting, 'search_path=') and setrole in (0, p.proowner)
      and setdatabase in (0, (select oid from pg_database where datname = current_database()))
    order by setrole desc, setdatabase desc limit 1),
  (select setting from pg_file_settings where lower(name) = 'search_path' order by seqno desc limit 1), '"$user", public')`;

export interface PathlessFunction {
  name: string;
  path: string;
  /** Else only a materialized view calls it. */
  runsOnWrites: boolean;
}

export function pathlessFunctions(session: Session): Promise<PathlessFunction[]> {
  return session.rows(`with written as (select function from (${CALLS}) calls)
    select p.oid::regprocedure::text as name, p.oid in (table written) as "runsOnWrites",
      concat_ws(', ', nullif(nullif(${USUAL_PATH}, ''), '""'), nullif(pronamespace::regnamespace::text, 'public')) as path
    from (select * from pg_proc where oid >= 16384 and (oid in (table written) or oid in (${USED_BY_VIEWS})) offset 0) p
    where ${lacksPath('p')} and (${MAY_NEED_PATH}) and not exists (
      select from pg_depend where classid = 'pg_proc'::regclass and objid = p.oid and deptype = 'e')`);
}

export function settingPath({ name, path }: PathlessFunction): TemporaryChange {
  return {
    change: `select set_config('search_path', ${literal(path)}, true); alter function ${name} set search_path from current; reset search_path`,
    undo: `alter function ${name} reset search_path`,
  };
}

/** Whether such functions would fail for good on the new side, and so keep their path there. */
export function keepsPaths(from: number, to: number): boolean {
  return from < 17 && to >= 17;
}
