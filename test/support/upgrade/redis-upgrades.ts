import { beforeAll } from 'vitest';
import { findSandbox } from '../../../sandbox/index.js';

/** The first time, a server has to be downloaded. */
export function needsImages(...images: string[]) {
  beforeAll(() => findSandbox().load(...images), 600_000);
}

export const start = (image: string, name = 'cache') =>
  `upgrade start statefulset/${name} --driver redis --image ${image} --stable-for 1s`;

/** Every setting and user of a server. `cli` is from `cliIn`. */
export async function setupOf(cli: (...words: string[]) => Promise<string>) {
  const [settings, users] = await Promise.all([cli('-3', '--json', 'config', 'get', '*'), cli('acl', 'list')]);
  return { ...JSON.parse(settings), users };
}
