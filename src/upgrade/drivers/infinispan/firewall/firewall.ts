import type { Side } from '../../driver.js';

// The Java client learns the pods' addresses, and returns to its Service only when it cannot connect to any of them. The
// IP filter accepts a connection before it ends it, which can also make that client hang. So a firewall has to refuse
// them. It only moves clients: that no write is lost rests on the filter.

export const FIREWALL_KINDS = ['ephemeral-container', 'network-policy'] as const;
export type FirewallKind = (typeof FIREWALL_KINDS)[number];

export interface FirewallOptions {
  /** The best comes first. */
  kinds: FirewallKind[];
  /** Why the others cannot be used. */
  reasons: string[];
}

/** Who may still connect to the port of a side that is blocked, besides loopback. */
export interface Admission {
  port: number;
  /** Green, for its remote stores. */
  peer: Side | undefined;
  /** As CIDRs. */
  probeSources: readonly string[];
  /** For so many seconds the probes' addresses are refused too, if the firewall can do that. */
  probePause: number;
}

/** Each action is safe to repeat, and fails with `EngineError`. */
export interface Firewall {
  readonly canPauseProbes: boolean;
  /** Rejects with the reason if the cluster will not allow it. It changes nothing. */
  check(side: Side): Promise<void>;
  /** Does the slow part of an action, so that it does not lengthen the pause. */
  prepare(side: Side, action: 'block' | 'unblock'): Promise<void>;
  /** Whether any of its pods may be blocked. */
  isUp(side: Side): Promise<boolean>;
  /** Refuses new connections. Those that are open stay. It fails at once where `prepare` is needed first. */
  block(side: Side, admission: Admission): Promise<void>;
  unblock(side: Side): Promise<void>;
  /** Unblocks the side for good. */
  remove(side: Side): Promise<void>;
}
