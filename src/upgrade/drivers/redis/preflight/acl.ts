import { CommandError, type Connection } from '../connection/connection.js';

/** Each with arguments enough for ACL DRYRUN, which checks their number. */
const NEEDED: Readonly<Record<string, string[]>> = {
  INFO: [],
  REPLICAOF: ['NO', 'ONE'],
  'CONFIG GET': ['save'],
  'CONFIG SET': ['save', ''],
  'CLIENT PAUSE': ['1'],
  'CLIENT UNPAUSE': [],
  'CLIENT LIST': [],
  'CLIENT KILL': ['ID', '1'],
  'CLIENT ID': [],
  'CLIENT SETNAME': ['name'],
  'COMMAND LIST': [],
  'ACL CAT': [],
  'ACL USERS': [],
  'ACL LIST': [],
  'ACL SETUSER': ['name'],
  'ACL DELUSER': ['name'],
};

/** The other side sends these, as a user of ours, so they need only exist. */
const FOR_REPLICATION: typeof NEEDED = { PING: [], AUTH: ['word'], REPLCONF: [], PSYNC: ['?', '-1'] };

export async function aclErrors(connection: Connection, user = 'default'): Promise<string[]> {
  const commands = Object.entries({ ...NEEDED, ...FOR_REPLICATION });
  const replies = await connection.pipeline(
    commands.map(([name, args]) => ['ACL', 'DRYRUN', user, ...name.split(' '), ...args]),
  );
  const [first] = replies;
  if (first instanceof CommandError && !/not found/.test(first.reply))
    return [`the user "${user}" needs the ACL command, among others of @admin: ${first.message}`];

  const names = commands.map(([name]) => name);
  const missing = names.filter((_, i) => replies[i] instanceof CommandError);
  const forbidden = names.filter((name, i) => name in NEEDED && !missing.includes(name) && replies[i] !== 'OK');
  const errors: string[] = [];
  if (missing.length > 0)
    errors.push(
      `${connection.where} has renamed or disabled ${missing.join(', ')}, which an upgrade needs; remove the rename-command`,
    );
  if (forbidden.length > 0) {
    const rules = forbidden.map((name) => `+${name.toLowerCase().replace(' ', '|')}`).join(' ');
    errors.push(
      `the user "${user}" may not run ${forbidden.join(', ')} on ${connection.where}; grant ${rules}, or log in as another`,
    );
  }
  return errors;
}
