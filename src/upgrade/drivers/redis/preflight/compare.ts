import { type DriverFindings, findings, isText, type Pair, type Side } from '../../driver.js';
import { planSettings } from '../configuration/settings.js';
import { readConfiguration } from '../configuration/snapshot.js';
import type { Settings } from '../connection/config.js';
import { readSettings } from '../connection/config.js';
import { memoryLimit } from '../connection/container.js';
import type { Info } from '../connection/info.js';
import { infoOf, type Server, type Servers } from '../connection/server.js';
import { noteOrigin, type Origin } from '../notes.js';
import { originalSettings, withCarried } from '../replication/overrides.js';
import { lastingUpstream, upstreamOf } from '../replication/replicas.js';
import { canLoad, oneWayWarning, versionObstacle, versionOf } from '../versions.js';
import { unknownWrites } from '../view.js';
import { modeObstacle } from './inspect.js';
import { privilegeObstacles } from './privileges.js';

interface Surveyed extends Server {
  name: string;
  replicas: number;
  info: Info;
  settings: Settings;
  origin: Origin;
}

async function survey(servers: Servers, side: Side, pair: Pair): Promise<Surveyed> {
  const server = servers.leader(side, pair);
  const [info, settings, original, upstream] = await Promise.all([
    infoOf(server, 'everything'),
    readSettings(server.connection, 'maxmemory', 'databases', 'min-replicas-to-write'),
    originalSettings(server.connection),
    upstreamOf(servers.members(side, pair)),
  ]);
  const errors = info.number('unexpected_error_replies');
  const origin = { settings: original, upstream, incarnation: info.text('run_id'), errors };
  const replicas = (side.statefulSet.spec?.replicas ?? 1) - 1;
  return { ...server, name: `statefulset/${side.name}`, replicas, info, settings, origin };
}

function obstaclesBetween(from: Surveyed, to: Surveyed): (string | false | undefined)[] {
  const setting = ({ settings }: Surveyed, name: string) => Number(settings[name]);
  const room = (side: Surveyed) => Math.min(setting(side, 'maxmemory') || Infinity, memoryLimit(side.container));
  const used = from.info.number('used_memory');
  const modules = from.info.modules.filter((name) => !to.info.modules.includes(name));
  const commands = unknownWrites(to.commands, from);
  return [
    modeObstacle(to.info, to.connection.where) ?? versionObstacle(versionOf(from.info), versionOf(to.info)),
    setting(to, 'databases') < setting(from, 'databases') &&
      `${to.name} has ${to.settings.databases} databases and ${from.name} has ${from.settings.databases}; give it as many`,
    room(to) < Math.min(used, room(from)) &&
      `${to.name} has room for ${room(to)} bytes and ${from.name} uses ${used}; raise its maxmemory or memory limit`,
    modules.length > 0 && `${to.name} lacks the modules ${modules.join(', ')}; choose an image that loads them`,
    commands.length > 0 && `${to.name} does not know ${commands.join(', ')}, which clients write to ${from.name} with`,
    setting(to, 'min-replicas-to-write') > to.replicas &&
      `${to.name} has fewer replicas than its min-replicas-to-write, so on its own it would refuse all writes`,
  ];
}

function warningsBetween(from: Surveyed, to: Surveyed): (string | false)[] {
  const older = versionOf(from.info);
  return [
    !canLoad(older, versionOf(to.info)) && oneWayWarning(older.label),
    !to.info.isPrimary && `${to.connection.where} is to be the primary, but its configuration starts it as a replica`,
  ];
}

export async function compare(servers: Servers, pair: Pair, user: string | undefined): Promise<DriverFindings> {
  const forbidden = await privilegeObstacles(servers.leader(pair.to, pair).connection, user);
  if (forbidden.length > 0) return findings({ errors: forbidden });

  const [from, started, theirs, own] = await Promise.all([
    survey(servers, pair.from, pair),
    survey(servers, pair.to, pair),
    readConfiguration(servers.leader(pair.from, pair), pair),
    readConfiguration(servers.leader(pair.to, pair), pair),
  ]);
  // It is judged with the settings that it will be given.
  const { carried } = await planSettings(theirs, own, false);
  const origin = { ...started.origin, settings: withCarried(started.origin.settings, carried) };
  const to = { ...started, settings: { ...started.settings, ...carried }, origin };
  const warnings = warningsBetween(from, to);
  const found = to.origin.upstream;
  const upstream = to.replicas > 0 ? lastingUpstream(found, pair) : undefined;
  if (found && upstream !== found) {
    warnings.push(
      `the replicas of ${to.name} start by following ${found.host || 'no one'}; have their configuration name ${upstream?.host}, or commit with --keep-name`,
    );
  }
  return {
    errors: obstaclesBetween(from, to).filter(isText),
    warnings: warnings.filter(isText),
    notes: { ...noteOrigin(pair.from, from.origin), ...noteOrigin(pair.to, { ...to.origin, upstream }) },
  };
}
