import type { DriverContext } from '../../driver.js';
import { LoginError, passwordFromSecret } from '../../login.js';
import type { PodConfig } from '../../pod-config.js';
import type { Connection } from './connection.js';
import { CommandError } from './connection.js';
import { directiveValues, envValues } from './directives.js';

export async function candidatePasswords(config: PodConfig, auth: DriverContext['auth']): Promise<string[]> {
  if (auth?.secretName) {
    const password = await passwordFromSecret(config, auth.secretName, auth.key);
    // A start script that reads it from a file drops the last newline.
    return [...new Set([password, password.replace(/\n+$/, '')])].filter(Boolean);
  }
  const paths = await envValues(config, 'PASSWORD_FILE');
  const found = [
    ...(await envValues(config, 'PASSWORD')),
    ...(await Promise.all(paths.map((path) => config.valueIn(path)))),
    await config.variable('REDISCLI_AUTH'),
    await config.variable('VALKEYCLI_AUTH'),
    ...(await directiveValues(config, 'requirepass')),
    ...(await envValues(config, 'ARGS', 'EXTRA_FLAGS')).map((flags) => flags.match(/--requirepass\s+(\S+)/)?.[1]),
  ];
  return [...new Set(found)].flatMap((password) => (password ? [password] : []));
}

export async function logIn(connection: Connection, config: PodConfig, auth: DriverContext['auth']): Promise<void> {
  // This goes first so that no password is sent in the clear to a port that turns out to speak TLS.
  const [greeting] = await connection.pipeline([['PING']]);
  const reply = greeting instanceof CommandError ? greeting.reply : '';
  if (reply.startsWith('DENIED'))
    throw new LoginError(`${connection.where} is in protected mode; give it a password, or set protected-mode no`);
  const isOpen = !reply.startsWith('NOAUTH');
  if (isOpen && !auth?.user && !auth?.secretName) return;

  const user = auth?.user ?? 'default';
  const candidates = await candidatePasswords(config, auth);
  // A user with `nopass` takes any.
  for (const password of candidates.length === 0 && auth?.user ? [''] : candidates) {
    const [answer] = await connection.pipeline([auth?.user ? ['AUTH', user, password] : ['AUTH', password]]);
    if (!(answer instanceof CommandError)) return;
  }
  if (isOpen && !auth?.user) return;
  const source = auth?.secretName ? `in secret/${auth.secretName}` : 'that its pod names';
  const cause =
    candidates.length > 0 ? `does not take the password ${source} for the user "${user}"` : 'needs a password';
  throw new LoginError(`${connection.where} ${cause}; name the Secret that holds it with --auth-secret`);
}
