import type { Pod } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../../../base/all-done.js';
import { type DriverContext, EngineError, type Pair, podName, reasonOf, type Side } from '../../driver.js';
import { delay } from '../../timing.js';
import { engineContainer } from '../connection/container.js';
import { EphemeralContainerFirewall } from './ephemeral-container.js';
import { FIREWALL_KINDS, type Firewall, type FirewallKind, type FirewallOptions } from './firewall.js';
import { NetworkPolicyFirewall } from './network-policy.js';
import { runIn } from './pod-command.js';

/** A network plugin takes a moment to enforce a policy. */
const ENFORCED_WITHIN = 8000;
const POLL = 250;
const WORDS: Readonly<Record<FirewallKind, string>> = {
  'ephemeral-container': 'an ephemeral container',
  'network-policy': 'a NetworkPolicy',
};

/** The kinds of firewall, and which of them this cluster allows and enforces. */
export class Firewalls {
  readonly #all: Readonly<Record<FirewallKind, Firewall>>;

  constructor(private readonly context: DriverContext) {
    this.#all = {
      'ephemeral-container': new EphemeralContainerFirewall(context),
      'network-policy': new NetworkPolicyFirewall(context),
    };
  }

  get(kind: FirewallKind): Firewall {
    return this.#all[kind];
  }

  /** It changes nothing. */
  async allowedFor(blue: Side): Promise<FirewallOptions> {
    const reasons = await Promise.all(FIREWALL_KINDS.map((kind) => this.#failureOf(kind, this.get(kind).check(blue))));
    return { kinds: FIREWALL_KINDS.filter((_, i) => !reasons[i]), reasons: reasons.flatMap((reason) => reason ?? []) };
  }

  /** Tries each on a green that does not serve yet. Resolves to the first that works, alone. */
  async provenOn(pair: Pair, { kinds, reasons }: FirewallOptions, probeSources: string[]): Promise<FirewallOptions> {
    const failures = [...reasons];
    for (const kind of kinds) {
      const failure = await this.#failureOf(kind, this.#prove(this.get(kind), pair, probeSources));
      if (!failure) return { kinds: [kind], reasons: [] };
      failures.push(failure);
      await this.get(kind).remove(pair.to).catch(reasonOf);
    }
    return { kinds: [], reasons: failures };
  }

  #failureOf(kind: FirewallKind, attempt: Promise<void>): Promise<string | undefined> {
    return attempt.then(
      () => undefined,
      (error: unknown) => `${WORDS[kind]}: ${reasonOf(error)}`,
    );
  }

  /** A pod of blue stands in for a client. It must reach each of green's pods without the firewall, and none with it. */
  async #prove(firewall: Firewall, { from, to, port }: Pair, probeSources: string[]): Promise<void> {
    const [client] = from.pods;
    if (!client) throw new EngineError(`statefulset/${from.name} has no pod`);
    const until = async (isReached: boolean, otherwise: string) => {
      const deadline = this.context.clock.monotonic() + ENFORCED_WITHIN;
      while ((await allDone(to.pods.map((pod) => this.#connects(client, pod, port)))).includes(!isReached)) {
        if (this.context.clock.monotonic() > deadline) throw new EngineError(`${podName(client)} ${otherwise}`);
        await delay(this.context.clock, POLL);
      }
    };
    await firewall.prepare(to, 'block');
    await firewall.unblock(to);
    await until(true, 'cannot connect to green with bash and timeout, so it cannot be tested');
    await firewall.block(to, { port, peer: undefined, probeSources, probePause: 0 });
    await until(false, 'still connects to green, so it is not enforced');
  }

  async #connects(from: Pod, to: Pod, port: number): Promise<boolean> {
    const command = ['timeout', '1', 'bash', '-c', ': < "/dev/tcp/$0/$1"', to.status?.podIP ?? '', String(port)];
    return (await runIn(this.context, from, engineContainer(from.spec)?.name ?? '', command)).hasSucceeded;
  }
}
