import type { APIResourceList } from 'kubernetes-types/meta/v1.js';
import type { Client } from './client.js';
import { hasCode } from './errors.js';
import { KNOWN, type Resource, versionPath } from './resources.js';

/** Finds where the API server serves a kind. It asks once for each API version, and again for a kind that it lacked. */
export class Discovery {
  readonly #versions = new Map<string, Promise<Resource[]>>();

  constructor(private readonly client: Client) {}

  async find(apiVersion: string, kind: string): Promise<Resource | undefined> {
    const isIt = (resource: Resource) => resource.apiVersion === apiVersion && resource.kind === kind;
    const known = Object.values(KNOWN).find(isIt);
    if (known) return known;
    const resources = this.#versions.get(apiVersion) ?? this.#read(apiVersion);
    this.#versions.set(apiVersion, resources);
    const found = (await resources).find(isIt);
    if (!found) this.#versions.delete(apiVersion);
    return found;
  }

  async #read(apiVersion: string): Promise<Resource[]> {
    try {
      const { resources = [] } = await this.client.request<APIResourceList>({ path: versionPath(apiVersion) });
      return resources
        .filter(({ name }) => !name.includes('/'))
        .map(({ name, kind, namespaced }) => ({ apiVersion, kind, plural: name, namespaced }));
    } catch (error) {
      if (hasCode(error, 404)) return [];
      throw error;
    }
  }
}
