import { undoRelease } from '../../deploy/undo/undo.js';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import { InvalidError } from '../../kube/errors.js';
import { promoteRelease } from '../../release/canary.js';
import type { Release } from '../../release/release.js';
import type { Call } from '../call.js';
import { listOption, runVerb } from '../call.js';
import { changesOf } from '../edits.js';
import type { AbortOptions, PromoteOptions, TargetOptions } from '../options.js';
import type { ChangeReport } from '../reports.js';
import { releaseOf } from '../targets.js';

function releaseFor(verb: string, call: Call, options: TargetOptions): Release {
  const release = releaseOf(call, options);
  if (!release) throw new InvalidError(`${verb} takes a release, as in: ${verb} release/web`);
  return release;
}

export function abort(connection: ConnectionOptions, options: AbortOptions): Promise<ChangeReport> {
  const request = {
    toRevision: undefined,
    isAbort: true,
    mode: 'wait' as const,
    force: options.force,
    keep: listOption('keep', options.keep),
  };
  return runVerb(connection, options, changesOf(false), (call) =>
    undoRelease(call, releaseFor('abort', call, options), { ...request, timeout: call.timeout }),
  );
}

export function promote(connection: ConnectionOptions, options: PromoteOptions): Promise<ChangeReport> {
  return runVerb(connection, options, changesOf(false), (call) =>
    promoteRelease(call, releaseFor('promote', call, options), options.full === true),
  );
}
