import { BlockList, isIP } from 'node:net';
import { domainToASCII } from 'node:url';
import { InvalidError } from '../../errors.js';
import { hostOf, portOf } from './dial.js';

export interface ProxySettings {
  proxyUrl?: string | undefined;
  /** Exceptions that hold for `proxyUrl` too, unlike the environment's. */
  noProxy?: string | undefined;
}

/** The proxy that a Go program would use for `target`, if any. */
export function chooseProxy(target: URL, settings: ProxySettings, env: NodeJS.ProcessEnv): URL | undefined {
  if (settings.noProxy && isExempt(target, settings.noProxy)) return undefined;
  if (settings.proxyUrl) return parseProxy(settings.proxyUrl, 'the proxy URL');
  const variable = target.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy || target.hostname === 'localhost') return undefined;
  if (isExempt(target, '127.0.0.0/8,::1') || isExempt(target, env.NO_PROXY || env.no_proxy || '')) return undefined;
  return parseProxy(proxy, variable);
}

function parseProxy(value: string, what: string): URL {
  const text = value.includes('://') ? value.trim() : `http://${value.trim()}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // An "@" after the host means that a password with a bare "/" or "#" has been taken for the host.
  if (url?.hostname && /^(https?|socks5h?):$/.test(url.protocol) && !/@/.test(url.pathname + url.search + url.hash)) {
    return url;
  }
  throw new InvalidError(`${what} must be an http://, https:// or socks5:// URL, with any password percent-encoded`);
}

function isExempt(target: URL, list: string): boolean {
  return list.split(',').some((entry) => matches(entry.trim().toLowerCase(), hostOf(target), portOf(target)));
}

function matches(entry: string, host: string, port: number): boolean {
  if (entry === '*') return true;
  const range = /^(.+)\/(\d+)$/.exec(entry);
  if (range) return inRange(host, range[1] ?? '', Number(range[2]));

  const [, name = entry, onlyPort] = /^\[(.*)\]:(\d*)$/.exec(entry) ?? /^([^:]*):(\d*)$/.exec(entry) ?? [];
  if (!name || (onlyPort && Number(onlyPort) !== port)) return false;
  if (isIP(name)) return inRange(host, name, isIP(name) === 4 ? 32 : 128);
  if (isIP(host)) return false;

  const subdomainsOnly = /^\*?\./.test(name);
  const domain = domainToASCII(name.replace(/^\*?\./, ''));
  return domain !== '' && (host.endsWith(`.${domain}`) || (!subdomainsOnly && host === domain));
}

function inRange(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (version === 0 || version !== isIP(host) || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const range = new BlockList();
  range.addSubnet(network, bits, family);
  return range.check(host, family);
}
