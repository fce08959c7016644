import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';

export type Files = ReturnType<typeof filesIn>;

/** kubectl reads YAML 1.1, where an unquoted `yes` or `on` is not a string. */
export function toYaml(objects: object[]): string {
  return objects.map((object) => stringify(object, { version: '1.1', aliasDuplicateObjects: false })).join('---\n');
}

/** Writes a test's files. Each function returns the path. */
export function filesIn(dir: string, kubeconfig: string) {
  let count = 0;

  function write(name: string, content: string | Uint8Array, mode = 0o600) {
    const path = join(dir, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode });
    return path;
  }

  return {
    dir,
    write,
    manifest: (...objects: object[]) => write(`manifest-${++count}.yaml`, toYaml(objects)),

    /** A copy of the sandbox's kubeconfig. `edit` gets the whole, and its only cluster, user and context. */
    kubeconfig(edit: (parts: Record<'config' | 'cluster' | 'user' | 'context', Record<string, unknown>>) => void) {
      const config = JSON.parse(readFileSync(kubeconfig, 'utf8'));
      const [{ cluster }, { user }, { context }] = [config.clusters[0], config.users[0], config.contexts[0]];
      edit({ config, cluster, user, context });
      return write(`kubeconfig-${++count}.yaml`, toYaml([config]));
    },
  };
}
