import type { DriverContext } from '../../driver.js';
import { type Login, passwordFromSecret } from '../../login.js';
import type { PodConfig } from '../../pod-config.js';
import { imageVariable } from './container.js';

export async function loginFor(config: PodConfig, auth: DriverContext['auth']): Promise<Login> {
  // In Bitnami's image, POSTGRES_USER is an ordinary role, and the superuser has a password of its own.
  const superuser = await imageVariable(config, 'POSTGRES_PASSWORD');
  const user = auth?.user ?? (superuser ? undefined : await imageVariable(config, 'USER', 'USERNAME')) ?? 'postgres';
  if (!auth?.secretName) return { user, password: superuser ?? (await imageVariable(config, 'PASSWORD')) ?? '' };
  return { user, password: await passwordFromSecret(config, auth.secretName, auth.key) };
}
