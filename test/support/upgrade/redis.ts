import assert from 'node:assert/strict';
import type { Cluster } from '../cluster.js';
import { claimTemplate, service, statefulSet } from '../objects.js';
import { until } from '../until.js';

// Redis as users run it, with writers inside the cluster that log each write that is acknowledged.

export const OLD_REDIS = 'redis:7.0.12';
export const NEW_REDIS = 'redis:8.6.2';

type Fields = Record<string, unknown>;
type Kubectl = Pick<Cluster, 'kubectl'>;

interface RedisOptions {
  image?: string;
  /** More than one makes pod 0 the primary of the rest, and adds the Service NAME-pods that names them. */
  replicas?: number;
  /** For the server, after ours. */
  args?: string[];
  /** False keeps nothing on disk. */
  volume?: boolean;
  container?: Fields;
  pod?: Fields;
  /** For the spec of the Service NAME, which leads to the primary. */
  service?: Fields;
}

/** A StatefulSet, last in the list, and its Services. Its container is "app". */
export function redisObjects(name = 'cache', options: RedisOptions = {}) {
  const { image = OLD_REDIS, replicas = 1, args = [], volume = true } = options;
  const ports = [{ name: 'redis', port: 6379 }];
  const isReplicated = replicas > 1;
  const follow = `case $HOSTNAME in *-0) ;; *) set -- "$@" --replicaof ${name}-0.${name}-pods 6379 ;; esac; `;
  const persistence = volume ? ['--appendonly', 'yes'] : ['--save', ''];
  const mounts = [
    ...(volume ? [{ name: 'data', mountPath: '/data' }] : []),
    ...(options.container?.volumeMounts ?? []),
  ];
  const container = {
    command: ['sh', '-c', `${isReplicated ? follow : ''}exec redis-server "$@"`, 'sh'],
    args: ['--protected-mode', 'no', '--repl-diskless-sync-delay', '1', ...persistence, ...args],
    readinessProbe: { tcpSocket: { port: 6379 }, periodSeconds: 1 },
    ...options.container,
    volumeMounts: mounts,
  };
  const primary = { selector: { app: name, 'statefulset.kubernetes.io/pod-name': `${name}-0` } };
  return [
    service(name, { ports, ...(isReplicated && primary), ...options.service }),
    ...(isReplicated
      ? [service(`${name}-pods`, { ports, selector: { app: name }, clusterIP: 'None', publishNotReadyAddresses: true })]
      : []),
    statefulSet(name, {
      image,
      replicas,
      container,
      pod: options.pod,
      ...(isReplicated && { serviceName: `${name}-pods`, podManagementPolicy: 'Parallel' }),
      ...(volume && { volumeClaimTemplates: [claimTemplate('data')] }),
    }),
  ];
}

export const fromSecret = (variable: string, name: string, key = 'password') => ({
  name: variable,
  valueFrom: { secretKeyRef: { name, key } },
});

export interface WriterOptions {
  /** The Service. */
  host?: string;
  count?: number;
  /** For redis-cli, such as `--tls`. A password goes into REDISCLI_AUTH. */
  flags?: string[];
  /** For each container, such as `env`. */
  container?: Fields;
  pod?: Fields;
}

export interface Write {
  /** When it was acknowledged, by the node's clock. */
  at: number;
  /** What its writer's counter had reached. */
  value: number;
}

// Each holds one connection until it breaks, writing every 5 ms. Without -t it would wait long for a pod that is gone.
const WRITE = `trap exit TERM; for _ in $(seq 5000); do
  [ "$(cut -d. -f1 /proc/uptime)" -lt "\${END:=$(($(cut -d. -f1 /proc/uptime) + 1200))}" ] || break
  redis-cli -t 1 -r 50000 -i 0.005 "$@"; sleep 0.01
done`;

/** The pod "writers". It needs the image NEW_REDIS, and stops by itself after some 20 minutes. */
function writersPod({ host = 'cache', count = 4, flags = [], container, pod }: WriterOptions = {}) {
  const containers = Array.from({ length: count }, (_, i) => ({
    name: `w${i}`,
    image: NEW_REDIS,
    command: ['sh', '-c', WRITE, 'sh', '-h', host, ...flags, 'incr', `w${i}`],
    ...container,
  }));
  const spec = { containers, restartPolicy: 'Never', terminationGracePeriodSeconds: 0, ...pod };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'writers' }, spec };
}

/** The longest that any writer went between two acknowledged writes, in milliseconds. */
function longestStall(logs: Write[][], since = 0): number {
  const gaps = logs.flatMap((log) => log.slice(1).map(({ at }, i) => (log[i].at > since ? at - log[i].at : 0)));
  return gaps.reduce((longest, gap) => Math.max(longest, gap), 0);
}

export type Writers = Awaited<ReturnType<typeof startWriters>>;

/** Resolves once each of them writes. */
export async function startWriters({ kubectl }: Kubectl, options: WriterOptions = {}) {
  const { host = 'cache', flags = [] } = options;
  const pod = writersPod(options);
  const names = pod.spec.containers.map(({ name }) => name);
  await kubectl(['apply', '-f', '-'], JSON.stringify(pod));
  await kubectl(['wait', 'pod/writers', '--for=condition=Ready', '--timeout=120s']);

  const client = ['writers', '-c', 'w0', '--', 'redis-cli', '-h', host, ...flags];
  /** Runs a command as the writers do, through the Service. */
  const cli = (...words: string[]) => kubectl(['exec', ...client, ...words]);

  async function acknowledged(): Promise<Write[][]> {
    const text = await kubectl(['logs', 'writers', '--all-containers', '--prefix', '--timestamps', '--tail=-1']);
    return names.map((name) =>
      [...text.matchAll(new RegExp(`^\\[pod/writers/${name}\\] (\\S+) (\\d+)$`, 'gm'))].map(([, at, value]) => ({
        at: Date.parse(at),
        value: Number(value),
      })),
    );
  }

  /** Their logs, once each has written again. */
  function writing() {
    const since = Date.now();
    return until('every writer to write', async () => {
      const logs = await acknowledged();
      return logs.every((log) => (log.at(-1)?.at ?? 0) > since) && logs;
    });
  }

  await writing();
  return {
    cli,
    acknowledged,
    writing,

    /** Runs a command from each line, on one connection. */
    script: (...lines: string[]) => kubectl(['exec', '-i', ...client], `${lines.join('\n')}\n`),

    /** Adds key:1 and so on. The server is busy meanwhile, so measure stalls from the time that this resolves to. */
    async fill(keys: number) {
      const script = "for i = ARGV[1], ARGV[2] do redis.call('set', 'key:' .. i, i) end";
      const step = 50_000;
      for (let first = 1; first <= keys; first += step)
        assert.equal(await cli('eval', script, '0', String(first), String(Math.min(keys, first + step - 1))), '');
      return Date.now();
    },

    /** Asserts that the Service leads to the version in this image's tag, takes writes, and has all that were acknowledged. */
    async check(image: string, since = 0) {
      const logs = await writing();
      const [product, version] = image.split(':');
      const lines = (await this.script(`mget ${names.join(' ')}`, 'info server')).split(/\r?\n/);
      assert.ok(
        lines.includes(`${product}_version:${version}`),
        `${host} does not lead to ${image}:\n${lines.join('\n')}`,
      );
      for (const [i, log] of logs.entries()) {
        // A counter that lost a write gives a value for the second time.
        const repeat = log.findIndex(({ value }, j) => j > 0 && value <= log[j - 1].value);
        assert.ok(repeat < 0, `lost writes: ${names[i]} went from ${log[repeat - 1]?.value} to ${log[repeat]?.value}`);
        assert.ok(
          Number(lines[i]) >= log.at(-1).value,
          `lost writes: ${names[i]} is ${lines[i]}, after ${log.at(-1).value}`,
        );
      }
      return { writes: logs.flat().length, longestStall: longestStall(logs, since) };
    },
  };
}

/** Runs redis-cli in a pod, against its own server. */
export function cliIn({ kubectl }: Kubectl, pod: string, ...flags: string[]) {
  return (...words: string[]) => kubectl(['exec', pod, '--', 'redis-cli', ...flags, ...words]);
}

/** What changes if a pod is replaced or one of its containers restarts. */
export async function lifeOf({ get }: Pick<Cluster, 'get'>, pod: string) {
  const { metadata, status } = await get('pods', pod);
  return { uid: metadata.uid, restarts: status.containerStatuses.map(({ restartCount }) => restartCount) };
}
