import { EngineError } from './driver.js';
import type { PodConfig } from './pod-config.js';

export interface Login {
  user: string;
  password: string;
}

/** No way of reaching the server would get us in. */
export class LoginError extends EngineError {}

/** The password that `--auth-secret` names. */
export async function passwordFromSecret(config: PodConfig, secretName: string, key = 'password'): Promise<string> {
  const password = (await config.entries('Secret', secretName)).get(key);
  if (password !== undefined) return password;
  throw new LoginError(`secret/${secretName} does not exist, or has no key "${key}"`);
}
