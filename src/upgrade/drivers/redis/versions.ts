import type { Info } from './connection/info.js';

export interface Version {
  product: 'Redis' | 'Valkey';
  major: number;
  minor: number;
  label: string;
}

export function versionOf(info: Info): Version {
  // Valkey also reports a Redis version, which stays at 7.2.4.
  const product = info.text('valkey_version') ? 'Valkey' : 'Redis';
  const number = info.text('valkey_version') || info.text('redis_version');
  const [major = 0, minor = 0] = number.split('.').map(Number);
  return { product, major, minor, label: `${product} ${number}` };
}

/** The newest that an image's name and tag can stand for. Nothing where they may be someone's own numbering. */
export function versionOfImage(image: string): Version | undefined {
  const [, name, major, minor] = image.match(/(?:^|\/)(redis|valkey)(?::v?(\d+)(?:\.(\d+))?[^/]*|[:@][^/]*)?$/) ?? [];
  if (!name || Number(major) < 5) return undefined;
  const product = name === 'valkey' ? 'Valkey' : 'Redis';
  return { product, major: Number(major ?? Infinity), minor: Number(minor ?? Infinity), label: image };
}

function isBefore({ major, minor }: Version, otherMajor: number, otherMinor = 0): boolean {
  return major < otherMajor || (major === otherMajor && minor < otherMinor);
}

/** The newest RDB format that it is known to share with other versions. */
function sharedRdbVersion(version: Version): number {
  if (version.product === 'Valkey') return 11;
  if (isBefore(version, 7, 2)) return 10;
  return isBefore(version, 7, 4) ? 11 : 12;
}

/** Whether `reader` can load a snapshot that `writer` has made. */
export function canLoadRdb(reader: Version, writer: Version): boolean {
  if (reader.product === writer.product && !isBefore(reader, writer.major, writer.minor)) return true;
  const writesShared = writer.product === 'Valkey' ? isBefore(writer, 9) : isBefore(writer, 8, 6);
  return writesShared && sharedRdbVersion(reader) >= sharedRdbVersion(writer);
}

export function tooOldError(version: Version): string | undefined {
  return isBefore(version, 7)
    ? `${version.label} is too old: an upgrade needs version 7 or later on both sides`
    : undefined;
}

export function versionError(from: Version, to: Version): string | undefined {
  const problem = tooOldError(from) ?? tooOldError(to);
  if (problem || canLoadRdb(to, from)) return problem;
  const cure =
    from.product === 'Redis' && to.product === 'Valkey'
      ? 'only Redis 7.2 and earlier can move to Valkey, so choose a Redis image'
      : `choose an image of ${from.product} ${from.major}.${from.minor} or later`;
  return `${to.label} cannot load the data of ${from.label}; ${cure}`;
}

export function oneWayWarning(older: string): string {
  return `${older} can neither apply newer commands nor load a newer snapshot, so such a write, or a restart of either side after the switch, ends the lossless rollback`;
}
