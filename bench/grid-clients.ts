import { readFileSync } from 'node:fs';

export const OLD_GRID = 'infinispan:15.2.6.Final';
export const NEW_GRID = 'infinispan:16.0.7';
export const FIREWALL_IMAGE = 'registry.k8s.io/build-image/distroless-iptables:v0.8.8';

/** The arguments of `kubectl` that have the clients compare every entry with what was acknowledged. */
export const AUDIT = ['exec', 'clients', '--', 'nc', '127.0.0.1', '7000'];

export interface Audit {
  faults: string[];
  faultCount: number;
  puts: number;
  removes: number;
  /** Since the last audit, in milliseconds. */
  longestStall: number;
}

export interface ClientOptions {
  /** Of the largest cache that is written to. */
  entries: number;
  /** Of a Protobuf cache with statistics that is not written to. */
  idleEntries?: number;
  /** Whether a third of the puts go by REST. They do unless this is false. */
  usesRest?: boolean;
  /** Whether the Java client has `client_intelligence=BASIC`. */
  isBasic?: boolean;
  /** It has the Java client of its own version. */
  image?: string;
  /** With the certificate of an endpoint that speaks TLS. */
  tlsSecret?: string;
}

/** A pod of Hot Rod and REST clients for examples/infinispan.yaml. It logs "writing" once the caches are filled. */
export function clientObjects(options: ClientOptions): object[] {
  const { entries, idleEntries = 0, usesRest = true, isBasic = false, image = OLD_GRID, tlsSecret } = options;
  const java = 'java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "/opt/infinispan/lib/*"';
  const volumes = [
    { name: 'source', configMap: { name: 'clients' } },
    ...(tlsSecret ? [{ name: 'tls', secret: { secretName: tlsSecret } }] : []),
  ];
  const container = {
    name: 'app',
    image,
    command: ['sh', '-c', `exec ${java} /source/Clients.java ${entries} ${idleEntries}`],
    env: [
      { name: 'PASSWORD', valueFrom: { secretKeyRef: { name: 'grid-identities', key: 'password' } } },
      { name: 'USES_REST', value: String(usesRest) },
      { name: 'IS_BASIC', value: String(isBasic) },
      ...(tlsSecret ? [{ name: 'TRUST_STORE', value: '/tls/tls.crt' }] : []),
    ],
    volumeMounts: volumes.map(({ name }) => ({ name, mountPath: `/${name}` })),
  };
  const data = { 'Clients.java': readFileSync('test/fixtures/infinispan/Clients.java', 'utf8') };
  const spec = { containers: [container], volumes, restartPolicy: 'Never', terminationGracePeriodSeconds: 0 };
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'clients' }, data },
    { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'clients' }, spec },
  ];
}
