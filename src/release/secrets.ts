import { isMap } from '../base/json.js';
import type { Redactor } from '../base/redaction.js';
import { MASK } from '../base/redaction.js';
import { InvalidError } from '../kube/errors.js';
import { groupKind } from '../kube/identity.js';
import type { Unstructured } from '../kube/objects.js';
import type { Manifest } from '../manifests/read.js';
import type { JournalEntry } from './journal/format.js';

const BASE64 = /^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;

export function isSecret(object: Unstructured | null | undefined): object is Unstructured {
  return Boolean(object) && groupKind(object as Unstructured) === '/Secret';
}

function isBase64(text: string): boolean {
  const bare = text.replace(/[\r\n]/g, '');
  return bare.length % 4 === 0 && !/[^A-Za-z0-9+/]/.test(bare.slice(0, -4)) && BASE64.test(bare.slice(-4));
}

/** The API server's own complaint would quote the value, so these are checked here. */
function textsOf(manifest: Manifest, field: 'data' | 'stringData'): [string, string][] {
  const { [field]: map, metadata } = manifest.object;
  const refuse = (path: string, problem: string) =>
    new InvalidError(`${manifest.locate(path)}: secret/${metadata.name}: ${path} ${problem}`);
  if (map === undefined || map === null) return [];
  if (!isMap(map)) throw refuse(field, 'must be a map of keys to text');
  return Object.entries(map).map(([key, value]) => {
    const text = value ?? '';
    if (typeof text !== 'string') throw refuse(`${field}.${key}`, 'must be text; put it in quotes');
    if (field === 'data' && !isBase64(text))
      throw refuse(`data.${key}`, 'is not base64; encode it, or move it to stringData');
    return [key, field === 'data' ? text.replace(/[\r\n]/g, '') : Buffer.from(text).toString('base64')];
  });
}

/** `stringData` is never stored, so a key that was applied under it could not be dropped again. */
export function withDataOnly(manifest: Manifest): Unstructured {
  const { stringData: _, data: __, ...rest } = manifest.object;
  const entries = [...textsOf(manifest, 'data'), ...textsOf(manifest, 'stringData')];
  return entries.length > 0 ? { ...rest, data: Object.fromEntries(entries) } : rest;
}

/** For a complaint about these very Secrets, where a value of any length, however ordinary, is likely to be quoted. */
export function withoutValues(complaint: string, secrets: readonly (Unstructured | undefined)[]): string {
  const values = encodedValuesOf(secrets)
    .map((encoded) => Buffer.from(encoded, 'base64').toString().trim())
    .filter((value) => value !== '' && value.length <= complaint.length)
    .sort((a, b) => b.length - a.length);
  const asWord = (value: string) =>
    new RegExp(`(?<![\\w./-])${value.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}(?![\\w/-])`, 'g');
  return values.reduce(
    (rest, value) => rest.replace(asWord(value), MASK),
    complaint.replace(/(data\S*: Invalid value: )"(?:[^"\\]|\\.)*"/g, `$1${MASK}`),
  );
}

export function encodedValuesOf(objects: readonly (Unstructured | null | undefined)[]): string[] {
  return objects.filter(isSecret).flatMap(({ data }) => Object.values(isMap(data) ? data : {}).map(String));
}

export function redactEntries(redactor: Redactor, entries: readonly JournalEntry[]): void {
  redactor.allow(entries.map(({ address }) => address.name));
  redactor.add(encodedValuesOf(entries.flatMap(({ before, after }) => [before, after])));
}
