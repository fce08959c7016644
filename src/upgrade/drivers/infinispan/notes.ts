import { shortHash } from '../../names.js';
import type { DriverState, Side } from '../driver.js';
import { podRunId } from './connection/server.js';
import type { FirewallOptions } from './firewall/firewall.js';

/** What the Upgrade's status keeps of one side. The keys are stored, and there an `incarnation` is a run id. */
export interface SideNotes {
  /** Its run id when the switch was last rehearsed. */
  rehearsed?: string;
  /** When, and in which run, it was fenced and these caches were linked. Only a green has this. */
  linked?: { incarnation: string; at: number; caches: string[] };
  /** Those of the caches that green does not read from blue. Undefined until each remote store has been tested. */
  deadLinks?: string[];
  copy?: CopyState | undefined;
  /** A read-through cache in which a max-idle was found only after the switch. Only a blue has this. */
  cacheWithMaxIdle?: string;
}

/** Caches are copied in the order of their names. */
export interface CopyState {
  incarnation: string;
  /** The first cache that is not finished. None once all are. */
  cache?: string | undefined;
  /** In words. */
  progress: string;
}

/** What the preflight found. */
export interface FenceSetup {
  /** The connectors that clients can write through. */
  connectors: string[];
  /** Addresses that the kubelet's probes may come from, besides the usual ones. */
  probeSources: string[];
  /** The ports of the endpoints that only serve metrics, and get no fence. */
  unfencedPorts: number[];
}

export function runIdOf({ pods }: Side): string {
  return shortHash(pods.map(podRunId).join());
}

export function sideNotesOf({ name }: Side, { notes }: DriverState): SideNotes {
  return JSON.parse(notes[`side.${name}`] ?? '{}');
}

/** Since the switch was rehearsed. */
export function hasRestarted(side: Side, state: DriverState): boolean {
  const { rehearsed } = sideNotesOf(side, state);
  return rehearsed !== undefined && rehearsed !== runIdOf(side);
}

/** Whether green holds all entries of the read-through caches itself. */
export function isCopyFinished(green: Side, state: DriverState): boolean {
  const { copy, deadLinks } = sideNotesOf(green, state);
  return copy !== undefined && copy.cache === undefined && deadLinks !== undefined;
}

export function updatedSideNotes(side: Side, state: DriverState, change: SideNotes): Record<string, string> {
  return { [`side.${side.name}`]: JSON.stringify({ ...sideNotesOf(side, state), ...change }) };
}

export function fenceSetupOf({ notes }: DriverState): FenceSetup {
  return { connectors: [], probeSources: [], unfencedPorts: [], ...JSON.parse(notes.setup ?? '{}') };
}

/** `allowed` comes from the preflight, and `proven` from a try on green. None where clients need no firewall. */
export function firewallOptionsOf({ notes }: DriverState, which: 'allowed' | 'proven'): FirewallOptions | undefined {
  return JSON.parse(notes[`firewall.${which}`] ?? 'null') ?? undefined;
}

export function firewallNote(which: 'allowed' | 'proven', options: FirewallOptions): Record<string, string> {
  return { [`firewall.${which}`]: JSON.stringify(options) };
}

/** The fingerprints of the TLS certificates that have been checked. */
export function certificatesOf({ notes }: DriverState): string[] {
  return notes.certificates?.split(' ') ?? [];
}

export function certificatesNote(fingerprints: ReadonlySet<string>): Record<string, string> {
  return fingerprints.size > 0 ? { certificates: [...fingerprints].join(' ') } : {};
}
