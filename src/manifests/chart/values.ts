import { isMap } from '../../base/json.js';
import { MAX_BYTES } from '../limits.js';
import { parseValues } from '../parse.js';
import { readBytes } from '../sources/files.js';
import { collect } from '../sources/stream.js';

/** A chart, and its values as `helm upgrade` takes them. */
export interface ChartOptions {
  /** A folder, a `.tgz`, `REPO/NAME`, a URL or an `oci://` reference. With `repo`, a name in that repository. */
  chart?: string | undefined;
  chartVersion?: string | undefined;
  repo?: string | undefined;
  /** For an OCI registry without TLS. */
  plainHttp?: boolean | undefined;
  /** Files or URLs of values, or `-` for standard input. */
  values?: readonly string[] | undefined;
  /** Each as Helm's flag of that name takes it, such as `image.tag=2`. */
  set?: readonly string[] | undefined;
  setString?: readonly string[] | undefined;
  setFile?: readonly string[] | undefined;
  setJson?: readonly string[] | undefined;
  reuseValues?: boolean | undefined;
}

/** By the name that the user gave. Helm runs more than once, and a pipe can be read only once. */
export type ValuesFiles = ReadonlyMap<string, Buffer>;

export async function readValuesFiles({ values = [] }: ChartOptions, signal: AbortSignal): Promise<ValuesFiles> {
  const files = new Map<string, Buffer>();
  for (const name of new Set(values.filter((one) => !/^\w+:\/\//.test(one))))
    files.set(
      name,
      await (name === '-' ? collect(process.stdin, 'stdin', MAX_BYTES, signal) : readBytes(name, MAX_BYTES, signal)),
    );
  return files;
}

const SECRET_KEY =
  /pass(word|wd|phrase)?$|secret$|token$|(api|access|private|secret|license|encryption|signing)[-_]?key(id)?$|credentials?$|^(dsn|cookie)$/i;
/** These hold the name of a Secret. */
const NAMES_A_SECRET = /^existing|^use|(pull|tls|cert)Secret$/i;

function isSecretKey(key: string): boolean {
  return SECRET_KEY.test(key) && !NAMES_A_SECRET.test(key);
}

/** The values whose keys say that they are secret, wherever the chart puts them. */
export function secretValuesIn(value: unknown, key = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => secretValuesIn(item, key));
  if (!isMap(value)) return value && isSecretKey(key) ? [Buffer.from(String(value)).toString('base64')] : [];
  // An entry of `env` has its key in a field.
  return Object.entries(value).flatMap(([field, inner]) =>
    secretValuesIn(inner, field === 'value' ? String(value.name ?? key) : field),
  );
}

/** Those among the flags and files, before Helm has had the chance to quote one in an error. Throws for a file that is not YAML. */
export function secretValuesOf({ set = [], setString = [], setJson = [] }: ChartOptions, files: ValuesFiles): string[] {
  const inFiles = [...files].flatMap(([name, bytes]) => [...parseValues(bytes, (line) => `${name}:${line}`, true)]);
  const pairs = [...set, ...setString, ...setJson].flatMap((text) => [
    ...text.matchAll(/([\w-]+)"?[=:]\s*"?((?:\\.|[^,"{])+)/g),
  ]);
  return secretValuesIn([
    ...inFiles,
    ...pairs.map(([, key = '', value = '']) => ({ [key]: value.replace(/\\(.)/g, '$1') })),
  ]);
}

/** `paths` has, for the name of a values file, where Helm finds it. */
export function chartFlags(options: ChartOptions, paths: ReadonlyMap<string, string>): string[] {
  const { chartVersion, repo, plainHttp, values = [], set, setString, setFile, setJson } = options;
  const flags = {
    version: [chartVersion ?? []].flat(),
    repo: [repo ?? []].flat(),
    'plain-http': plainHttp ? ['true'] : [],
    values: values.map((name) => paths.get(name) ?? name),
    ...{ set, 'set-string': setString, 'set-file': setFile, 'set-json': setJson },
  };
  return Object.entries(flags).flatMap(([flag, texts = []]) => texts.map((text) => `--${flag}=${text}`));
}
