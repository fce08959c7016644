import { randomBytes } from 'node:crypto';
import { valueAt, withValue } from '../../base/json.js';
import type { Json, Unstructured } from '../../kube/objects.js';

/** On a pod template. Its value is random, since a hash would let anyone who reads the pod guess at a Secret. */
export const ROLL_TOKEN = ['spec', 'template', 'metadata', 'annotations', 'rollwright.dev/configuration'];
export const ROLL_VERSION = 1;

/** The part of a token that a deploy wrote. */
export function stemOf(token: Json | undefined): string {
  return typeof token === 'string' ? token.replace(/\/.*/, '') : `${ROLL_VERSION}:`;
}

/** A restore's token keeps the stem, so that later restores know it for the same configuration, and for no one else's change. */
export function rolledAgain(workload: Unstructured): Unstructured {
  return withValue(
    workload,
    ROLL_TOKEN,
    `${stemOf(valueAt(workload, ...ROLL_TOKEN))}/${randomBytes(8).toString('hex')}`,
  );
}
