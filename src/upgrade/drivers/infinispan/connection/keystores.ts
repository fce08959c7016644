import { X509Certificate } from 'node:crypto';
import type { PodConfig } from '../../pod-config.js';
import { commandsInBatch } from './login.js';

/** A file of certificates that a pod has mounted. */
export interface Keystore {
  path: string;
  type: 'pem' | 'pkcs12';
  password?: string;
  certificates: X509Certificate[];
}

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
/** In YAML, JSON, XML, a properties file or an argument. */
const PASSWORD_SETTING = /(?:password|clear-?text)["']?[ \t]*[:=][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(\S+))/gi;
const DER_SEQUENCE = 0x30;
const LONGEST_PASSWORD = 256;
/** Each try derives a key, which is slow on purpose. */
const MOST_PASSWORDS = 50;

/** The server takes a store's password from its configuration, a variable or a credential store that the batch fills. */
async function passwordsGivenTo(config: PodConfig): Promise<string[]> {
  const files = [...(await config.files()).values()];
  const texts = [...files, ...(await config.commandLine())];
  const settings = texts.flatMap((text) =>
    [...text.matchAll(PASSWORD_SETTING)].map(([, double, single, bare]) => double ?? single ?? bare ?? ''),
  );
  const variables = settings.flatMap((value) => /^\$\{env\.(\w+)/.exec(value)?.[1] ?? []);
  const credentials = files
    .flatMap(commandsInBatch)
    .flatMap(({ words, option }) => (words[0] === 'credentials' ? (option('-c', '--credential') ?? []) : []));
  const all = [
    ...credentials,
    ...(await Promise.all(variables.map((name) => config.variable(name)))),
    ...settings,
    ...files.filter(({ length }) => length <= LONGEST_PASSWORD).map((text) => text.trim()),
  ];
  return [...new Set(all.filter((password) => password !== undefined))].slice(0, MOST_PASSWORDS);
}

/** Node itself cannot read the older ciphers, which keytool and OpenSSL long wrote by default. */
async function openPkcs12(path: string, bytes: Buffer, passwords: readonly string[]): Promise<Keystore[]> {
  const { asn1, pkcs12, pki } = (await import('node-forge')).default;
  for (const password of passwords) {
    try {
      const store = pkcs12.pkcs12FromAsn1(asn1.fromDer(bytes.toString('binary')), password);
      const certificates = store.safeContents
        .flatMap(({ safeBags }) => safeBags.filter(({ type }) => type === pki.oids.certBag))
        .map((bag) => asn1.toDer(bag.cert ? pki.certificateToAsn1(bag.cert) : bag.asn1).getBytes())
        .map((der) => new X509Certificate(Buffer.from(der, 'binary')));
      return [{ path, type: 'pkcs12', password, certificates }];
    } catch {
      // Another password may fit, unless it is no such store at all.
    }
  }
  return [];
}

function openPem(path: string, text: string): Keystore[] {
  try {
    const certificates = text.match(PEM_CERTIFICATE)?.map((pem) => new X509Certificate(pem));
    return certificates ? [{ path, type: 'pem', certificates }] : [];
  } catch {
    return [];
  }
}

/** Those that come from the pod's Secrets and ConfigMaps, and can be opened. The PEM files come first. */
async function* keystoresOf(config: PodConfig): AsyncGenerator<Keystore, void> {
  const files = [...(await config.binaryFiles())];
  for (const [path, bytes] of files) yield* openPem(path, String(bytes));
  for (const [path, bytes] of files)
    if (bytes[0] === DER_SEQUENCE) yield* await openPkcs12(path, bytes, await passwordsGivenTo(config));
}

export async function findKeystore(
  config: PodConfig,
  holds: (certificate: X509Certificate) => boolean,
): Promise<Keystore | undefined> {
  for await (const keystore of keystoresOf(config)) if (keystore.certificates.some(holds)) return keystore;
  return undefined;
}
