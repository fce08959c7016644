import { randomUUID } from 'node:crypto';
import { accessSync, chownSync, constants, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { UnreachableError } from '../../errors.js';
import { codeOf, fileProblem, readText } from '../files.js';
import { type Entry, loadKubeconfig } from '../kubeconfig.js';

export interface Tokens {
  id: string | undefined;
  refresh: string | undefined;
}

export function tokensOf(user: Entry): Tokens {
  const config = user.fields.child('auth-provider').child('config');
  return { id: config.text('id-token'), refresh: config.text('refresh-token') };
}

/** The tokens that the user's file holds now, if it can be read. */
export async function readTokens({ name, file }: Entry): Promise<Tokens | undefined> {
  if (!file) return undefined;
  const config = await loadKubeconfig({ paths: [file] }, {}).catch(() => undefined);
  const user = config?.user.get(name);
  return user && tokensOf(user);
}

/** A refresh may spend the refresh token, so it must not start unless its successor can be kept. */
export function checkWritable({ file }: Entry): void {
  try {
    if (file) accessSync(file, constants.W_OK);
  } catch (error) {
    throw new UnreachableError(
      `new OIDC tokens are needed, but cannot be saved in ${file}: ${fileProblem(error)}`,
      false,
    );
  }
}

export async function saveTokens({ name, file }: Entry, tokens: Tokens): Promise<void> {
  if (!file) return;
  const yaml = await import('yaml');
  const lock = `${file}.lock`;
  const locked = await takeLock(lock);
  try {
    replaceFile(realpathSync(file), withTokens(yaml, readText('kubeconfig', file), name, tokens));
  } catch (error) {
    const cause = fileProblem(error) || 'it has changed';
    throw new UnreachableError(`the new OIDC tokens cannot be saved in ${file}: ${cause}`, false);
  } finally {
    if (locked) rmSync(lock, { force: true });
  }
}

/** kubectl's lock. One that stays is a leftover, and no reason to lose the only valid refresh token. */
async function takeLock(lock: string): Promise<boolean> {
  for (let tries = 0; tries < 20; tries++) {
    try {
      writeFileSync(lock, '', { flag: 'wx' });
      return true;
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') return false;
      await sleep(50);
    }
  }
  return false;
}

function withTokens(yaml: typeof import('yaml'), text: string, name: string, tokens: Tokens): string {
  let document: import('yaml').Document = yaml.parseDocument(text, { merge: true, uniqueKeys: false });
  const plain = document.toJS() as { users: { name?: string }[] };
  const path = ['users', plain.users.findIndex((user) => user?.name === name), 'user', 'auth-provider', 'config'];
  // Editing in place keeps comments, but cannot reach through an alias.
  if (!yaml.isMap(document.getIn(path))) document = new yaml.Document(JSON.parse(JSON.stringify(plain)));
  if (!yaml.isMap(document.getIn(path))) throw new Error('the user is gone');
  if (tokens.id) document.setIn([...path, 'id-token'], tokens.id);
  document.setIn([...path, 'refresh-token'], tokens.refresh);
  const isJson = text.trimStart().startsWith('{');
  const edited = isJson ? `${JSON.stringify(document.toJS(), null, 2)}\n` : document.toString({ lineWidth: 0 });
  return text.includes('\r\n') ? edited.replace(/\r?\n/g, '\r\n') : edited;
}

function replaceFile(file: string, text: string): void {
  const draft = `${file}.${randomUUID()}`;
  try {
    const { mode, uid, gid } = statSync(file);
    writeFileSync(draft, text, { mode, flag: 'wx', flush: true });
    chownSync(draft, uid, gid);
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
    // A file mounted into a container, or in someone else's folder, can be written but not replaced.
    if (!['EBUSY', 'EACCES', 'EPERM', 'EROFS'].includes(codeOf(error))) throw error;
    writeFileSync(file, text);
  }
}
