import { messageOf, UnreachableError } from '../../errors.js';
import { codeOf } from '../files.js';

const NETWORK: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'the connection was cut',
  EPIPE: 'the connection was cut',
  ETIMEDOUT: 'the connection timed out',
  EHOSTUNREACH: 'no route to the host',
  ENETUNREACH: 'the network is unreachable',
  ENOTFOUND: 'no such host',
  EAI_AGAIN: 'the DNS lookup failed',
  Z_BUF_ERROR: 'the compressed response ends early',
  Z_DATA_ERROR: 'the compressed response is damaged',
};

/** Words a failure of the network or of TLS as "`subject`: cause". */
export function unreachable(subject: string, error: unknown): UnreachableError {
  const [cause, retriable] = explain(error);
  return new UnreachableError(`${subject}: ${cause}`, retriable);
}

function explain(error: unknown): [cause: string, retriable: boolean] {
  if (error instanceof UnreachableError) return [error.message, error.retriable];
  const code = codeOf(error);
  const message = messageOf(error);
  const known = NETWORK[code];
  if (known) return [known, true];
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return [`its certificate is for another name (${message.replace(/^.*?altnames: /, '').trim()})`, false];
  }
  if (code === 'CERT_HAS_EXPIRED') return ['its certificate has expired', false];
  if (code === 'CERT_NOT_YET_VALID') return ["its certificate is not valid yet; check this machine's clock", false];
  if (/^UNABLE_TO_|SELF_SIGNED|^CERT_|^INVALID_(CA|PURPOSE)/.test(code)) {
    return [`its certificate is not signed by a trusted certificate authority (${message})`, false];
  }
  if (/wrong version number|packet length too long/.test(message)) return ['it does not speak TLS', false];
  const alert = /alert ([a-z ]*(?:certificate|unknown ca|handshake failure|protocol version)[a-z ]*)/.exec(message);
  if (alert) return [`it refused the TLS handshake or the client certificate (${alert[1]})`, false];
  if (code.startsWith('HPE_')) return ['its answer is not valid HTTP', true];
  return [message.trim() || code, true];
}
