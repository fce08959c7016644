import { sameJson } from '../../../../base/equality.js';
import type { DriverFindings } from '../../driver.js';
import { applySettings, readSettings } from '../connection/config.js';
import { type CommandArgs, CommandError, textsOf } from '../connection/connection.js';
import type { Server } from '../connection/server.js';
import { REPLICATION_USER } from '../replication/overrides.js';
import { type AclCatalog, haveSamePermissions, translateAclRules } from './acl-rules.js';
import type { Configuration } from './baseline.js';
import { declaredSetting, declaredUser } from './declared.js';

// Replication carries no users. Clients log in as the side that serves has them, so the other side gets those, except
// where the two sides' files differ.

async function readAclCatalog(from: Server, to: Server): Promise<AclCatalog> {
  const [names = [], known] = await Promise.all(
    [from, to].map(async ({ connection }) => textsOf(await connection.send('ACL', 'CAT'))),
  );
  const lists = await from.connection.pipelineOrThrow(names.map((name) => ['ACL', 'CAT', name]));
  return {
    categories: new Map(names.map((name, i) => [name, textsOf(lists[i]).map((command) => command.toLowerCase())])),
    sourceCommands: from.commands.known,
    targetCommands: to.commands.known,
    targetCategories: new Set(known),
  };
}

async function compareDeclaredUser(name: string, from: Server, to: Server): Promise<'differ' | 'agree' | 'silent'> {
  const [theirs, own] = await Promise.all([declaredUser(from.config, name), declaredUser(to.config, name)]);
  if (theirs !== own) return 'differ';
  return own ? 'agree' : 'silent';
}

const passwordsIn = (rules: string[]) => rules.filter((rule) => rule.startsWith('#'));

/**
 * Where the server keeps its users in a file that it may write, they outlast a restart, as they did on the other side.
 * Ours must not. No one follows this side now, and the next rehearsal makes it again.
 */
async function saveUsers({ connection }: Server): Promise<void> {
  await connection.send('ACL', 'DELUSER', REPLICATION_USER);
  await connection.pipeline([['ACL', 'SAVE']]);
}

/** Updates `to.users` too. With `onlyAdds`, `from` has forgotten what was set on it, and overrules nothing. */
export async function copyUsers(
  from: Configuration,
  to: Configuration,
  { isRollback, onlyAdds }: { isRollback: boolean; onlyAdds: boolean },
): Promise<Pick<DriverFindings, 'errors' | 'warnings'>> {
  const { connection } = to.server;
  const source = from.server.connection.where;
  const catalog = await readAclCatalog(from.server, to.server);
  const result = { errors: [] as string[], warnings: [] as string[] };
  let hasChanged = false;
  async function change(name: string, command: CommandArgs, outcome: string): Promise<boolean> {
    const [reply] = await connection.pipeline([command]);
    if (reply instanceof CommandError) {
      result.errors.push(
        `the ACL user "${name}" cannot be copied, so change or delete it on ${source}: ${reply.message}`,
      );
      return false;
    }
    result.warnings.push(`the ACL user "${name}" ${outcome}; change the configuration too, or a restart may undo that`);
    hasChanged = true;
    return true;
  }

  for (const [name, rules] of from.users) {
    const own = to.users.get(name);
    if (own && (onlyAdds || haveSamePermissions(rules, own, catalog))) continue;
    const files = await compareDeclaredUser(name, from.server, to.server);
    if (!own && !isRollback && files === 'differ') {
      result.warnings.push(
        `the ACL user "${name}" is not in the configuration of ${connection.where}, and is left out`,
      );
      continue;
    }
    if (!own || files !== 'differ') {
      const command: CommandArgs = ['ACL', 'SETUSER', name, 'reset', ...translateAclRules(rules, catalog)];
      if (await change(name, command, `was copied to ${connection.where}`)) to.users.set(name, rules);
      continue;
    }
    result.warnings.push(`the ACL user "${name}" has other passwords or rights on ${connection.where}, and keeps them`);
    // Some clients may have moved on to the new password, and others may be the reason for going back.
    const added = passwordsIn(rules).filter((password) => !own.includes(password));
    if (isRollback && added.length > 0 && !own.includes('nopass'))
      await change(
        name,
        ['ACL', 'SETUSER', name, ...added],
        `on ${connection.where} takes the passwords of ${source} too`,
      );
  }

  for (const name of [...to.users.keys()].filter((name) => !from.users.has(name) && !onlyAdds)) {
    const files = await compareDeclaredUser(name, from.server, to.server);
    const wasDeleted = from.before && to.before ? from.before.users.includes(name) : files === 'agree';
    if (wasDeleted) {
      const outcome = `was deleted on ${connection.where}, as on ${source}`;
      if (await change(name, ['ACL', 'DELUSER', name], outcome)) to.users.delete(name);
    } else if (files !== 'differ') {
      result.warnings.push(`${connection.where} has the ACL user "${name}", and ${source} has not`);
    }
  }
  if (hasChanged) await saveUsers(to.server);
  return result;
}

/** A replica needs the password that its primary has been given. */
export async function copyMasterAuth(from: Server, to: Server): Promise<void> {
  const loginOf = ({ connection }: Server) => readSettings(connection, 'masteruser', 'masterauth');
  const [login, present] = await Promise.all([loginOf(from), loginOf(to)]);
  if (!login.masterauth || sameJson(login, present)) return;
  const [theirs, own] = await Promise.all([from, to].map(({ config }) => declaredSetting(config, 'masterauth')));
  if (theirs === own && (await compareDeclaredUser(login.masteruser || 'default', from, to)) !== 'differ')
    await applySettings(to.connection, login);
}
