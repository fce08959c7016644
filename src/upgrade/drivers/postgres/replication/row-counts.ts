import type { Clock } from '../../../../base/clock.js';
import { type DriverFindings, EngineError } from '../../driver.js';
import { delay } from '../../timing.js';
import { literal, type Session } from '../connection/session.js';
import { replicateMarker } from '../switchover/drain.js';

// Writes go on meanwhile. Green is counted between two counts of blue, and after it has got what the first one saw. So
// its count lies between those, unless rows are both added and removed, which blue's statistics tell in a second or so.

const TRIES = 3;
const BETWEEN_TRIES = 1200;
const MARKER_TIMEOUT = 15_000;

/** The others get their rows behind the fence, or are partitions, over which green spreads the rows otherwise. */
const STREAMED = `select format('%I.%I', schemaname, tablename) from pg_publication_tables
  where pubname = 'rollwright' and schemaname <> 'rollwright'`;

interface Count {
  rows: number;
  removed: number;
}

async function count(session: Session, tables: readonly string[]): Promise<Count[]> {
  const counts: Count[] = [];
  for (const table of tables) {
    // TRUNCATE gives a table a new file.
    const [row] = await session.withoutTimeout<Count>(`select count(*)::float8 as rows,
      (pg_stat_get_tuples_deleted(${literal(table)}::regclass) + pg_relation_filenode(${literal(table)}::regclass)::bigint)::float8 as removed from only ${table}`);
    counts.push(row ?? { rows: 0, removed: 0 });
  }
  return counts;
}

export async function compareRowCounts(
  blue: Session,
  green: Session,
  clock: Clock,
): Promise<Pick<DriverFindings, 'errors' | 'warnings'>> {
  let mismatches = (await blue.column(STREAMED)).map((table) => ({ table, rows: '', removed: new Set<number>() }));
  for (let tries = 0; tries < TRIES && mismatches.length > 0; tries++) {
    if (tries > 0) await delay(clock, BETWEEN_TRIES);
    const tables = mismatches.map(({ table }) => table);
    const before = await count(blue, tables);
    if (!(await replicateMarker(blue, green, MARKER_TIMEOUT)))
      throw new EngineError(`${green.where} does not catch up`);
    const [between, after] = [await count(green, tables), await count(blue, tables)];
    mismatches = mismatches.flatMap(({ table, removed }, i) => {
      const [first = 0, copy = 0, last = 0] = [before, between, after].map((counts) => counts[i]?.rows);
      for (const counts of [before, after]) removed.add(counts[i]?.removed ?? 0);
      return copy >= Math.min(first, last) && copy <= Math.max(first, last)
        ? []
        : { table, rows: `${copy} rows, and blue ${last}`, removed };
    });
  }
  return {
    errors: mismatches.flatMap(({ table, rows, removed }) =>
      removed.size > 1 ? [] : `${green.where}: ${table} has ${rows}`,
    ),
    warnings: mismatches.flatMap(({ table, removed }) =>
      removed.size > 1 ? `${blue.where}: ${table} changes too fast for its rows to be counted on both sides` : [],
    ),
  };
}
