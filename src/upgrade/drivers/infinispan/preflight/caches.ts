import { isMap } from '../../../../base/json.js';
import { reasonOf } from '../../driver.js';
import type { Cluster } from '../connection/server.js';
import { cachesOn, configurationOf, firstEntries, hasEntries } from '../migration/definitions.js';

/** Each field of a cache's configuration, as `distributed-cache.persistence.passivation=true`. */
export function flattenConfiguration(value: unknown, prefix = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => flattenConfiguration(item, prefix));
  if (!isMap(value) || Object.keys(value).length === 0) return [`${prefix}=${isMap(value) ? '' : value}`];
  return Object.entries(value).flatMap(([field, inner]) => flattenConfiguration(inner, `${prefix}.${field}`));
}

const UNSUPPORTED: readonly [RegExp, string][] = [
  [
    /\.persistence\.(remote-store|.*\.shared=true)/,
    'has a shared or remote store, which both sides would write to; change its image in place',
  ],
  [/\.backups\./, 'is backed up to another site, which would not follow the switch; take the backup out first'],
  [
    /\.encoding\..*=application\/x-java-object/,
    'holds Java objects, which cannot be copied as bytes; encode it as Protobuf or text',
  ],
];
/**
 * With passivation a store is written to only on eviction. A simple cache takes none, nor does one with a max-idle. An
 * index wraps its values, and a remote store fails every put to a Protobuf cache.
 */
const NO_REMOTE_STORE =
  /\.passivation=true|\.max-idle=[1-9]|\.simple-cache=true|\.indexing\.|\.encoding\..*=application\/x-protostream/;

/** The caches of other protocols, whose types and flags Hot Rod cannot carry. */
const PROTOCOL_CACHES: ReadonlyMap<string, string> = new Map([
  ['respCache', 'RESP'],
  ['memcachedCache', 'Memcached'],
]);

const DEFAULT_SEGMENTS = '256';

const has = (settings: readonly string[], pattern: RegExp) => settings.some((setting) => pattern.test(setting));

/** Of keys and of values. Servers differ in what they take an unnamed one to be. */
function encodingIn(settings: readonly string[]): (string | undefined)[] {
  const typeOf = (part: string) =>
    settings
      .map((setting) => new RegExp(`\\.encoding\\.(?:${part}\\.)?media-type=(.*)`).exec(setting)?.[1])
      .find(Boolean);
  return ['key', 'value'].map(typeOf);
}

export function encodingsDiffer(settings: readonly string[], others: readonly string[]): boolean {
  const otherTypes = encodingIn(others);
  return encodingIn(settings).some((type, i) => type && otherTypes[i] && type !== otherTypes[i]);
}

export async function settingsOf([server]: Cluster, cache: string): Promise<string[]> {
  return flattenConfiguration(await configurationOf(server, cache));
}

function segmentsIn(settings: readonly string[]): string {
  return settings.map((setting) => /^\.[\w-]+\.segments=(.*)/.exec(setting)?.[1]).find(Boolean) ?? DEFAULT_SEGMENTS;
}

export function supportsRemoteStore(settings: readonly string[]): boolean {
  return encodingIn(settings).every(Boolean) && !has(settings, NO_REMOTE_STORE);
}

/** Whether its statistics can show that it has not changed. A transaction counts its writes before it makes them. */
export function countsWrites(settings: readonly string[]): boolean {
  return has(settings, /^\.[\w-]+\.statistics=true$/) && !has(settings, /\.transaction\.mode=(?!NONE)/);
}

export function cacheErrors(settings: readonly string[], pods: number): string[] {
  return [
    ...UNSUPPORTED.flatMap(([pattern, problem]) => (has(settings, pattern) ? problem : [])),
    ...(pods > 1 && has(settings, /\.(local|invalidation)-cache[.=]/)
      ? ['has other entries on each pod; make it a replicated or distributed cache, or remove it']
      : []),
  ];
}

export async function protocolCacheErrors([server]: Cluster, caches: readonly string[]): Promise<string[]> {
  const check = async ([cache, protocol]: [string, string]) =>
    caches.includes(cache) && (await hasEntries(server, cache))
      ? `the cache "${cache}" serves ${protocol}, whose entries cannot be copied; empty it first`
      : [];
  return (await Promise.all([...PROTOCOL_CACHES].map(check))).flat();
}

/** Nothing in its configuration marks a multimap, but the server cannot give its values out as bytes. */
export async function multimapErrors([server]: Cluster): Promise<string[]> {
  const isMultimap = (cache: string) =>
    firstEntries(server, cache).then(
      () => false,
      (error: unknown) => reasonOf(error).includes('org.infinispan.multimap'),
    );
  const check = async (cache: string) =>
    !PROTOCOL_CACHES.has(cache) && (await isMultimap(cache))
      ? `the cache "${cache}" is used as a multimap, whose entries cannot be copied; change the image in place`
      : [];
  return (await Promise.all((await cachesOn(server)).map(check))).flat();
}

export interface CacheCheck {
  errors: string[];
  /** Those that can have a remote store. */
  linkableCaches: string[];
  /** Those that are read whole in the pause if they are mirrored, even if no one writes to them. */
  uncountedCaches: string[];
}

/** Of blue's caches. Where green has them already, its configurations count too. */
export async function checkCaches(blue: Cluster, green?: Cluster): Promise<CacheCheck> {
  const check = async (cache: string): Promise<CacheCheck> => {
    const settings = await settingsOf(blue, cache);
    const copy = green ? await settingsOf(green, cache) : settings;
    // The copy finds a key's owner on green by its segment on blue.
    const isLinkable =
      !PROTOCOL_CACHES.has(cache) &&
      [settings, copy].every(supportsRemoteStore) &&
      segmentsIn(settings) === segmentsIn(copy);
    const about = (text: string) => `the cache "${cache}" ${text}`;
    return {
      errors: [
        ...new Set([...cacheErrors(settings, blue.length), ...cacheErrors(copy, (green ?? blue).length)]),
        ...(encodingsDiffer(settings, copy) ? ['has another encoding on green; keep it as it is'] : []),
      ].map(about),
      linkableCaches: isLinkable ? [cache] : [],
      uncountedCaches: PROTOCOL_CACHES.has(cache) || countsWrites(settings) ? [] : [cache],
    };
  };
  const caches = await cachesOn(blue[0]);
  const found = await Promise.all(caches.map(check));
  const all = (part: keyof CacheCheck) => found.flatMap((one) => one[part]);
  return {
    errors: [...all('errors'), ...(await protocolCacheErrors(blue, caches))],
    linkableCaches: all('linkableCaches'),
    uncountedCaches: all('uncountedCaches'),
  };
}
