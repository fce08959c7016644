import type * as z from 'zod/mini';
import type { Duration } from '../../base/duration.js';
import { formatDuration, toMilliseconds } from '../../base/duration.js';
import type { JsonMap } from '../../base/json.js';
import { isMap } from '../../base/json.js';
import { InvalidError } from '../../kube/errors.js';
import { isPathSegment } from '../../kube/resources.js';
import { parseTargets } from '../../rollout/targets/parse.js';
import { DRIVER_NAMES } from '../../upgrade/drivers/names.js';
import { specSchema, type UpgradeSpec } from '../../upgrade/resource/schema.js';
import { LONGEST_PAUSE } from '../../upgrade/resource/upgrade.js';
import { hasChart } from '../chart-options.js';
import type { UpgradeStartOptions, WaitOptions } from '../options.js';
import { hasFiles } from '../targets.js';

/** From `cache`, `statefulset/cache` or `upgrade/cache`. */
export function upgradeName(word: string): string {
  if (typeof word !== 'string') throw new TypeError("name must be text, such as 'cache'");
  const bare = word.replace(/^upgrades?(\.rollwright\.dev)?\//i, '');
  const [target] = bare.includes('/') ? parseTargets([bare]) : [];
  if (target && target.kind !== 'StatefulSet')
    throw new InvalidError(`only a StatefulSet can be upgraded with its data, not a ${target.kind}; use deploy`);
  const name = target?.name ?? bare;
  if (isPathSegment(name)) return name;
  throw new InvalidError('name the StatefulSet, as in statefulset/cache');
}

async function readPatch(text: string): Promise<Pick<UpgradeSpec, 'patch' | 'configMaps'>> {
  const { parseValues } = await import('../../manifests/parse.js');
  const documents = [...parseValues(Buffer.from(text), (line) => `--patch:${line}`)];
  if (documents.length === 0 || !documents.every(isMap)) {
    throw new InvalidError(
      '--patch takes a strategic merge patch of the StatefulSet, such as {"spec":{"replicas":3}}, and any ConfigMaps as further documents',
    );
  }
  const kindOf = ({ kind = 'StatefulSet' }: JsonMap) => kind;
  const [patch, second] = documents.filter((document) => kindOf(document) === 'StatefulSet');
  const foreign = documents.find((document) => kindOf(document) !== 'StatefulSet' && kindOf(document) !== 'ConfigMap');
  if (second || foreign)
    throw new InvalidError(
      `--patch holds ${second ? 'two patches of the StatefulSet' : `a ${foreign?.kind}`}; it takes one patch, and ConfigMaps`,
    );
  const { apiVersion: _, kind: __, ...changes } = patch ?? {};
  const misplaced = Object.keys(changes).find((field) => field !== 'metadata' && field !== 'spec');
  if (misplaced)
    throw new InvalidError(`--patch has "${misplaced}" at its top, where a StatefulSet has only metadata and spec`);
  const configMaps = documents
    .filter(({ kind }) => kind === 'ConfigMap')
    .map(({ metadata, data, binaryData }) => {
      if (binaryData) throw new InvalidError('a ConfigMap in --patch can change only data, not binaryData');
      return { name: isMap(metadata) ? metadata.name : undefined, data };
    });
  return {
    patch: patch && changes,
    configMaps: configMaps.length > 0 ? (configMaps as UpgradeSpec['configMaps']) : undefined,
  };
}

/** Only those that were given, so that a later command does not reset them. */
export function limitsOf({ stableFor, maxRestarts, grace, progressDeadline }: WaitOptions): UpgradeSpec['limits'] {
  const text = (duration: Duration | undefined) =>
    duration === undefined ? undefined : `${Math.round(toMilliseconds('a limit', duration) ?? 0)}ms`;
  return { stableFor: text(stableFor), maxRestarts, grace: text(grace), progressDeadline: text(progressDeadline) };
}

export function pauseOf({ maxPause }: { maxPause?: Duration | undefined }): string | undefined {
  const milliseconds = toMilliseconds('maxPause', maxPause);
  if (milliseconds !== undefined && (milliseconds < 10 || milliseconds > LONGEST_PAUSE))
    throw new InvalidError(`--max-pause takes from 10ms to ${formatDuration(LONGEST_PAUSE)}`);
  return milliseconds === undefined ? undefined : `${Math.round(milliseconds)}ms`;
}

/** Whether green is built from files or a chart. */
export function hasSource(options: UpgradeStartOptions): boolean {
  return hasChart(options) || hasFiles(options);
}

export async function specOf(options: UpgradeStartOptions): Promise<UpgradeSpec> {
  const { driver, image = [], patch, authSecret, authUser, until = 'switched', syncSuspended } = options;
  if (!DRIVER_NAMES.includes(driver))
    throw new InvalidError(`--driver must name the engine: ${DRIVER_NAMES.join(', ')}`);
  if (until !== 'prepared' && until !== 'switched')
    throw new InvalidError(`--until takes prepared or switched, not "${until}"`);
  const words: readonly string[] = typeof image === 'string' ? [image] : image;
  const isPatched = words.length > 0 || patch !== undefined;
  if (!isPatched && !hasSource(options))
    throw new InvalidError('say what green is to be, with --image, --patch, -f, -k or --chart');
  if (isPatched && hasSource(options))
    throw new InvalidError('files or a chart say all that green is to be, so --image and --patch cannot go with them');
  const images = words.map((word) => {
    const split = word.indexOf('=');
    return split < 0 ? { image: word } : { container: word.slice(0, split), image: word.slice(split + 1) };
  });
  if (new Set(images.map(({ container }) => container)).size < images.length)
    throw new InvalidError('--image is given twice for one container');
  const [, secretName, key] = /^([^:]*)(?::(.*))?$/s.exec(authSecret ?? '') ?? [];
  const spec = specSchema.safeParse({
    driver,
    images,
    ...(patch !== undefined && (await readPatch(patch))),
    auth:
      authSecret === undefined && authUser === undefined
        ? undefined
        : { secretName: authSecret === undefined ? undefined : secretName, key, user: authUser },
    syncSuspended,
    allowRestart: options.allowRestart || undefined,
    maxPause: pauseOf(options),
    limits: limitsOf(options),
    state: until === 'prepared' ? 'Prepared' : 'Switched',
  });
  if (spec.success) return spec.data;
  throw new InvalidError(problemOf(spec.error));
}

function problemOf({ issues: [issue] }: z.core.$ZodError): string {
  switch (issue?.path[0]) {
    case 'images':
      return '--image takes IMAGE or CONTAINER=IMAGE, with no spaces';
    case 'auth':
      return "--auth-secret takes a Secret's NAME or NAME:KEY, from the StatefulSet's namespace";
    case 'configMaps':
      return 'each ConfigMap in --patch needs a metadata.name, and data whose values are text';
    default:
      return `the upgrade's ${issue?.path.join('.')} is not valid`;
  }
}
