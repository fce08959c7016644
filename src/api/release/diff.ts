import { diffCurrent, diffRelease } from '../../deploy/diff.js';
import type { DeployRequest } from '../../deploy/ship.js';
import { withFiles } from '../../deploy/sources/files.js';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import { InvalidError } from '../../kube/errors.js';
import { runVerb } from '../call.js';
import { withHelmDefaults } from '../chart-options.js';
import { changesOf } from '../edits.js';
import type { DiffOptions } from '../options.js';
import type { ChangeReport } from '../reports.js';
import { releaseOf } from '../targets.js';
import { planOptionsOf } from './deploy.js';
import { chartGiven, filesOf } from './sources.js';

export function diff(connection: ConnectionOptions, options: DiffOptions): Promise<ChangeReport> {
  return runVerb(withHelmDefaults(connection, options), options, changesOf(true), async (call) => {
    const interrupt = call.client.signal;
    const request: DeployRequest = {
      options: planOptionsOf(call, options),
      mode: 'dry-run',
      timeout: call.timeout,
      interrupt,
      isReadOnly: true,
    };
    const release = releaseOf(call, options);
    if (release && options.chart === undefined) return diffCurrent(call, release, request);
    if (options.targets?.length) throw new InvalidError('diff takes files, a chart or one release/NAME');
    const chart = await chartGiven(call, options, interrupt);
    if (chart) return diffRelease({ run: call, request, ...chart });
    return withFiles(call, { ...request, ...(await filesOf(options, interrupt)), onTargets() {} }, diffRelease);
  });
}
