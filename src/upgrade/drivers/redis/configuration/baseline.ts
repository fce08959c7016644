import { shortHash } from '../../../names.js';
import type { DriverState } from '../../driver.js';
import type { Settings } from '../connection/config.js';
import { readSettings } from '../connection/config.js';
import { textsOf } from '../connection/connection.js';
import { infoOf, type Server } from '../connection/server.js';
import { REPLICATION_USER } from '../replication/overrides.js';
import { versionOf } from '../versions.js';
import { isAlias } from './declared.js';
import { defaultsOf } from './defaults.js';

/** What the Upgrade's status keeps of a pod as we last left it, so that a later change can be told. */
interface Baseline {
  runId: string;
  /** A hash of each setting that does not have its default. */
  settings: Record<string, string>;
  users: string[];
}

/** A server's settings and users just now. */
export interface Configuration {
  server: Server;
  runId: string;
  /** Those that may be copied. Each class of `client-output-buffer-limit` is one, with the class in its name. */
  settings: Record<string, string>;
  defaults: Settings;
  users: Map<string, string[]>;
  /** None the first time, or after a restart. */
  before: Baseline | undefined;
  hasRestarted: boolean;
}

/** What names a pod's own addresses and files or its place in replication, and whatever may be a secret. */
const NOT_COPIED =
  /^(bind|(port|dir|replicaof|slaveof|availability-zone)$|tls-|rdma-|cluster-|unixsocket|syslog|master|primary|replica-announce-)|file|cpulist|pass|auth|secret|token|credential/;

function baselineOf({ podName }: Server, { notes }: DriverState): Baseline | undefined {
  const note = notes[`configuration.${podName}`];
  return note === undefined ? undefined : JSON.parse(note);
}

export function baselineNote(own: Configuration): Record<string, string> {
  const chosen = Object.entries(own.settings).filter(([name, value]) => value !== own.defaults[name]);
  const baseline: Baseline = {
    runId: own.runId,
    settings: Object.fromEntries(chosen.map(([name, value]) => [name, shortHash(value)]).sort()),
    users: [...own.users.keys()].sort(),
  };
  return { [`configuration.${own.server.podName}`]: JSON.stringify(baseline) };
}

/** Whether the setting had this value when the baseline was taken. */
export function hadValue({ before, defaults }: Configuration, name: string, value: string | undefined): boolean {
  const noted = before?.settings[name];
  return noted === undefined ? value === defaults[name] : value !== undefined && noted === shortHash(value);
}

export async function readConfiguration(server: Server, state: DriverState): Promise<Configuration> {
  const [info, { 'client-output-buffer-limit': buffers = '', ...all }, list] = await Promise.all([
    infoOf(server, 'server'),
    readSettings(server.connection, '*'),
    server.connection.send('ACL', 'LIST'),
  ]);
  const defaults = defaultsOf(versionOf(info));
  const settings = Object.fromEntries([
    ...Object.entries(all).filter(([name]) => name in defaults || !(NOT_COPIED.test(name) || isAlias(name))),
    ...[...buffers.matchAll(/([a-z]+) (\d+ \d+ \d+)/g)].map(([, kind, limits]) => [
      `client-output-buffer-limit ${kind}`,
      limits,
    ]),
  ]);
  const lines = textsOf(list).map((line) => line.split(' '));
  const users = new Map(lines.map(([, name = '', ...rules]) => [name, rules]));
  users.delete(REPLICATION_USER);
  const [runId, baseline] = [info.text('run_id'), baselineOf(server, state)];
  const hasRestarted = baseline !== undefined && baseline.runId !== runId;
  return {
    server,
    runId,
    settings,
    defaults,
    users,
    before: hasRestarted ? undefined : baseline,
    hasRestarted,
  };
}
