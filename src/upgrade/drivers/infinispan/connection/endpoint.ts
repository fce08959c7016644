import type { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { connect, type TLSSocket } from 'node:tls';
import type { Clock } from '../../../../base/clock.js';
import { EngineError } from '../../driver.js';
import type { PodConfig } from '../../pod-config.js';
import { withTimeout } from '../../timing.js';
import { findKeystore } from './keystores.js';

const HANDSHAKE_TIMEOUT = 20_000;
/** OpenSSL's words for an answer that is not TLS. */
const NOT_TLS = /WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/;

async function maySpeakTls(config: PodConfig): Promise<boolean> {
  const { livenessProbe, readinessProbe } = config.container;
  return (
    [livenessProbe, readinessProbe].some((probe) => probe?.httpGet?.scheme === 'HTTPS') ||
    [...(await config.files()).values()].some((text) => /key-?store/i.test(text))
  );
}

/**
 * Opens connections to one server, with TLS if it speaks that. Its certificate must be the very one that is in the
 * pod's Secret, which proves more than a name would: a pod has none that a certificate could give.
 */
export class Endpoint {
  /** The last that the server has shown. */
  certificate: X509Certificate | undefined;
  #isPlain = false;

  constructor(
    private readonly where: string,
    private readonly dial: () => Promise<Duplex>,
    private readonly readConfig: () => PodConfig,
    /** Fingerprints. A renewed Secret reaches the server only after a while, so one that has passed stays good. */
    private readonly checked: Set<string>,
    private readonly clock: Clock,
  ) {}

  async connect(): Promise<Duplex> {
    if (!this.#isPlain && (this.certificate || (await maySpeakTls(this.readConfig())))) {
      const socket = await this.#handshake();
      if (socket) return socket;
    }
    this.#isPlain = true;
    return this.dial();
  }

  /** Nothing where the keystore serves something else, such as the cluster's transport. */
  async #handshake(): Promise<TLSSocket | undefined> {
    const transport = await this.dial();
    const socket = connect({ socket: transport, rejectUnauthorized: false });
    socket.on('error', () => {}).on('close', () => transport.destroy());
    try {
      await withTimeout(this.clock, HANDSHAKE_TIMEOUT, once(socket, 'secureConnect'), this.where);
      await this.#check(socket.getPeerX509Certificate());
      return socket;
    } catch (error) {
      socket.destroy();
      if (!this.certificate && NOT_TLS.test((error as NodeJS.ErrnoException).code ?? '')) return undefined;
      throw error;
    }
  }

  async #check(shown: X509Certificate | undefined): Promise<void> {
    const isShown = ({ fingerprint256 }: X509Certificate) => fingerprint256 === shown?.fingerprint256;
    if (!shown || !(this.checked.has(shown.fingerprint256) || (await findKeystore(this.readConfig(), isShown)))) {
      throw new EngineError(
        `${this.where} shows a TLS certificate that is in none of the PEM or PKCS#12 files that it mounts from a Secret or ConfigMap, as far as they can be opened; mount that certificate as a PEM file`,
      );
    }
    this.checked.add(shown.fingerprint256);
    this.certificate = shown;
  }
}
