import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { Client } from './client.js';
import { exportKubeconfig } from './connection/export.js';
import { InvalidError, messageOf } from './errors.js';

/** Gives a child process variables that lead its kubectl or Helm to our cluster, and the folder that they point into. */
export async function withKubeconfig<T>(
  { destination }: Client,
  work: (env: NodeJS.ProcessEnv, folder: string) => Promise<T>,
): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'rollwright-')).catch((error: unknown) => {
    throw new InvalidError(`there is no place for a temporary kubeconfig; set TMPDIR to one: ${messageOf(error)}`);
  });
  try {
    const file = join(folder, 'kubeconfig');
    await writeFile(file, exportKubeconfig(destination), { mode: 0o600 });
    return await work(
      { KUBECONFIG: [file, ...destination.files].join(delimiter), HELM_KUBECONTEXT: undefined },
      folder,
    );
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
