// A user's rules, as ACL LIST gives them. Each version has words of its own for the same rights.

export interface AclCatalog {
  /** The commands of each category, on the server that the rules are taken from. */
  categories: ReadonlyMap<string, string[]>;
  /** The commands of that server, and of the one that is to take the rules. A subcommand is `command|name`. */
  sourceCommands: ReadonlySet<string>;
  targetCommands: ReadonlySet<string>;
  targetCategories: ReadonlySet<string>;
}

/** Valkey 9.1 says this of every user, and any other server means it without saying. */
const EVERY_DATABASE = 'alldbs';

const isCommandRule = (rule: string) => /^[+-]/.test(rule);

/** The user's own rules, and then those of each selector. */
function selectorsOf(rules: readonly string[]): string[][] {
  return rules
    .join(' ')
    .split(/ (?=\()/)
    .map((group, i) => (i === 0 ? group : group.slice(1, -1)).split(' '));
}

/** A right to a command that does not exist is no right. A limit that cannot be put in other words stays, to be refused. */
function translateRule(rule: string, catalog: AclCatalog): string[] {
  if (rule === EVERY_DATABASE) return [];
  if (!isCommandRule(rule)) return [rule];
  const [sign, name] = [rule.slice(0, 1), rule.slice(1)];
  const isKnown = (command: string) => catalog.targetCommands.has(command);
  if (!name.startsWith('@')) {
    // `select|0` names no subcommand, but a first argument.
    const command = catalog.sourceCommands.has(name) ? name : name.replace(/\|.*/, '');
    return isKnown(command) ? [rule] : [];
  }
  if (name === '@all' || catalog.targetCategories.has(name.slice(1))) return [rule];
  return (catalog.categories.get(name.slice(1)) ?? []).filter(isKnown).map((command) => `${sign}${command}`);
}

/** Arguments for ACL SETUSER that give the same rights on the target. */
export function translateAclRules(rules: readonly string[], catalog: AclCatalog): string[] {
  return selectorsOf(rules).flatMap((group, i) => {
    const translated = group.flatMap((rule) => translateRule(rule, catalog));
    return i === 0 ? translated : [`(${translated.join(' ')})`];
  });
}

function allowedBy(rules: string[], { categories, sourceCommands, targetCommands }: AclCatalog): string[] {
  const all = [...sourceCommands];
  const allowed = new Set<string>();
  for (const rule of rules) {
    const name = rule.slice(1);
    const below = [...all, ...allowed].filter((command) => command.startsWith(`${name}|`));
    const named =
      name === '@all' ? [...all, ...allowed] : name[0] === '@' ? categories.get(name.slice(1)) : [name, ...below];
    for (const command of named ?? []) allowed[rule.startsWith('+') ? 'add' : 'delete'](command);
  }
  const containers = new Set(all.flatMap((command) => command.match(/^.*(?=\|)/) ?? []));
  const isShared = (name: string) => {
    const [command = '', argument] = name.split('|');
    const known = argument === undefined || containers.has(command) ? name : command;
    return sourceCommands.has(known) && targetCommands.has(known);
  };
  return [...allowed].filter((command) => isShared(command) && !containers.has(command));
}

/** Whether two users have the same logins, keys and channels, and may run the same of the commands that both servers know. */
export function haveSamePermissions(one: readonly string[], other: readonly string[], catalog: AclCatalog): boolean {
  const isSignificant = (rule: string) =>
    !isCommandRule(rule) && ![EVERY_DATABASE, 'sanitize-payload', 'resetchannels'].includes(rule);
  const normalize = (rules: readonly string[]) =>
    selectorsOf(rules)
      .map((group) =>
        [...group.filter(isSignificant), ...allowedBy(group.filter(isCommandRule), catalog)].sort().join(' '),
      )
      .join('\n');
  return one.join(' ') === other.join(' ') || normalize(one) === normalize(other);
}
