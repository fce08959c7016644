import type { APIGroupList, APIResourceList } from 'kubernetes-types/meta/v1.js';
import type { Client } from './client.js';
import { hasCode } from './errors.js';
import { KNOWN, type Resource, versionPath } from './resources.js';

interface Served {
  resource: Resource;
  hasStatus: boolean;
  /** What kubectl takes for it, in lower case. */
  names: string[];
}

/** Finds where the API server serves a kind. It asks once for each API version, and again for a kind that it lacked. */
export class Discovery {
  readonly #versions = new Map<string, Promise<Served[]>>();

  constructor(private readonly client: Client) {}

  async find(apiVersion: string, kind: string): Promise<Resource | undefined> {
    const known = Object.values(KNOWN).find((one) => one.apiVersion === apiVersion && one.kind === kind);
    return known ?? (await this.#served(apiVersion, kind))?.resource;
  }

  /** Whether its objects have the subresource through which controllers report. */
  async hasStatus({ apiVersion, kind }: Resource): Promise<boolean> {
    return (await this.#served(apiVersion, kind))?.hasStatus ?? false;
  }

  /** By a word as kubectl takes it: a kind, its plural or its short name, perhaps with its group. */
  async findByName(word: string): Promise<Resource | undefined> {
    const [name = '', ...rest] = word.toLowerCase().split('.');
    const qualifier = rest.join('.');
    const { groups } = await this.client.request<APIGroupList>({ path: '/apis' });
    const versions = groups.flatMap(({ name: group, versions, preferredVersion }) =>
      [preferredVersion ?? [], versions]
        .flat()
        .filter(({ version }) =>
          [group, `${version}.${group}`].some((one) => `${one}.`.startsWith(qualifier && `${qualifier}.`)),
        )
        .map(({ groupVersion }) => groupVersion),
    );
    // One aggregated API that is down must not hide the other kinds.
    const hasty = new Discovery(this.client.with({ retryTimeout: 0 }));
    const lists = await Promise.all(
      [...new Set([...(qualifier ? [] : ['v1']), ...versions])].map((version) => hasty.#read(version).catch(() => [])),
    );
    return lists.flat().find(({ names }) => names.includes(name))?.resource;
  }

  async #served(apiVersion: string, kind: string): Promise<Served | undefined> {
    const resources = this.#versions.get(apiVersion) ?? this.#read(apiVersion);
    this.#versions.set(apiVersion, resources);
    const found = (await resources).find(({ resource }) => resource.kind === kind);
    if (!found) this.#versions.delete(apiVersion);
    return found;
  }

  async #read(apiVersion: string): Promise<Served[]> {
    try {
      const { resources = [] } = await this.client.request<APIResourceList>({ path: versionPath(apiVersion) });
      return (
        resources
          .filter(({ name }) => !name.includes('/'))
          // OpenShift lists a Template also as processedtemplates, which can only be created.
          .toSorted((a, b) => Number(b.verbs?.includes('patch') ?? 0) - Number(a.verbs?.includes('patch') ?? 0))
          .map(({ name, kind, namespaced, singularName, shortNames = [] }) => ({
            resource: { apiVersion, kind, plural: name, namespaced },
            hasStatus: resources.some((one) => one.name === `${name}/status`),
            names: [name, kind.toLowerCase(), singularName, ...shortNames],
          }))
      );
    } catch (error) {
      if (hasCode(error, 404)) return [];
      throw error;
    }
  }
}
