import { plural } from '../../base/wording.js';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import { listReleases } from '../../release/list.js';
import { runVerb } from '../call.js';
import type { ReleasesOptions } from '../options.js';
import type { ReleasesReport } from '../reports.js';

export function releases(connection: ConnectionOptions, options: ReleasesOptions = {}): Promise<ReleasesReport> {
  return runVerb<Pick<ReleasesReport, 'releases' | 'serverTime'>>(
    connection,
    options,
    () => ({ releases: [] }),
    async (call) => {
      const rows = await listReleases(call, options.allNamespaces ? undefined : call.client.namespace);
      return {
        outcome: 'complete',
        message: plural(rows.length, 'release'),
        releases: rows,
        serverTime: call.client.timestamp(),
      };
    },
  );
}
