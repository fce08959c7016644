import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { posix } from 'node:path';
import type { Duplex } from 'node:stream';
import { connect, type TLSSocket } from 'node:tls';
import type { PodConfig } from '../../pod-config.js';
import { directiveValues, envValues } from './directives.js';

type TlsFiles = Record<'ca' | 'serverCert' | 'cert' | 'key' | 'passphrase', string | undefined>;

export async function mountedTlsFiles(config: PodConfig): Promise<TlsFiles> {
  const files = await config.files();
  async function mounted(setting: string, variable?: string, usualName?: string): Promise<string | undefined> {
    const paths = [
      ...(await directiveValues(config, setting)),
      ...(variable ? await envValues(config, variable) : []),
      ...[...files.keys()].filter((path) => posix.basename(path) === usualName),
    ];
    return (await Promise.all(paths.map((path) => config.file(path)))).find(Boolean);
  }
  const serverCert = await mounted('tls-cert-file', 'TLS_CERT_FILE', 'tls.crt');
  const forClients = await mounted('tls-client-cert-file');
  const prefix = forClients ? 'tls-client' : 'tls';
  return {
    ca: await mounted('tls-ca-cert-file', 'TLS_CA_FILE', 'ca.crt'),
    serverCert,
    cert: forClients ?? serverCert,
    key: await (forClients ? mounted('tls-client-key-file') : mounted('tls-key-file', 'TLS_KEY_FILE', 'tls.key')),
    passphrase: (await directiveValues(config, `${prefix}-key-file-pass`))[0],
  };
}

/** A pod is reached by its address, which no certificate names. So it is known by its authority or its certificate. */
function isTrusted(socket: TLSSocket, { ca, serverCert }: TlsFiles): boolean {
  if (ca && socket.authorized) return true;
  return !!serverCert && new X509Certificate(serverCert).fingerprint256 === socket.getPeerCertificate().fingerprint256;
}

export async function startTls(stream: Duplex, keys: TlsFiles): Promise<Duplex> {
  const { ca, serverCert, cert, key, passphrase } = keys;
  if (!ca && !serverCert) throw new Error('no mounted Secret or ConfigMap holds a certificate to check it against');
  const socket = connect({
    socket: stream,
    ca,
    ...(cert && key && { cert, key, passphrase }),
    rejectUnauthorized: false,
    checkServerIdentity: () => undefined,
  });
  await once(socket, 'secureConnect');
  if (isTrusted(socket, keys)) return socket;
  socket.destroy();
  throw new Error(`its certificate is not the mounted one, nor signed by the mounted authority`);
}
