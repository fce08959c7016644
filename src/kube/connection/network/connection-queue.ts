import type { Agent } from 'node:http';
import { SYSTEM_CLOCK } from '../../../base/clock.js';

const LONGEST_WAIT = 100;

/** A few small reads are done sooner one after another than with a handshake each. */
export class ConnectionQueue {
  /** How long the last connection took to open. */
  #dialTime = 0;
  readonly #waiting = new Set<() => void>();

  constructor(private readonly agent: Agent) {
    agent.on('free', () => {
      const [first] = this.#waiting;
      first?.();
    });
  }

  async timing<T>(dialling: Promise<T>): Promise<T> {
    const began = SYSTEM_CLOCK.monotonic();
    const socket = await dialling;
    this.#dialTime = SYSTEM_CLOCK.monotonic() - began;
    return socket;
  }

  /** Sends once a connection is free, but waits for no longer than a new one would take. */
  inTurn<T>(send: () => Promise<T>): Promise<T> {
    if (Object.values(this.agent.freeSockets).some((idle) => idle?.length)) return send();
    return new Promise((resolve) => {
      const go = () => {
        clearTimeout(timer);
        this.#waiting.delete(go);
        resolve(send());
      };
      const timer = setTimeout(go, Math.min(this.#dialTime, LONGEST_WAIT));
      this.#waiting.add(go);
    });
  }
}
