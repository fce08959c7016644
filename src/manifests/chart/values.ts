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
/** These hold the name of a Secret, or a switch. */
const NAMES_A_SECRET = /^existing|^use[A-Z]|([pP]ull|[tT]ls|TLS|[cC]ert)Secret$/;
/** Maps in which any value may be secret, but for the fields that say where one is. */
const HOLDS_SECRETS = {
  map: /^(secrets|credentials|secretEnv|secretData|stringData)$/i,
  except: /(name|key|path|type)$/i,
};

function isSecretKey(key: string): boolean {
  return SECRET_KEY.test(key) && !NAMES_A_SECRET.test(key);
}

function secretsIn(value: unknown, key: string, parent: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => secretsIn(item, key, parent));
  // An entry of `env` has its key in a field.
  if (isMap(value))
    return Object.entries(value).flatMap(([field, inner]) =>
      secretsIn(inner, field === 'value' ? String(value.name ?? key) : field, key),
    );
  if (!value) return [];
  const isSecret = isSecretKey(key) || (HOLDS_SECRETS.map.test(parent) && !HOLDS_SECRETS.except.test(key));
  return isSecret ? [String(value)] : (String(value).match(/(?<=:\/\/[^\s:/@]{0,200}:)[^\s/@]+(?=@)/g) ?? []);
}

/** The values whose keys say that they are secret, and the passwords in URLs. They come encoded, as in a Secret. */
export function secretValuesIn(values: unknown): string[] {
  return secretsIn(values, '', '').map((text) => Buffer.from(text).toString('base64'));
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
