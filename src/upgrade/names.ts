import { createHash } from 'node:crypto';
import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { KubeObject } from '../kube/objects.js';
import { PART_LABEL, SIDE_LABEL } from '../locks/upgrade-objects.js';
import type { Identified } from '../verdict/types.js';

/** On all that an Upgrade makes: its UID. Nothing else is ever adopted or deleted. */
export const MADE_BY_ANNOTATION = 'rollwright.dev/made-by';
/** A pod's label holds the name with a hash of 11 characters, in at most 63. */
export const LONGEST_NAME = 52;

/** Stands for a text where that is too long, or has characters that a name may not. */
export function shortHash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

export function linkName(side: string): string {
  return `${side}-rollwright`;
}

/** One outlives its deleted Upgrade until the garbage collector comes by. */
export function isLink({ metadata }: KubeObject): boolean {
  return metadata?.labels?.[PART_LABEL] === 'link' && metadata.annotations?.[MADE_BY_ANNOTATION] !== undefined;
}

export function peersName(side: string): string {
  return `${side}-peers`;
}

export function copyName(configMap: string, blue: string, green: string): string {
  return configMap.startsWith(`${blue}-`) ? green + configMap.slice(blue.length) : `${green}-${configMap}`;
}

/** The number after a prefix and a dash, if that is all there is to the name. */
export function ordinalIn(name: string | undefined, prefix: string): number | undefined {
  const rest = name?.startsWith(`${prefix}-`) ? name.slice(prefix.length + 1) : '';
  return /^\d+$/.test(rest) ? Number(rest) : undefined;
}

/** By its name alone, so also after its StatefulSet has gone. */
export function isPodOf({ metadata }: Identified, side: string): boolean {
  return ordinalIn(metadata?.name, side) !== undefined;
}

export function isClaimOf(
  { metadata }: Identified,
  side: { name: string; claimTemplates: readonly string[] },
): boolean {
  return side.claimTemplates.some((template) => ordinalIn(metadata?.name, `${template}-${side.name}`) !== undefined);
}

export function claimTemplatesOf({ spec }: StatefulSet): string[] {
  return (spec?.volumeClaimTemplates ?? []).flatMap(({ metadata }) => metadata?.name ?? []);
}

/** `cache` gives `cache-1`, and that `cache-2`. A number that the user chose, as in `redis-7`, is part of the name. */
export function* successorNames(blue: StatefulSet): Generator<string> {
  const name = blue.metadata?.name ?? '';
  const [, base = name, number = '0'] =
    (blue.spec?.template.metadata?.labels?.[SIDE_LABEL] === name && /^(.+)-(\d+)$/.exec(name)) || [];
  for (let next = Number(number) + 1; ; next++) yield `${base}-${next}`;
}

/** A follower's name on the new side, which has the number of its primary's. */
export function followerName({ metadata, spec }: StatefulSet, green: string): string {
  const [name = '', side] = [metadata?.name, spec?.template.metadata?.labels?.[SIDE_LABEL]];
  const former = /-\d+$/.exec(side ?? '')?.[0] ?? '';
  return (former && name.endsWith(former) ? name.slice(0, -former.length) : name) + /-\d+$/.exec(green)?.[0];
}
