import type { ContainerStatus, EphemeralContainer, Pod } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../../../base/all-done.js';
import { WRITER } from '../../../resource/upgrade.js';
import { type DriverContext, EngineError, podAddress, podName, type Side } from '../../driver.js';
import { delay } from '../../timing.js';
import { addressesOf } from '../fence/clients.js';
import type { Admission, Firewall } from './firewall.js';
import { asEngineError, runIn } from './pod-command.js';

const IMAGE_ANNOTATION = 'rollwright.dev/firewall-image';
/** The base of kube-proxy's image. It has `sh`, `sleep` and `nft`. */
const DEFAULT_IMAGE = 'registry.k8s.io/build-image/distroless-iptables:v0.8.8';
const NAME = 'rollwright-firewall';
const START_TIMEOUT = 120_000;
const POLL = 200;
const FAILED_START = /^(Err|Invalid|ImagePullBackOff|CreateContainer)/;
const LIST_TABLES = 'list tables';
/** Declaring it first makes the deletion succeed where there is none. */
const DELETE_TABLE = 'table inet rollwright\ndelete table inet rollwright';

const isOurs = ({ name }: { name: string }) => name.startsWith(NAME);

/** For `nft`, which applies all of it or nothing. */
function rulesFor({ port, peer, probeSources, probePause }: Admission): string {
  const accept = (source: string) => `${source.includes(':') ? 'ip6' : 'ip'} saddr ${source} accept`;
  const reject = 'tcp flags & (syn | ack) == syn reject with tcp reset';
  const paused = probePause > 0 ? `elements = { ${port} timeout ${probePause}s };` : '';
  return [
    DELETE_TABLE,
    'table inet rollwright {',
    `set paused { type inet_service; flags timeout; ${paused} }`,
    'chain input { type filter hook input priority 0;',
    'iifname "lo" accept',
    ...addressesOf(peer).map(accept),
    `tcp dport @paused ${reject}`,
    ...probeSources.map(accept),
    `tcp dport ${port} ${reject}`,
    '}',
    '}\n',
  ].join('\n');
}

/** One that has ended cannot be started again or removed, so they are numbered. A pod lists them in any order. */
const nameOf = (number: number) => (number === 1 ? NAME : `${NAME}-${number}`);
const countIn = ({ spec }: Pod) => spec?.ephemeralContainers?.filter(isOurs).length ?? 0;

function containerFor({ statefulSet }: Side, pod: Pod): EphemeralContainer {
  return {
    name: nameOf(countIn(pod) + 1),
    image: statefulSet.metadata?.annotations?.[IMAGE_ANNOTATION] ?? DEFAULT_IMAGE,
    command: ['sh', '-c', 'trap "exit 1" TERM; until [ -e /done ]; do sleep 1; done'],
    securityContext: {
      runAsUser: 0,
      runAsNonRoot: false,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'], add: ['NET_ADMIN'] },
    },
  };
}

type NamedState = Pick<ContainerStatus, 'name' | 'state'>;

function containerIn({ status }: Pod, number: number): NamedState {
  const name = nameOf(number);
  return status?.ephemeralContainerStatuses?.find((one) => one.name === name) ?? { name };
}

function lastContainerIn(pod: Pod = {}): NamedState | undefined {
  return countIn(pod) === 0 ? undefined : containerIn(pod, countIn(pod));
}

/** A container ends with 0 only once the rules are gone. One that has never started has set none. */
function mayHaveRules(pod: Pod = {}): boolean {
  for (let number = countIn(pod); number > 0; number--) {
    const { state } = containerIn(pod, number);
    if (state?.running) return true;
    if (state?.terminated && state.terminated.reason !== 'StartError') return state.terminated.exitCode !== 0;
  }
  return false;
}

function startFailureOf(pod: Pod | undefined): string | undefined {
  const { waiting, terminated } = lastContainerIn(pod)?.state ?? {};
  const failed = terminated ?? (FAILED_START.test(waiting?.reason ?? '') ? waiting : undefined);
  return failed && (failed.message ?? failed.reason ?? 'it ended');
}

/** Rules in each pod's own network namespace, which answer with a reset. They outlast the container that sets them. */
export class EphemeralContainerFirewall implements Firewall {
  readonly canPauseProbes = true;
  /** For each pod's uid, the container that was last seen running. */
  readonly #running = new Map<string | undefined, string>();

  constructor(private readonly context: DriverContext) {}

  async check(side: Side): Promise<void> {
    if (side.statefulSet.spec?.template.spec?.hostNetwork) throw new EngineError("its rules would be the node's");
    await allDone(side.pods.slice(0, 1).map((pod) => this.#add(side, pod, true)));
  }

  async prepare(side: Side): Promise<void> {
    await allDone(side.pods.map((pod) => this.#nft(pod, LIST_TABLES, () => this.#start(side, pod))));
  }

  async isUp({ pods }: Side): Promise<boolean> {
    const isUp = async (pod: Pod) => {
      const seen = await this.#read(pod);
      if (!mayHaveRules(seen)) return false;
      const { name = '', state } = lastContainerIn(seen) ?? {};
      return !state?.running || /\brollwright\b/.test(await this.#nft(pod, LIST_TABLES, async () => name));
    };
    return (await allDone(pods.map(isUp))).includes(true);
  }

  async block({ pods }: Side, admission: Admission): Promise<void> {
    const runningIn = async (pod: Pod) => {
      const container = lastContainerIn(await this.#read(pod));
      if (container?.state?.running) return container.name;
      throw new EngineError(`${NAME} does not run in ${podName(pod)}`);
    };
    await allDone(pods.map((pod) => this.#nft(pod, rulesFor(admission), () => runningIn(pod))));
  }

  async unblock(side: Side): Promise<void> {
    const unblock = async (pod: Pod) => {
      if (this.#running.has(pod.metadata?.uid) || mayHaveRules(await this.#read(pod)))
        await this.#nft(pod, DELETE_TABLE, () => this.#start(side, pod));
    };
    await allDone(side.pods.map(unblock));
  }

  async remove(side: Side): Promise<void> {
    await this.unblock(side);
    const end = async (pod: Pod) => {
      const container = this.#running.get(pod.metadata?.uid);
      this.#running.delete(pod.metadata?.uid);
      if (container) await runIn(this.context, pod, container, ['sh', '-c', ': > /done']);
    };
    await allDone(side.pods.map(end));
  }

  /** `find` gives the container, unless one has worked before. Resolves to the output. */
  async #nft(pod: Pod, script: string, find: () => Promise<string>): Promise<string> {
    const uid = pod.metadata?.uid;
    const container = this.#running.get(uid) ?? (await find());
    if (script !== LIST_TABLES) await this.context.confirm();
    this.#running.delete(uid);
    const { hasSucceeded, stdout, stderr } = await runIn(this.context, pod, container, ['nft', script]);
    if (!hasSucceeded) throw new EngineError(`nft failed in ${podName(pod)}: ${stderr.split('\n')[0]}`);
    this.#running.set(uid, container);
    return String(stdout);
  }

  async #start(side: Side, seen: Pod): Promise<string> {
    const { clock } = this.context;
    const deadline = clock.monotonic() + START_TIMEOUT;
    let pod = await this.#read(seen);
    if (!pod) throw new EngineError(`${podName(seen)} is gone`);
    const last = lastContainerIn(pod);
    if (!last || last.state?.terminated) pod = await this.#add(side, pod, false);
    const name = lastContainerIn(pod)?.name ?? NAME;
    while (pod && !lastContainerIn(pod)?.state?.running) {
      const failure = clock.monotonic() > deadline ? 'it is still waiting' : startFailureOf(pod);
      if (failure)
        throw new EngineError(
          `${name} does not start in ${podName(seen)}: ${failure}; the annotation ${IMAGE_ANNOTATION} names another image`,
        );
      await delay(clock, POLL);
      pod = await this.#read(seen);
    }
    return name;
  }

  #read(pod: Pod): Promise<Pod | undefined> {
    return this.context.client.get<Pod>(podAddress(pod));
  }

  #add(side: Side, pod: Pod, dryRun: boolean): Promise<Pod> {
    const body = { spec: { ephemeralContainers: [containerFor(side, pod)] } };
    return this.context.client
      .patch<Pod>(
        { ...podAddress(pod), subresource: 'ephemeralcontainers' },
        { type: 'strategic', body },
        { ...WRITER, dryRun },
      )
      .catch(asEngineError);
  }
}
