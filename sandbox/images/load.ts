import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { chmod, copyFile, mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { enter } from '../node-process.js';
import { debianProgram } from '../programs.js';
import { run } from '../run.js';
import type { Settings } from '../settings.js';
import { recipeFor } from './recipes.js';

// With these the same files give the same digest, so loading an image again changes nothing.
const REPRODUCIBLE = ['--sort=name', '--mtime=@0', '--owner=0', '--group=0', '--numeric-owner'];

/** Builds images from their recipes and hands them to the node's containerd. */
export async function loadImages(settings: Settings, images: string[], signal?: AbortSignal): Promise<void> {
  for (const image of images) recipeFor(image);
  for (const image of images) {
    const work = await mkdtemp(join(tmpdir(), 'rollwright-image-'));
    try {
      const stdinFile = await buildArchive(settings, image, work);
      const ctr = ['/run/debian/usr/bin/ctr', '--namespace', 'k8s.io', 'images', 'import', '-'];
      await run(enter(settings, 'files', ctr), { stdinFile, signal });
    } finally {
      await rm(work, { recursive: true, force: true });
    }
  }
}

/** Writes the image in the format of `docker save`. */
async function buildArchive(settings: Settings, image: string, work: string): Promise<string> {
  const { recipe, tag } = recipeFor(image);
  const root = join(work, 'root');
  await writeBase(root, debianProgram(settings, 'busybox'));
  const { command, entrypoint, user, env, workingDir } = await recipe.build({ tag, root, cache: settings.cache });
  await run(['tar', '--create', '--file=layer.tar', ...REPRODUCIBLE, '--directory=root', '.'], { cwd: work });

  const digest = createHash('sha256');
  for await (const chunk of createReadStream(join(work, 'layer.tar'))) digest.update(chunk);
  const config = {
    os: 'linux',
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    config: {
      Entrypoint: entrypoint,
      Cmd: command,
      User: user,
      Env: Object.entries({ PATH: '/bin', ...env }).map(([name, value]) => `${name}=${value}`),
      WorkingDir: workingDir ?? '/data',
    },
    rootfs: { type: 'layers', diff_ids: [`sha256:${digest.digest('hex')}`] },
  };
  const manifest = [{ Config: 'config.json', RepoTags: [image], Layers: ['layer.tar'] }];
  await writeFile(join(work, 'config.json'), JSON.stringify(config));
  await writeFile(join(work, 'manifest.json'), JSON.stringify(manifest));
  await run(['tar', '--create', '--file=image.tar', 'manifest.json', 'config.json', 'layer.tar'], { cwd: work });
  return join(work, 'image.tar');
}

async function writeBase(root: string, busybox: string): Promise<void> {
  for (const folder of ['bin', 'data', 'etc', 'tmp']) await mkdir(join(root, folder), { recursive: true });
  await chmod(join(root, 'tmp'), 0o1777);
  await writeFile(join(root, 'etc/passwd'), 'root:x:0:0::/:/bin/sh\n');
  await copyFile(busybox, join(root, 'bin/busybox'));
  for (const applet of (await run([busybox, '--list'])).trim().split('\n')) {
    if (applet !== 'busybox') await symlink('busybox', join(root, 'bin', applet));
  }
}
