import { hasCode } from '../../kube/errors.js';
import { keyOf, sameAddress } from '../../kube/identity.js';
import { KNOWN } from '../../kube/resources.js';
import type { Manifest } from '../../manifests/objects.js';
import type { Release } from '../../release/release.js';
import type { Run } from '../../rollout/run.js';
import { warning } from '../../rollout/run.js';
import { isWorkloadType } from '../../rollout/workloads.js';
import type { Identified } from '../../verdict/types.js';
import { deployRelease } from '../deploy.js';
import { resolveManifests } from '../inputs/files.js';
import { missingPermissions, needsOfFiles, needsOfRelease } from '../inputs/permissions.js';
import { readLive, redactFiles } from '../inputs/read.js';
import { chooseRelease } from '../plan/choose-release.js';
import { refuseDoubtfulPrune } from '../plan/plan.js';
import type { FileObject } from '../plan/types.js';
import type { Deploy, DeployRequest, DeployResult, Source } from '../ship.js';
import { interruptibleRun } from '../ship.js';

export interface FilesRequest extends DeployRequest {
  manifests: readonly Manifest[];
  /** As `--release` gives it. */
  release: string | undefined;
  /** Told what the deploy is about, as soon as that is known. */
  onTargets(release: Release, workloads: readonly Identified[]): void;
}

/** Finds the release that some files are of, and does the work with a deploy of them, and their namespace if that is yet to be made. */
export async function withFiles<T>(
  run: Run,
  request: FilesRequest,
  work: (deploy: Deploy, namespace?: FileObject) => Promise<T>,
): Promise<T> {
  const { client } = interruptibleRun({ run, request });
  const files = await resolveManifests(client, request.manifests);
  redactFiles(client, files);
  let release: Release = { namespace: client.namespace, name: request.release ?? '' };
  const source: Source = {
    readsHelm: false,
    load: async () => ({ files }),
    review(_, inputs, plan) {
      if (request.options.prune && request.release === undefined) refuseDoubtfulPrune(inputs, plan);
    },
  };
  try {
    const live = await readLive(client, files);
    release = chooseRelease(files, live, request.release, client.namespace);
    request.onTargets(release, files.map(({ object }) => object).filter(isWorkloadType));
    const home = files.find(({ address }) =>
      sameAddress(address, { resource: KNOWN.Namespace, name: release.namespace }),
    );
    return await work({ run, request, release, source }, home && !live.get(keyOf(home.address)) ? home : undefined);
  } catch (error) {
    // The server names only the first permission that is missing.
    const needs = hasCode(error, 403) ? [...needsOfFiles(files), ...needsOfRelease(release, files)] : [];
    for (const message of await missingPermissions(client, needs)) run.emit(warning(message));
    throw error;
  }
}

export function deployManifests(run: Run, request: FilesRequest): Promise<DeployResult> {
  return withFiles(run, request, deployRelease);
}
