import { mkdir, readFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SandboxError } from '../errors.js';
import { run } from '../run.js';
import { addPrograms } from './conda-programs.js';

const PROJECT = fileURLToPath(new URL('../..', import.meta.url));

/** What the Dockerfile builds, with this machine's Node. How it starts is read from there, so the two cannot drift. */
export async function buildOperator(root: string) {
  const dockerfile = await readFile(join(PROJECT, 'Dockerfile'), 'utf8');
  const instruction = (name: string) => {
    const value = new RegExp(`^${name} (.+)$`, 'm').exec(dockerfile)?.[1];
    if (!value) throw new SandboxError(`the Dockerfile has no ${name}`);
    return value;
  };
  await addPrograms(root, dirname(dirname(process.execPath)), [basename(process.execPath)]);
  await mkdir(join(root, 'app'));
  await run([process.execPath, '--import', 'tsx', 'scripts/build.ts', join(root, 'app/dist')], { cwd: PROJECT });
  return {
    entrypoint: JSON.parse(instruction('ENTRYPOINT')) as string[],
    command: JSON.parse(instruction('CMD')) as string[],
    user: instruction('USER'),
  };
}
