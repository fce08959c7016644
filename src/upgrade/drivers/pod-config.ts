import { posix } from 'node:path';
import type { ConfigMap, Container, EnvVar, KeyToPath, Pod, Secret, Volume } from 'kubernetes-types/core/v1.js';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { KNOWN } from '../../kube/resources.js';
import { EngineError } from './driver.js';

type Kind = 'Secret' | 'ConfigMap';
type Entries<Value = string> = ReadonlyMap<string, Value>;

interface FileSource {
  kind: Kind;
  name: string | undefined;
  items: KeyToPath[] | undefined;
}

const REFERENCE = /\$\$|\$\(([^)]+)\)/g;

function sourcesOf({ secret, configMap, projected }: Volume): FileSource[] {
  const parts = projected?.sources ?? [{ configMap, secret: secret && { ...secret, name: secret.secretName } }];
  return parts.flatMap(({ secret, configMap }): FileSource[] => {
    if (secret) return [{ kind: 'Secret', name: secret.name, items: secret.items }];
    return configMap ? [{ kind: 'ConfigMap', name: configMap.name, items: configMap.items }] : [];
  });
}

function decoded(data: Record<string, string> = {}, encoding: BufferEncoding = 'base64'): [string, Buffer][] {
  return Object.entries(data).map(([key, value]) => [key, Buffer.from(value, encoding)]);
}

function asText(entries: Entries<Buffer>): Entries {
  return new Map([...entries].map(([key, bytes]) => [key, bytes.toString()]));
}

/**
 * What a container is given, worked out as the kubelet does from the Secrets and ConfigMaps as they are now. Each is
 * read once, and only when needed. What the image or a script adds cannot be seen.
 */
export class PodConfig {
  readonly #objects = new Map<string, Promise<Entries<Buffer>>>();

  constructor(
    private readonly client: Client,
    private readonly namespace: string,
    private readonly pod: Pod,
    readonly container: Container,
  ) {}

  variable(name: string): Promise<string | undefined> {
    return this.#lookUp(name, this.container.env ?? []);
  }

  /** The command and its arguments. */
  commandLine(): Promise<string[]> {
    const { command = [], args = [], env = [] } = this.container;
    return Promise.all([...command, ...args].map((word) => this.#expand(word, env)));
  }

  /** The text of each file that comes from a Secret or ConfigMap, by its path in the container. */
  async files(): Promise<Entries> {
    return asText(await this.binaryFiles());
  }

  async binaryFiles(): Promise<Entries<Buffer>> {
    const files = new Map<string, Buffer>();
    // A mount further down covers what is above it.
    const mounts = (this.container.volumeMounts ?? []).toSorted((a, b) => a.mountPath.length - b.mountPath.length);
    for (const { name, mountPath, subPath, subPathExpr = '' } of mounts) {
      const volume = this.pod.spec?.volumes?.find((candidate) => candidate.name === name);
      for (const source of volume ? sourcesOf(volume) : []) {
        const part = subPath ?? (await this.#expand(subPathExpr, this.container.env ?? []));
        const entries = await this.#bytesOf(source.kind, source.name);
        for (const { key, path } of source.items ?? [...entries.keys()].map((key) => ({ key, path: key }))) {
          const [bytes, below] = [entries.get(key), posix.relative(`/${part}`, `/${path}`)];
          if (bytes && below.split('/')[0] !== '..') files.set(posix.resolve('/', mountPath, below), bytes);
        }
      }
    }
    return files;
  }

  async file(path: string): Promise<string | undefined> {
    return (await this.files()).get(posix.resolve('/', this.container.workingDir ?? '', path));
  }

  /** A file's text as `$(cat FILE)` gives it, which drops the last line ends. */
  async valueIn(path: string): Promise<string | undefined> {
    return (await this.file(path))?.replace(/\n+$/, '');
  }

  /** Empty for an object that does not exist, as an optional one may not. */
  async entries(kind: Kind, name: string | undefined): Promise<Entries> {
    return asText(await this.#bytesOf(kind, name));
  }

  #bytesOf(kind: Kind, name = ''): Promise<Entries<Buffer>> {
    const key = `${kind}/${name}`;
    const entries = this.#objects.get(key) ?? this.#read(kind, name);
    this.#objects.set(key, entries);
    return entries;
  }

  async #read(kind: Kind, name: string): Promise<Entries<Buffer>> {
    const address = { resource: KNOWN[kind], namespace: this.namespace, name };
    try {
      if (kind === 'Secret') return new Map(decoded((await this.client.get<Secret>(address))?.data));
      const found = await this.client.get<ConfigMap>(address);
      return new Map([...decoded(found?.data, 'utf8'), ...decoded(found?.binaryData)]);
    } catch (error) {
      if (hasCode(error, 403)) throw new EngineError(`cannot read ${kind.toLowerCase()}/${name}: ${error.message}`);
      throw error;
    }
  }

  /** The last definition wins, and may refer only to those before it. */
  async #lookUp(name: string, defined: EnvVar[]): Promise<string | undefined> {
    const index = defined.findLastIndex((variable) => variable.name === name);
    const variable = defined[index];
    if (variable) {
      const earlier = defined.slice(0, index);
      if (!variable.valueFrom) return this.#expand(variable.value ?? '', earlier);
      return (await this.#referred(variable.valueFrom)) ?? this.#lookUp(name, earlier);
    }
    for (const { prefix = '', secretRef, configMapRef } of (this.container.envFrom ?? []).toReversed()) {
      if (!name.startsWith(prefix)) continue;
      const entries = await this.entries(secretRef ? 'Secret' : 'ConfigMap', (secretRef ?? configMapRef)?.name);
      const value = entries.get(name.slice(prefix.length));
      if (value !== undefined) return value;
    }
    return undefined;
  }

  async #referred(source: NonNullable<EnvVar['valueFrom']>): Promise<string | undefined> {
    const { secretKeyRef, configMapKeyRef, fieldRef } = source;
    if (secretKeyRef) return (await this.entries('Secret', secretKeyRef.name)).get(secretKeyRef.key);
    if (configMapKeyRef) return (await this.entries('ConfigMap', configMapKeyRef.name)).get(configMapKeyRef.key);
    const { metadata, status } = this.pod;
    const [, map, key = ''] = fieldRef?.fieldPath.match(/^metadata\.(labels|annotations)\['(.+)'\]$/) ?? [];
    if (map === 'labels' || map === 'annotations') return metadata?.[map]?.[key];
    const fields: Record<string, string | undefined> = {
      'metadata.name': metadata?.name,
      'metadata.namespace': this.namespace,
      'status.podIP': status?.podIP,
    };
    return fields[fieldRef?.fieldPath ?? ''];
  }

  async #expand(text: string, defined: EnvVar[]): Promise<string> {
    const values = new Map<string, string | undefined>();
    for (const [, name] of text.matchAll(REFERENCE)) if (name) values.set(name, await this.#lookUp(name, defined));
    return text.replace(REFERENCE, (whole, name?: string) => (name ? (values.get(name) ?? whole) : '$'));
  }
}
