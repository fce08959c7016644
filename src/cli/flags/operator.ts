import type { ListenAddress } from '../../operator/endpoints.js';
import { type Flag, text, toggle } from './flag.js';

const listen: Flag<ListenAddress> = {
  about: 'Where to serve /healthz, /readyz and /metrics (default: 127.0.0.1:8080)',
  value: 'HOST:PORT',
  expects: 'an address such as 127.0.0.1:8080, or :8080 for every interface',
  read(given) {
    const [, bracketed, host, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(given) ?? [];
    return Number(port) < 2 ** 16 ? { host: bracketed || host || undefined, port: Number(port) } : undefined;
  },
};

export const OPERATOR_FLAGS = { listen };

export const INSTALL_FLAGS = {
  apply: toggle('Apply the manifests, and do not print them'),
  image: text('IMAGE', "The operator's image, built from the Dockerfile (default: rollwright:VERSION)"),
  crdOnly: toggle('Only the CRD and the admission policy that the upgrade commands need'),
};
