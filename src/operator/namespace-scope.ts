import type { Transport } from '../kube/connection/transport.js';
import { ApiError } from '../kube/errors.js';
import { isPathSegment } from '../kube/resources.js';

const NAMESPACED = /^\/(?:api|apis\/[^/]+)\/[^/]+\/namespaces\/([^/]+)\/[^/]/;

function isWithin(namespace: string, url: string): boolean {
  const [path = ''] = url.split('?');
  // Names are percent-encoded, and no name that an upgrade uses needs that.
  return NAMESPACED.exec(path)?.[1] === namespace && path.split('/').slice(1).every(isPathSegment);
}

/**
 * The same connection, for the objects of one namespace only. The operator may read every Secret, and what it is asked
 * for comes from whoever can write an Upgrade. It refuses as the API server would, so optional reads are done without.
 */
export function scopeToNamespace(transport: Transport, namespace: string): Transport {
  const check = (url: string) => {
    if (isWithin(namespace, url)) return;
    const message = `an Upgrade in the namespace ${namespace} may not reach ${url.split('?')[0]}`;
    throw new ApiError(403, { reason: 'Forbidden', message });
  };
  return {
    ...transport,
    namespace,
    async send(request) {
      check(request.path);
      return transport.send(request);
    },
    async openSocket(path, protocol, signal) {
      check(path);
      return transport.openSocket(path, protocol, signal);
    },
  };
}
