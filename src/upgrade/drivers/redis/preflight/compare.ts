import { type DriverFindings, findings, isText, type Pair, type Side } from '../../driver.js';
import { replicaCount } from '../../replicas.js';
import { readConfiguration } from '../configuration/baseline.js';
import { planSettings } from '../configuration/settings.js';
import type { Settings } from '../connection/config.js';
import { readSettings } from '../connection/config.js';
import { memoryLimit } from '../connection/container.js';
import type { Info } from '../connection/info.js';
import { infoOf, type Server, type Servers } from '../connection/server.js';
import { type InitialState, initialStateNote } from '../notes.js';
import { originalSettings, withCopiedSettings } from '../replication/overrides.js';
import { replicasIn, upstreamAfterUpgrade, upstreamNotes, upstreamOf } from '../replication/replicas.js';
import { canLoadRdb, oneWayWarning, versionError, versionOf } from '../versions.js';
import { unknownWrites } from '../view.js';
import { aclErrors } from './acl.js';
import { modeError } from './inspect.js';

interface ComparedSide extends Server {
  name: string;
  replicas: number;
  info: Info;
  settings: Settings;
  initial: InitialState;
}

async function readComparedSide(servers: Servers, side: Side, pair: Pair): Promise<ComparedSide> {
  const server = servers.primary(side, pair);
  const [info, settings, original, upstream] = await Promise.all([
    infoOf(server, 'everything'),
    readSettings(server.connection, 'maxmemory', 'databases', 'min-replicas-to-write'),
    originalSettings(server.connection),
    upstreamOf(replicasIn(servers, side, pair)),
  ]);
  const errors = info.number('unexpected_error_replies');
  const initial = { settings: original, upstream, incarnation: info.text('run_id'), errors };
  const replicas = (side.statefulSet.spec?.replicas ?? 1) - 1;
  return { ...server, name: `statefulset/${side.name}`, replicas, info, settings, initial };
}

function errorsBetween(from: ComparedSide, to: ComparedSide, inFollowers: number): (string | false | undefined)[] {
  const setting = ({ settings }: ComparedSide, name: string) => Number(settings[name]);
  const room = (side: ComparedSide) => Math.min(setting(side, 'maxmemory') || Infinity, memoryLimit(side.container));
  const used = from.info.number('used_memory');
  const modules = from.info.modules.filter((name) => !to.info.modules.includes(name));
  const commands = unknownWrites(to.commands, from);
  return [
    modeError(to.info, to.connection.where) ?? versionError(versionOf(from.info), versionOf(to.info)),
    setting(to, 'databases') < setting(from, 'databases') &&
      `${to.name} has ${to.settings.databases} databases and ${from.name} has ${from.settings.databases}; give it as many`,
    room(to) < Math.min(used, room(from)) &&
      `${to.name} has room for ${room(to)} bytes and ${from.name} uses ${used}; raise its maxmemory or memory limit`,
    modules.length > 0 && `${to.name} lacks the modules ${modules.join(', ')}; choose an image that loads them`,
    commands.length > 0 && `${to.name} does not know ${commands.join(', ')}, which clients write to ${from.name} with`,
    setting(to, 'min-replicas-to-write') > to.replicas + inFollowers &&
      `${to.name} has fewer replicas than its min-replicas-to-write, so on its own it would refuse all writes`,
  ];
}

function warningsBetween(from: ComparedSide, to: ComparedSide): (string | false)[] {
  const older = versionOf(from.info);
  return [
    !canLoadRdb(older, versionOf(to.info)) && oneWayWarning(older.label),
    !to.info.isPrimary && `${to.connection.where} is to be the primary, but its configuration starts it as a replica`,
  ];
}

export async function compare(servers: Servers, pair: Pair, user: string | undefined): Promise<DriverFindings> {
  const forbidden = await aclErrors(servers.primary(pair.to, pair).connection, user);
  if (forbidden.length > 0) return findings({ errors: forbidden });

  const [from, started, theirs, own] = await Promise.all([
    readComparedSide(servers, pair.from, pair),
    readComparedSide(servers, pair.to, pair),
    readConfiguration(servers.primary(pair.from, pair), pair),
    readConfiguration(servers.primary(pair.to, pair), pair),
  ]);
  // It is judged with the settings that it will be given.
  const { copied } = await planSettings(theirs, own, false);
  const initial = { ...started.initial, settings: withCopiedSettings(started.initial.settings, copied) };
  const to = { ...started, settings: { ...started.settings, ...copied }, initial };
  const warnings = warningsBetween(from, to);
  const found = to.initial.upstream;
  const upstream = to.replicas > 0 ? upstreamAfterUpgrade(found, pair) : undefined;
  if (found && upstream !== found) {
    warnings.push(
      `the replicas of ${to.name} start as replicas of ${found.host || 'no one'}; have their configuration name ${upstream?.host}, or commit with --keep-name`,
    );
  }
  return {
    errors: errorsBetween(from, to, replicaCount(pair.from) - from.replicas).filter(isText),
    warnings: warnings.filter(isText),
    notes: {
      ...(await upstreamNotes(servers, pair.from, pair)),
      ...initialStateNote(pair.from, from.initial),
      ...initialStateNote(pair.to, { ...to.initial, upstream }),
    },
  };
}
