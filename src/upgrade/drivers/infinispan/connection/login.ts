import type { DriverContext } from '../../driver.js';
import { type Login, passwordFromSecret } from '../../login.js';
import type { PodConfig } from '../../pod-config.js';

interface CliCommand {
  words: string[];
  option(...names: string[]): string | undefined;
}

/** The lines of a file for Infinispan's CLI. */
export function commandsInBatch(batch: string): CliCommand[] {
  return batch.split(/\r?\n/).map((line) => {
    const words = [...line.matchAll(/(?:"[^"]*"|'[^']*'|\S)+/g)].flatMap(([word]) => {
      const bare = word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2');
      return /^(--[\w-]+)=(.*)$/s.exec(bare)?.slice(1) ?? bare;
    });
    return { words, option: (...names) => words.find((_, i) => names.includes(words[i - 1] ?? '')) };
  });
}

/** The users that a file of CLI commands makes in the default realm. */
export function usersInBatch(batch: string): (Login & { groups: string[] })[] {
  return commandsInBatch(batch).flatMap(({ words, option }) => {
    const [noun, verb, user = '', password] = [...words.slice(0, 3), option('-p', '--password')];
    if (noun !== 'user' || verb !== 'create' || password === undefined || option('-f', '--users-file')) return [];
    return [{ user, password, groups: option('-g', '--groups')?.split(',') ?? [] }];
  });
}

/** None where the pod shows no users, as with a server that asks for none. */
export async function loginFor(config: PodConfig, auth: DriverContext['auth']): Promise<Login | undefined> {
  const [user, password, path] = await Promise.all(
    ['USER', 'PASS', 'IDENTITIES_BATCH'].map((name) => config.variable(name)),
  );
  const known = [
    ...(user && password ? [{ user, password, groups: ['admin'] }] : []),
    ...usersInBatch((path && (await config.file(path))) ?? ''),
  ];
  const found = auth?.user
    ? known.find((one) => one.user === auth.user)
    : (known.find(({ groups }) => groups.includes('admin')) ?? known[0]);
  if (!auth?.secretName) return found && { user: found.user, password: found.password };

  const given = await passwordFromSecret(config, auth.secretName, auth.key);
  const secret = await config.entries('Secret', auth.secretName);
  // The Helm chart's "username" may only monitor, so it comes last.
  return { user: auth.user ?? found?.user ?? secret.get('username') ?? 'admin', password: given };
}
